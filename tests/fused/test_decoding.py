"""npu_fused_infer_attention_score."""

import pytest
import torch

import torch_npu
from fused.checks import (
    LAYOUTS,
    assert_near,
    attention,
    check,
    each_half,
    normal,
    on_npu,
    outside_window,
    strict,
    triangle,
)

pytestmark = strict
SCALE = 0.2
FAR = 10**6
HEADS = {"num_heads": 4, "num_key_value_heads": 2, "scale": SCALE}


def operands(queries, keys, batch=2, dtype=torch.float16):
    return [normal(batch, n, s, 32, dtype=dtype) for n, s in [(4, queries), (2, keys), (2, keys)]]


def infer(*qkv, layout="BNSD", **options):
    options = {k: v.to(qkv[0].device) if torch.is_tensor(v) else v for k, v in options.items()}
    arranged = map(LAYOUTS[layout.split("_")[0]], qkv)
    return torch_npu.npu_fused_infer_attention_score(
        *arranged, input_layout=layout, **HEADS, **options
    )


@each_half
@pytest.mark.parametrize("layout", ["BSH", "BSND", "BNSD", "BNSD_BSND", "BSH_NBSD"])
@pytest.mark.parametrize("queries", [1, 140])
def test_layouts(dtype, layout, queries):
    def reference(*qkv):
        out, peak, total = attention(*qkv, SCALE)
        return LAYOUTS[layout.split("_")[-1]](out), peak + total.log()

    def operator(*qkv):
        return infer(*qkv, layout=layout, softmax_lse_flag=True)

    with pytest.warns(UserWarning, match="has no gradient"):
        check(operator, reference, *operands(queries, 9, dtype=dtype))


@pytest.mark.parametrize(
    ("mode", "window"), [(2, (FAR, 0, False)), (3, (FAR, 0, True)), (4, (2, 1, True))]
)
def test_each_sequence_of_a_padded_batch_has_its_own_length(mode, window):
    q, k, v = operands(6, 9)
    k[1, :, 3:] = v[1, :, 3:] = torch.nan
    options = {"atten_mask": triangle(), "sparse_mode": mode, "pre_tokens": 2, "next_tokens": 1}
    options |= {"actual_seq_lengths": [4, 6], "actual_seq_lengths_kv": [9, 3]}
    out, lse = infer(*on_npu([q, k, v]), softmax_lse_flag=True, **options)
    for i, (queries, keys) in enumerate([(4, 9), (6, 3)]):
        parts = (x[i : i + 1, :, :n].double() for x, n in [(q, queries), (k, keys), (v, keys)])
        wanted, peak, total = attention(*parts, SCALE, outside_window(queries, keys, *window))
        assert_near(out[i : i + 1, :, :queries], wanted)
        assert_near(lse[i : i + 1, :, :queries], (peak + total.log()).where(total > 0, torch.inf))
    assert not out[0, :, 4:].any()


@pytest.mark.parametrize(
    ("queries", "shape"), [(1, (2, 16)), (1, (2, 1, 1, 16)), (5, (5, 16)), (5, (2, 5, 16))]
)
def test_masks_may_be_padded(queries, shape):
    mask = torch.rand(shape) < 0.4
    hidden = mask.view(-1, 1, queries, 16)[..., :9]
    check(
        lambda *qkv: infer(*qkv, atten_mask=mask),
        lambda *qkv: (attention(*qkv, SCALE, hidden)[0], torch.zeros(1)),
        *operands(queries, 9),
        gradient=False,
    )


PAGE_LAYOUTS = {
    "BSH": LAYOUTS["BSH"],
    "BNSD": LAYOUTS["BNSD"],
    "NZ": lambda pages: torch.stack(pages.split(16, -1), 2),
    None: None,
}


