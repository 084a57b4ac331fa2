"""Compares an operator on the npu with a float64 computation on the CPU."""

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

TOLERANCE = {torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}

each_float = pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
each_half = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
strict = pytest.mark.filterwarnings("error::foothill.CardWarning")


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def integers(*shape, bound=128, dtype=torch.int8):
    return torch.randint(-bound, bound, shape, dtype=dtype)


def on_npu(tree):
    return tree_map_only(torch.Tensor, torch.Tensor.npu, tree)


def assert_near(actual, expected, dtype=None):
    """Equal to within the precision of dtype, relative to the largest element."""
    assert actual.device.type == "npu"
    largest = expected.nan_to_num(posinf=0).abs().max().item() if expected.numel() else 0
    tolerance = TOLERANCE[dtype or actual.dtype] * max(largest, 0.1)
    torch.testing.assert_close(actual.cpu().double(), expected.double(), rtol=0, atol=tolerance)


def assert_same_shapes_on_meta(operator, inputs, results):
    shapes = tree_leaves(operator(*tree_map_only(torch.Tensor, lambda x: x.to("meta"), inputs)))
    assert all(x.is_meta for x in shapes)
    assert [(x.shape, x.dtype) for x in shapes] == [(x.shape, x.dtype) for x in results]


def check(operator, reference, *inputs, gradient=True):
    """Checks each result, the first one's gradient for each input, and the shapes on meta."""
    dtype = inputs[0].dtype
    ours = [x.npu().requires_grad_(gradient) for x in inputs]
    exact = [x.double().requires_grad_(gradient) for x in inputs]
    results, expected = tree_leaves(operator(*ours)), tree_leaves(reference(*exact))
    assert results[0].dtype == dtype
    for result, value in zip(results, expected, strict=True):
        assert_near(result.detach(), value.detach(), dtype)
    if gradient:
        dy = torch.randn(expected[0].shape).to(dtype)
        results[0].backward(dy.npu())
        expected[0].backward(dy.double())
        for x, y in zip(ours, exact, strict=True):
            assert_near(x.grad, y.grad, dtype)
    assert_same_shapes_on_meta(operator, inputs, results)
    return results


def attention(query, key, value, scale, hidden=None, pse=0, sink=None, kept=1):
    """BNSD attention with the whole matrix of scores: the result, row maxima and row sums."""
    key, value = (x.repeat_interleave(query.size(1) // key.size(1), 1) for x in (key, value))
    scores = (torch.einsum("bnqd,bnkd->bnqk", query, key) + pse) * scale
    if hidden is not None:
        scores = scores.masked_fill(hidden, -torch.inf)
    if sink is not None:
        scores = torch.cat([scores, sink.view(-1, 1, 1).expand(*scores.shape[:3], 1)], -1)
    peak = scores.amax(-1, keepdim=True).clamp(min=torch.finfo(torch.float32).min)
    weights = (scores - peak).exp()
    total = weights.sum(-1, keepdim=True)
    return (weights / total.clamp(min=1))[..., : key.size(2)] * kept @ value, peak, total


def outside_window(queries, keys, before, after, from_end):
    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries) * from_end
    return (ahead > after) | (-ahead > before)


def triangle(device="npu"):
    return torch.ones(2048, 2048, dtype=torch.bool, device=device).triu(1)


LAYOUTS = {
    "BNSD": lambda x: x,
    "BSND": lambda x: x.transpose(1, 2),
    "BSH": lambda x: x.transpose(1, 2).flatten(2),
    "SBH": lambda x: x.permute(2, 0, 1, 3).flatten(2),
    "NBSD": lambda x: x.transpose(0, 1),
    "TND": lambda x: x[0].transpose(0, 1),
    "NTD": lambda x: x[0],
}
