"""Normalisation, activations, rotary embedding and expert routing."""

import math

import pytest
import torch

import torch_npu
from fused.checks import assert_near, check, each_float, normal, strict

pytestmark = strict


def rms_norm(x, gamma, epsilon):
    rstd = 1 / (x.square().mean(list(range(-gamma.dim(), 0)), keepdim=True) + epsilon).sqrt()
    return x * rstd * gamma, rstd


@each_float
@pytest.mark.parametrize("gamma", [(24,), (5, 24)])
def test_rms_norm(dtype, gamma):
    _, rstd = check(
        lambda x, gamma: torch_npu.npu_rms_norm(x, gamma, epsilon=0.1),
        lambda x, gamma: rms_norm(x, gamma, 0.1),
        normal(3, 5, 24, dtype=dtype),
        normal(*gamma, dtype=dtype),
    )
    assert rstd.dtype == torch.float32


def test_rms_norm_of_zeros_and_of_values_whose_squares_overflow_float16():
    x = torch.tensor([[0.0] * 8, [3000.0] * 8]).half()
    check(torch_npu.npu_rms_norm, lambda x, g: rms_norm(x, g, 1e-6), x, torch.ones(8).half())


@each_float
def test_add_rms_norm(dtype):
    inputs = (normal(*shape, dtype=dtype) for shape in [(4, 16), (4, 16), (16,)])
    with pytest.warns(UserWarning, match="On an Ascend card npu_add_rms_norm has no gradient"):
        check(
            torch_npu.npu_add_rms_norm, lambda a, b, g: (*rms_norm(a + b, g, 1e-6), a + b), *inputs
        )


@each_float
def test_swiglu_and_fast_gelu(dtype):
    x = normal(6, 10, dtype=dtype)
    check(torch_npu.npu_swiglu, lambda x: x[:, :5] / (1 + (-x[:, :5]).exp()) * x[:, 5:], x)
    check(lambda x: torch_npu.npu_swiglu(x, 0), lambda x: x[:3] / (1 + (-x[:3]).exp()) * x[3:], x)
    check(torch_npu.npu_fast_gelu, lambda x: x / (1 + (-1.702 * x).exp()), x)


@each_float
@pytest.mark.parametrize("approximate", [0, 1])
@pytest.mark.parametrize("left", [False, True])
def test_geglu(dtype, approximate, left):
    def reference(x):
        gate, value = (x[:, :5], x[:, 5:]) if left else (x[:, 5:], x[:, :5])
        curve = (math.sqrt(2 / math.pi) * (gate + 0.044715 * gate**3)).tanh()
        gelu = gate / 2 * (1 + (curve if approximate else (gate / math.sqrt(2)).erf()))
        return value * gelu, gelu

    check(
        lambda x: torch_npu.npu_geglu(x, -1, approximate, left),
        reference,
        normal(6, 10, dtype=dtype),
    )


@each_float
@pytest.mark.parametrize(
    ("mode", "pairs"),
    [("half", [(0, 3), (1, 4), (2, 5)]), ("interleave", [(0, 1), (2, 3), (4, 5)])],
)
def test_rotary_mul(dtype, mode, pairs):
    turn = torch.zeros(6, 6, dtype=torch.float64)
    for first, second in pairs:
        turn[first, second], turn[second, first] = 1, -1
    inputs = [normal(*shape, dtype=dtype) for shape in [(2, 5, 3, 6), (1, 5, 1, 6), (1, 5, 1, 6)]]
    for operator in (
        lambda *xs: torch_npu.npu_rotary_mul(*xs, rotary_mode=mode),
        lambda *xs: torch_npu.npu_rotary_mul(*xs, rotate=turn.to(xs[0].device, dtype)),
    ):
        check(operator, lambda x, cos, sin: x * cos + x @ turn * sin, *inputs)


def test_confusion_transpose():
    operator, x = torch_npu.npu_confusion_transpose, normal(2, 3, 4)
    check(lambda x: operator(x, (2, 0, 1), (4, 6), True), lambda x: x.flatten(0, 1).t(), x)
    check(lambda x: operator(x, (1, 0), (2, 12), False), lambda x: x.flatten(1).t(), x)
    x = x.npu()
    assert operator(x, (0, 1, 2), (24,), True).data_ptr() != x.data_ptr()


@each_float
def test_gating(dtype):
    x = torch.tensor([[0, 2, 1, 2], [3, 0, 0, 1], [1, 2, 3, 4]], dtype=dtype)
    chosen = torch.tensor([[1, 3], [0, 3], [3, 2]])
    check(
        lambda x: torch_npu.npu_moe_gating_top_k_softmax(x, k=2)[0],
        lambda x: (x.exp() / x.exp().sum(1, keepdim=True)).gather(1, chosen),
        x,
    )
    finished = torch.tensor([False, True, False]).npu()
    _, experts, rows = torch_npu.npu_moe_gating_top_k_softmax(x.npu(), finished, 2)
    assert experts.dtype == rows.dtype == torch.int32
    assert experts.tolist() == [[1, 3], [4, 4], [3, 2]]
    assert rows.tolist() == [[0, 3], [1, 4], [2, 5]]


EXPERTS = torch.tensor([[2, 0], [1, 2], [0, 1]])
SOURCES = [0, 2, 1, 2, 0, 1]
ROWS = [4, 0, 2, 5, 1, 3]


@each_float
@pytest.mark.parametrize("kept", [None, 0, 4, -1])
def test_token_permute(dtype, kept):
    def permute(tokens):
        return torch_npu.npu_moe_token_permute(tokens, EXPERTS.to(tokens.device), kept)

    _, rows = check(
        permute, lambda x: (x[SOURCES[: kept or 6]], torch.tensor(ROWS)), normal(3, 8, dtype=dtype)
    )
    assert rows.dtype == torch.int32


@each_float
@pytest.mark.parametrize("kept", [6, 4])
def test_token_unpermute(dtype, kept):
    def unpermute(x, probs=None):
        return torch_npu.npu_moe_token_unpermute(x, torch.tensor(ROWS).int().to(x.device), probs)

    def choices(x):
        return torch.stack([x[row] if row < kept else 0 * x[0] for row in ROWS])

    x, probs = normal(kept, 8, dtype=dtype), normal(3, 2)
    check(unpermute, choices, x)
    check(unpermute, lambda x, p: torch.einsum("tkh,tk->th", choices(x).view(3, 2, 8), p), x, probs)


@pytest.mark.parametrize("npu_format", [2, 29])
def test_scatter_nd_update(npu_format):
    expected, updates = normal(4, 20, 3), normal(2, 3)
    cache = torch_npu.npu_format_cast(expected.npu(), npu_format)
    indices = torch.tensor([[3, 17], [0, 1]]).npu()
    assert torch_npu.npu_scatter_nd_update_(cache, indices, updates.npu()) is cache
    expected[3, 17], expected[0, 1] = updates
    for bad in (-1, 20):
        indices[1, 1] = bad
        with pytest.raises(IndexError, match="out of range"):
            torch_npu.npu_scatter_nd_update_(cache, indices, -updates.npu())
    assert_near(cache, expected)
    assert torch_npu.get_npu_format(cache) == npu_format