@pytest.mark.parametrize("pages", PAGE_LAYOUTS)
@pytest.mark.parametrize("layout", ["TND", "NTD_TND"])
@pytest.mark.parametrize("rope", [False, True])
def test_a_prefill_and_a_decode_packed_together(pages, layout, rope):
    q, k, v = operands(6, 5 * 16, batch=1)
    q_rope, k_rope, _ = operands(6, 5 * 16, batch=1)
    arrange = LAYOUTS[layout[:3]]
    slots = [[*range(48, 64), *range(4)], list(range(16, 25))]
    options = {"actual_seq_lengths": [5, 6], "atten_mask": triangle(), "sparse_mode": 3}
    if pages:
        caches = [PAGE_LAYOUTS[pages](torch.cat(x.split(16, 2))) for x in (k, v, k_rope)]
        table = torch.tensor([[3, 0], [1, -1]], dtype=torch.int32)
        options |= {"block_table": table, "block_size": 16, "actual_seq_lengths_kv": [20, 9]}
    else:
        caches = [arrange(x[:, :, slots[0] + slots[1]]) for x in (k, v, k_rope)]
        options |= {"actual_seq_lengths_kv": [20, 29]}
    if rope:
        options |= {"query_rope": arrange(q_rope), "key_rope": caches[2]}
    out, lse = torch_npu.npu_fused_infer_attention_score(
        *on_npu([arrange(q), *caches[:2]]),
        input_layout=layout,
        softmax_lse_flag=True,
        **HEADS,
        **on_npu(options),
    )
    if rope:
        q, k = torch.cat([q, q_rope], -1), torch.cat([k, k_rope], -1)
    for rows, columns in zip([slice(0, 5), slice(5, 6)], slots, strict=True):
        hidden = outside_window(rows.stop - rows.start, len(columns), FAR, 0, True)
        parts = (x.double() for x in (q[:, :, rows], k[:, :, columns], v[:, :, columns]))
        wanted, peak, total = attention(*parts, SCALE, hidden)
        assert_near(out[rows], LAYOUTS["TND"](wanted))
        assert_near(lse[rows], LAYOUTS["TND"](peak + total.log()))


def test_paged_decoding_of_a_batch():
    q, k, v = operands(1, 16, batch=3)
    table = torch.tensor([[2], [0], [1]], dtype=torch.int32)
    options = {"block_table": table, "block_size": 16, "actual_seq_lengths_kv": [11]}
    out, _ = infer(*on_npu([q, k, v]), layout="BSH", sparse_mode=3, **options)
    k, v = (x[[2, 0, 1], :, :11].double() for x in (k, v))
    assert_near(out, LAYOUTS["BSH"](attention(q.double(), k, v, SCALE)[0]))


TABLE = {"block_table": torch.tensor([[0], [2]], dtype=torch.int32), "block_size": 9}


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"sparse_mode": 3}, RuntimeError, "needs atten_mask"),
        ({"actual_seq_lengths_kv": [9, 10]}, RuntimeError, "2 lengths of at most 9"),
        ({"layout": "TND"}, RuntimeError, "needs actual_seq_lengths"),
        (TABLE, RuntimeError, "needs actual_seq_lengths_kv"),
        (TABLE | {"actual_seq_lengths_kv": [4]}, IndexError, r"names \[2\], of 2 blocks"),
        (TABLE | {"actual_seq_lengths_kv": [4], "block_size": 8}, RuntimeError, "block_size is 8"),
        ({"quant_scale2": torch.ones(1)}, NotImplementedError, "quant_scale2"),
        ({"antiquant_mode": 1}, NotImplementedError, "antiquant_mode"),
        ({"layout": "SBH"}, NotImplementedError, "input_layout"),
    ],
)
def test_refusals(options, error, text):
    with pytest.raises(error, match=text):
        infer(*on_npu(operands(3, 9)), **options)


def test_lengths_may_be_a_tensor_on_the_cpu():
    query, key, value = on_npu(operands(1, 9))
    results = [
        torch_npu.npu_fused_infer_attention_score(
            query, key, value, input_layout="BNSD", actual_seq_lengths_kv=lengths, **HEADS
        )[0]
        for lengths in ([3, 7], torch.tensor([3, 7], dtype=torch.int32))
    ]
    assert torch.equal(*results)
