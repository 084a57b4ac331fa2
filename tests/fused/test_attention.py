"""npu_fusion_attention and its gradient."""

import itertools

import pytest
import torch

import torch_npu
from foothill import CardWarning
from fused.checks import (
    LAYOUTS,
    assert_near,
    attention,
    check,
    each_float,
    normal,
    outside_window,
    strict,
    triangle,
)

pytestmark = strict
SCALE = 0.3
FAR = 10**6


def operands(queries=7, keys=9, batch=2, dtype=torch.float32):
    """Four query heads on two key heads, and values shallower than the keys."""
    shapes = [(batch, 4, queries, 8), (batch, 2, keys, 8), (batch, 2, keys, 6)]
    return [normal(*shape, dtype=dtype) for shape in shapes]


def fused(*qkv, layout="BNSD", mask=None, **options):
    mask = None if mask is None else mask.to(qkv[0].device)
    arranged = map(LAYOUTS[layout], qkv)
    return torch_npu.npu_fusion_attention(
        *arranged, 4, layout, atten_mask=mask, scale=SCALE, **options
    )


def expected(*qkv, layout="BNSD", **options):
    out, peak, total = attention(*qkv, SCALE, **options)
    return LAYOUTS[layout](out), peak.expand(-1, -1, -1, 8), total.expand(-1, -1, -1, 8)


@each_float
@pytest.mark.parametrize("layout", ["BNSD", "BSND", "BSH", "SBH"])
def test_layouts(dtype, layout):
    results = check(
        lambda *qkv: fused(*qkv, layout=layout)[:3],
        lambda *qkv: expected(*qkv, layout=layout),
        *operands(dtype=dtype),
    )
    assert all(x.is_contiguous() for x in results)
    assert results[1].dtype == results[2].dtype == torch.float32


@pytest.mark.parametrize(("queries", "keys"), [(5, 5), (1, 9), (130, 270), (300, 140)])
@pytest.mark.parametrize(
    ("mode", "before", "after", "window"),
    [
        (0, 3, 1, (3, 1, False)),
        (0, 9, -3, (9, -3, False)),
        (1, 0, 0, (2, 2, False)),
        (2, 1, 1, (FAR, 0, False)),
        (3, 1, 1, (FAR, 0, True)),
        (4, 3, 2, (3, 2, True)),
        (4, -1, 4, (-1, 4, True)),
    ],
)
def test_sparse_modes(queries, keys, mode, before, after, window):
    hidden = outside_window(queries, keys, *window)
    mask = hidden if mode < 2 else triangle()
    options = {"mask": mask, "sparse_mode": mode, "pre_tockens": before, "next_tockens": after}
    check(
        lambda *qkv: fused(*qkv, **options)[0:3:2],
        lambda *qkv: expected(*qkv, hidden=hidden)[::2],
        *operands(queries, keys, batch=1),
    )


@pytest.mark.parametrize("shape", [(7, 9), (1, 1, 7, 9), (2, 1, 7, 9), (2, 4, 7, 9)])
def test_masks(shape):
    hidden = torch.rand(shape) < 0.4
    hidden[..., 3, :] = True
    check(
        lambda *qkv: fused(*qkv, mask=hidden.byte())[0],
        lambda *qkv: expected(*qkv, hidden=hidden)[0],
        *operands(),
    )


@pytest.mark.parametrize("shape", [(2, 4, 140, 9), (1, 4, 140, 9), (2, 4, 1, 9)])
def test_position_bias_and_sink(shape):
    check(
        lambda q, k, v, pse, sink: fused(q, k, v, pse=pse, sink=sink)[:3],
        lambda q, k, v, pse, sink: expected(q, k, v, pse=pse, sink=sink),
        *operands(140),
        normal(*shape),
        normal(4),
    )


PACKED = {"layout": "TND", "actual_seq_qlen": [3, 3, 135, 0], "actual_seq_kvlen": [5, 5, 140, 0]}


@pytest.mark.parametrize("softmax_layout", ["", "TND"])
def test_packed_sequences(softmax_layout):
    def reference(q, k, v):
        parts = [
            attention(a, b, c, SCALE, outside_window(a.size(2), b.size(2), FAR, 0, True))
            for a, b, c in zip(
                q.split([3, 132], 2), k.split([5, 135], 2), v.split([5, 135], 2), strict=True
            )
        ]
        out, *statistics = zip(*parts, strict=True)
        order = LAYOUTS["TND" if softmax_layout else "NTD"]
        statistics = [torch.cat([order(x).flatten() for x in xs]) for xs in statistics]
        return LAYOUTS["TND"](torch.cat(out, 2)), *(
            x.view(135, 4, 1).repeat(1, 1, 8) for x in statistics
        )

    options = PACKED | {"mask": triangle(), "sparse_mode": 3, "softmax_layout": softmax_layout}
    check(lambda *qkv: fused(*qkv, **options)[:3], reference, *operands(135, 140, batch=1))


