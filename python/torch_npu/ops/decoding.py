"""Attention for inference: prefill and decoding, from plain or paged caches."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ._library import HALVES, has_values, lacking, operator, require, wide
from ._scores import (
    UNLIMITED,
    Place,
    Visibility,
    check_operands,
    from_bnsd,
    packed_places,
    pair_scores,
    to_bnsd,
    visibility,
)
from .quantization import group_sizes

_LAYOUTS = ("BSH", "BSND", "BNSD", "TND", "NTD")
_UNIMPLEMENTED_TENSORS = """pse_shift dequant_scale1 quant_scale1 dequant_scale2 quant_scale2
    quant_offset2 antiquant_scale antiquant_offset key_antiquant_scale key_antiquant_offset
    value_antiquant_scale value_antiquant_offset query_padding_size kv_padding_size
    key_shared_prefix value_shared_prefix key_rope_antiquant_scale"""


def _places(x: Tensor, lengths: Sequence[int] | None, packed: bool, argument: str) -> list[Place]:
    """Where each sequence is in x. Packed sequences have running totals for their lengths."""
    if packed:
        require(lengths, f"this layout needs {argument}")
        return packed_places(group_sizes(lengths or [], x.size(2), argument))
    sizes = _batch_lengths(lengths or [x.size(2)], len(x), x.size(2), argument)
    return [(slice(i, i + 1), slice(None), slice(size)) for i, size in enumerate(sizes)]


def _batch_lengths(lengths: Sequence[int], batch: int, limit: int, argument: str) -> list[int]:
    sizes = list(lengths) * batch if len(lengths) == 1 else list(lengths[:batch])
    require(
        len(sizes) == batch and all(0 <= size <= limit for size in sizes),
        f"{argument} must hold {batch} lengths of at most {limit}, not {lengths}",
    )
    return sizes


def _paged_sequences(
    cache: Tensor, table: Tensor, lengths: Sequence[int] | None, heads: int, block_size: int
) -> list[Tensor]:
    """Gathers each sequence from its pages, which may be [size, H], [N, size, D] or that in NZ."""
    require(lengths and table.dim() == 2, "a 2-D block_table needs actual_seq_lengths_kv")
    size = cache.size(-2)
    require(size == block_size, f"block_size is {block_size}, but the cache's is {size}")
    limit = table.size(1) * size
    sizes = _batch_lengths(lengths or [], len(table), limit, "actual_seq_lengths_kv")
    sequences = []
    for row, length in zip(table, sizes, strict=True):
        numbers = row[: -(-length // size)]
        if has_values(numbers) and not all(0 <= n < len(cache) for n in numbers.tolist()):
            raise IndexError(f"block_table names {numbers.tolist()}, of {len(cache)} blocks")
        pages = cache.index_select(0, numbers)
        pages = pages.transpose(2, 3).flatten(3) if pages.dim() == 5 else pages
        pages = to_bnsd(pages, "BSH" if pages.dim() == 3 else "BNSD", heads)
        sequences.append(pages.transpose(0, 1).flatten(1, 2)[None, :, :length])
    return sequences


def _attend(
    operands: Sequence[Tensor], visible: Visibility, scale: float, out: Tensor, lse: Tensor | None
) -> None:
    check_operands(*operands)
    query, key, value = map(wide, operands)
    for rows, columns, bias in visible.blocks(query, key.size(2)):
        q, k, v = query[:, :, rows], key[:, :, columns], value[:, :, columns]
        out[:, :, rows] = functional.scaled_dot_product_attention(
            q, k, v, bias, scale=scale, enable_gqa=True
        )
        if lse is not None:
            scores = pair_scores(q * scale, k)
            sums = (scores if bias is None else scores + bias).logsumexp(-1, keepdim=True)
            lse[:, :, rows] = sums.masked_fill(sums.isneginf(), torch.inf)


@operator(
    gradient=False,
    unimplemented="".join(f"Tensor? {name}=None, " for name in _UNIMPLEMENTED_TENSORS.split())
    + "int[]? actual_shared_prefix_len=None, int antiquant_mode=0, int key_antiquant_mode=0, "
    "int value_antiquant_mode=0",
    query=HALVES,
    block_table=[torch.int32],
)
def npu_fused_infer_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    atten_mask: Tensor | None = None,
    actual_seq_lengths: Sequence[int] | None = None,
    actual_seq_lengths_kv: Sequence[int] | None = None,
    block_table: Tensor | None = None,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    num_heads: int = 1,
    scale: float = 1.0,
    pre_tokens: int = UNLIMITED,
    next_tokens: int = UNLIMITED,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 0,
    block_size: int = 0,
    softmax_lse_flag: bool = False,
) -> tuple[Tensor, Tensor]:
    """softmax(mask(scale * query @ key.T)) @ value and, if asked, each row's log-sum-exp.

    A layout such as BNSD_BSND names the operands' and then the result's. A query that sees no key
    gives zeros, and an infinite log-sum-exp.
    """
    layout, _, result_layout = input_layout.partition("_")
    lacking(input_layout=layout not in _LAYOUTS or result_layout not in ("", "NBSD", *_LAYOUTS))
    require((query_rope is None) == (key_rope is None), "query_rope and key_rope go together")
    packed, shared = "T" in layout, num_key_value_heads or num_heads

    def sequences(cache: Tensor) -> list[Tensor]:
        if block_table is not None:
            return _paged_sequences(cache, block_table, actual_seq_lengths_kv, shared, block_size)
        cache = to_bnsd(cache, layout, shared)
        places = _places(cache, actual_seq_lengths_kv, packed, "actual_seq_lengths_kv")
        return [cache[place] for place in places]

    query, keys, values = to_bnsd(query, layout, num_heads), sequences(key), sequences(value)
    if query_rope is not None and key_rope is not None:
        query = torch.cat([query, to_bnsd(query_rope, layout, num_heads)], -1)
        keys = [torch.cat(pair, -1) for pair in zip(keys, sequences(key_rope), strict=True)]
    places = _places(query, actual_seq_lengths, packed, "actual_seq_lengths")
    queries = [query[place] for place in places]
    require(len(queries) == len(keys), f"{len(queries)} query sequences for {len(keys)} of keys")

    decoding = query.size(2) == 1 and not packed and query_rope is None
    longest = (max((x.size(2) for x in xs), default=0) for xs in (queries, keys))
    if atten_mask is None:
        require(decoding or sparse_mode == 0, f"sparse_mode {sparse_mode} needs atten_mask")
    elif sparse_mode < 2 and atten_mask.dim() in ((2, 3) if decoding else (3,)):
        atten_mask = atten_mask.reshape(len(atten_mask), 1, -1, atten_mask.size(-1))
    scores = (len(queries), num_heads, *longest)
    visible = visibility(atten_mask, sparse_mode, pre_tokens, next_tokens, scores)
    if decoding:
        visible = visible._replace(ignored="on a single query. Use the TND layout, or a mask.")

    out = query.new_zeros((*query.shape[:3], values[0].size(3) if values else query.size(3)))
    lse = torch.full_like(out[..., :1], torch.inf, dtype=torch.float32)
    mask = visible.mask
    for i, operands in enumerate(zip(queries, keys, values, strict=True)):
        if mask is not None and mask.dim() == 4 and len(mask) > 1:
            visible = visible._replace(mask=mask[i : i + 1])
        _attend(
            operands, visible, scale, out[places[i]], lse[places[i]] if softmax_lse_flag else None
        )
    out = from_bnsd(out, result_layout or layout, query.dtype)
    if not softmax_lse_flag:
        return out, lse.new_zeros(1)
    return out, from_bnsd(lse, "TND" if packed else "BNSD", torch.float32)