@pytest.mark.parametrize(
    "options",
    [
        {"layout": "SBH"},
        PACKED,
        PACKED | {"softmax_layout": "TND"},
        {"layout": "BSND", "keep_prob": 0.7},
    ],
)
def test_the_gradient_operator_agrees_with_autograd(options):
    options = dict(options, sink=normal(4).npu().requires_grad_())
    layout = options.pop("layout")
    qkv = [LAYOUTS[layout](x).npu().requires_grad_() for x in operands(135, 140, batch=1)]
    out, peak, total, _, seed, offset, numels = torch_npu.npu_fusion_attention(
        *qkv, 4, layout, scale=SCALE, **options
    )
    dy = torch.randn_like(out)
    state = {"softmax_max": peak, "softmax_sum": total, "attention_in": out}
    state |= {"seed": seed, "offset": offset, "numels": numels}
    *grads, dpse, dsink = torch_npu.npu_fusion_attention_grad(
        *qkv, dy, 4, layout, scale_value=SCALE, **state, **options
    )
    wanted = torch.autograd.grad(out, [*qkv, options["sink"]], dy)
    torch.testing.assert_close((*grads, dsink), wanted)
    assert dpse.numel() == 0


def test_ring_attention_gives_the_whole_gradient_from_its_parts():
    q, k, v = (x.double().requires_grad_() for x in operands(keys=10))
    out, peak, total = expected(q, k, v)
    dy = torch.randn_like(out)
    out.backward(dy)
    q32, k32, v32, dy, out, peak, total = (
        x.detach().float().npu() for x in (q, k, v, dy, out, peak, total)
    )
    state = {"softmax_max": peak, "softmax_sum": total, "attention_in": out, "scale_value": SCALE}
    halves = [
        torch_npu.npu_fusion_attention_grad(q32, key, value, dy, 4, "BNSD", **state)
        for key, value in zip(k32.chunk(2, 2), v32.chunk(2, 2), strict=True)
    ]
    dq, dk, dv, *_ = zip(*halves, strict=True)
    assert_near(sum(dq), q.grad)
    assert_near(torch.cat(dk, 2), k.grad)
    assert_near(torch.cat(dv, 2), v.grad)


def test_dropout_follows_the_seed_and_has_the_gradient_of_its_mask():
    def dropped(*qkv):
        torch.manual_seed(7)
        return fused(*qkv, keep_prob=0.75)[0]

    q, k, v = operands(140, 32)
    identity = torch.eye(32).expand(2, 2, 32, 32).npu()
    kept = dropped(q.npu(), k.npu(), identity).cpu() != 0
    assert kept.double().mean().item() == pytest.approx(0.75, abs=0.02)
    assert not torch.equal(kept[:, :, :12], kept[:, :, 128:])
    assert not torch.equal(fused(q.npu(), k.npu(), identity, keep_prob=0.75)[0].cpu() != 0, kept)
    check(dropped, lambda *qkv: expected(*qkv, kept=kept / 0.75)[0], q, k, v)


def test_memory_grows_linearly_with_the_sequence():
    peaks = []
    for length in (512, 2048):
        qkv = [x.npu().requires_grad_() for x in operands(length, length, batch=1)]
        torch.npu.reset_peak_memory_stats()
        before = torch.npu.memory_allocated()
        fused(*qkv)[0].sum().backward()
        peaks.append(torch.npu.max_memory_allocated() - before)
    assert peaks[1] < 5 * peaks[0]


def test_a_causal_mode_without_its_mask_is_not_causal_as_on_a_card():
    qkv = operands()
    with pytest.warns(CardWarning, match="no effect without atten_mask"):
        out = fused(*(x.npu() for x in qkv), sparse_mode=3)[0]
    assert_near(out, expected(*qkv)[0])
    fused(*(x.npu() for x in qkv), pre_tockens=65536, next_tockens=65536)


def test_a_wrong_stand_in_mask_is_reported():
    qkv = operands()
    for mask, mode in itertools.product([~triangle(), triangle()[:9, :9]], [2, 3]):
        with pytest.warns(CardWarning, match=f"sparse_mode {mode} fails"):
            out = fused(*(x.npu() for x in qkv), mask=mask, sparse_mode=mode)[0]
        assert_near(out, expected(*qkv, hidden=outside_window(7, 9, FAR, 0, mode == 3))[0])


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"mask": torch.zeros(7, 9)}, RuntimeError, "must be bool"),
        ({"mask": torch.zeros(2, 1, 1, 9).bool()}, RuntimeError, "atten_mask has shape"),
        ({"mask": torch.zeros(3, 1, 7, 9).bool()}, RuntimeError, "atten_mask has shape"),
        ({"keep_prob": 0.0}, RuntimeError, "keep_prob"),
        ({"layout": "NBSD"}, RuntimeError, "unknown input_layout"),
        ({"layout": "TND"}, RuntimeError, "needs actual_seq_qlen"),
        (PACKED, RuntimeError, "7 rows at most"),
        ({"sparse_mode": 5}, NotImplementedError, "sparse_mode"),
        ({"prefix": [1, 1]}, NotImplementedError, "prefix"),
        ({"actual_seq_qlen": [3, 7]}, NotImplementedError, "actual_seq_qlen"),
    ],
)
def test_refusals(options, error, text):
    with pytest.raises(error, match=text):
        fused(*(x.npu() for x in operands()), **options)
