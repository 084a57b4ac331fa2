"""Attention for training, with the softmax statistics that ring attention merges.

PyTorch's fused kernel keeps only the logarithm of each row's sum, where a card returns the row's
maximum and sum apart. So the scores are formed here, a block of queries at a time, and formed
again for the gradient.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._library import FLOATS, lacking, operator, require, wide
from ._scores import (
    UNLIMITED,
    Place,
    Visibility,
    check_operands,
    from_bnsd,
    grouped,
    packed_places,
    pair_scores,
    to_bnsd,
    visibility,
)
from .quantization import group_sizes

# A card repeats each statistic to fill 32 bytes.
_LANES = 8


class _Attention(NamedTuple):
    """All but the differentiable operands of one call. Its methods take wide BNSD tensors."""

    query_lengths: list[int]
    key_lengths: list[int]
    visible: Visibility
    scale: float
    keep_prob: float
    seed: int

    def _blocks(
        self, query: Tensor, key: Tensor, pse: Tensor | None
    ) -> Iterator[tuple[Place, Place, Tensor, Tensor | None]]:
        """Each block's place among the queries and the keys, its scores and its dropout factors."""
        dropping = self.keep_prob < 1 and not query.is_meta
        generator = torch.Generator(query.device).manual_seed(self.seed) if dropping else None
        places = zip(
            packed_places(self.query_lengths), packed_places(self.key_lengths), strict=True
        )
        for queries, keys in places:
            for rows, columns, bias in self.visible.blocks(query[queries], key[keys].size(2)):
                at_query, at_key = _within(queries, rows), _within(keys, columns)
                scores = pair_scores(query[at_query] * self.scale, key[at_key])
                if pse is not None:
                    scores.add_(_pse_block(pse, at_query, at_key), alpha=self.scale)
                kept = None
                if dropping:
                    kept = torch.empty_like(scores).bernoulli_(self.keep_prob, generator=generator)
                    kept /= self.keep_prob
                yield at_query, at_key, scores if bias is None else scores.add_(bias), kept

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, pse: Tensor | None, sink: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        out = query.new_zeros((*query.shape[:3], value.size(3)))
        peak = query.new_full((*query.shape[:3], 1), torch.finfo(torch.float32).min)
        total = torch.zeros_like(peak)
        if sink is not None:
            peak.copy_(sink)
        for rows, columns, scores, kept in self._blocks(query, key, pse):
            peak[rows] = torch.maximum(peak[rows], scores.amax(-1, keepdim=True))
            weights = scores.sub_(peak[rows]).exp_()
            total[rows] = weights.sum(-1, keepdim=True)
            weights = weights if kept is None else weights.mul_(kept)
            out[rows] = (grouped(weights, key) @ value[columns]).view_as(out[rows])
        if sink is not None:
            total += (sink - peak).exp()
        return out.mul_(_reciprocal(total)), peak, total

    def backward(
        self, dy: Tensor, operands: tuple[Any, ...], out: Tensor, peak: Tensor, total: Tensor
    ) -> tuple[Any, ...]:
        """The gradients of forward's operands. The results may be those of a longer attention."""
        query, key, value, pse, sink = operands
        dq, dk, dv = (torch.zeros_like(t) for t in (query, key, value))
        dpse = None if pse is None else torch.zeros_like(pse)
        dy = dy * _reciprocal(total)
        mean = (dy * out).sum(-1, keepdim=True)
        for rows, columns, scores, kept in self._blocks(query, key, pse):
            weights = scores.sub_(peak[rows]).exp_()
            dweights = pair_scores(dy[rows], value[columns])
            dweights = dweights if kept is None else dweights.mul_(kept)
            dscores = dweights.sub_(mean[rows]).mul_(weights)
            weights = weights if kept is None else weights.mul_(kept)
            dv[columns].add_(grouped(weights, key).mT @ grouped(dy[rows], key))
            dk[columns].add_(grouped(dscores, key).mT @ grouped(query[rows], key), alpha=self.scale)
            dq[rows] = (grouped(dscores, key) @ key[columns]).view_as(dq[rows])
            if dpse is not None:
                block = _pse_block(dpse, rows, columns)
                block.add_(dscores.sum_to_size(block.shape), alpha=self.scale)
        dsink = None if sink is None else -((sink - peak).exp() * mean).sum_to_size(sink.shape)
        return dq.mul_(self.scale), dk, dv, dpse, dsink


def _within(sequence: Place, span: slice) -> Place:
    start = sequence[2].start
    return *sequence[:2], slice(start + span.start, start + span.stop)


def _pse_block(pse: Tensor, rows: Place, columns: Place) -> Tensor:
    return (pse if pse.size(2) == 1 else pse[rows])[..., columns[-1]]


def _reciprocal(total: Tensor) -> Tensor:
    """Zero for a query that sees no key."""
    return total.reciprocal().masked_fill_(total == 0, 0)


def _widened(*tensors: Tensor | None) -> tuple[Any, ...]:
    return tuple(t if t is None else wide(t).contiguous() for t in tensors)


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, attention: _Attention, *operands: Any) -> tuple[Tensor, ...]:
        results = attention.forward(*_widened(*operands))
        ctx.attention = attention
        ctx.save_for_backward(*operands, *results)
        ctx.mark_non_differentiable(*results[1:])
        return results

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, dy: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        *operands, out, peak, total = ctx.saved_tensors
        with torch._C._DisableAutocast():
            return None, *ctx.attention.backward(dy, _widened(*operands), out, peak, total)


def _operands(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    pse: Tensor | None,
    sink: Tensor | None,
    heads: int,
    layout: str,
) -> tuple[Any, ...]:
    require(layout in ("BSH", "SBH", "BSND", "BNSD", "TND"), f"unknown input_layout {layout!r}")
    query = to_bnsd(query, layout, heads)
    require(key.dim() == len(layout), f"key's shape {key.shape} does not fit the layout {layout}")
    shared = key.size(-1) // query.size(3) if "H" in layout else key.size(layout.index("N"))
    key, value = to_bnsd(key, layout, shared), to_bnsd(value, layout, shared)
    check_operands(query, key, value)
    if pse is not None:
        lacking(pse=layout == "TND" or pse.dim() != 4 or pse.size(2) not in (1, query.size(2)))
        require(
            pse.size(0) in (1, len(query)) and pse.shape[1::2] == (heads, key.size(2)),
            f"pse has shape {pse.shape}, for {heads} heads and {key.size(2)} keys",
        )
    return query, key, value, pse, None if sink is None else sink.view(heads, 1, 1)


def _lengths(x: Tensor, ends: list[int] | None, layout: str, argument: str) -> list[int]:
    if layout != "TND":
        lacking(**{argument: ends})
        return [x.size(2)]
    require(ends, f"the TND layout needs {argument}")
    ends = list(itertools.dropwhile(lambda end: end == 0, reversed(ends or [])))[::-1]
    return group_sizes(ends, x.size(2), argument)


def _attention(
    operands: tuple[Any, ...],
    layout: str,
    ends: tuple[list[int] | None, list[int] | None],
    masking: tuple[Tensor | None, int, int, int],
    scale: float,
    keep_prob: float,
    seed: int,
) -> _Attention:
    query, key = operands[:2]
    queries = _lengths(query, ends[0], layout, "actual_seq_qlen")
    keys = _lengths(key, ends[1], layout, "actual_seq_kvlen")
    require(len(queries) == len(keys), "actual_seq_qlen and actual_seq_kvlen differ in length")
    require(0 < keep_prob <= 1, f"keep_prob must be above 0 and at most 1, not {keep_prob}")
    scores = (*query.shape[:2], max(queries, default=0), max(keys, default=0))
    return _Attention(queries, keys, visibility(*masking, scores), scale, keep_prob, seed)


def _statistic_order(x: Tensor, lengths: list[int], layout: str, softmax_layout: str) -> Tensor:
    """Where each statistic of a card lies in [batch, heads, queries], in the card's shape.

    For TND that shape is [T, N], but unless asked otherwise a card fills it with one [N, S]
    block for each sequence.
    """
    require(softmax_layout in ("", "TND"), f"unknown softmax_layout {softmax_layout!r}")
    require(layout == "TND" or not softmax_layout, "softmax_layout is for the TND layout")
    order = torch.arange(x.shape[:3].numel(), device=x.device).view(x.shape[:3])
    if layout != "TND":
        return order
    if softmax_layout:
        return order[0].t()
    blocks = order[0].split([*lengths, x.size(2) - sum(lengths)], 1)
    return torch.cat([block.flatten() for block in blocks]).view(x.size(2), x.size(1))


@operator(query=FLOATS, sink=[torch.float32])
def npu_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tockens: int = UNLIMITED,
    next_tockens: int = UNLIMITED,
    inner_precise: int = 0,
    prefix: list[int] | None = None,
    actual_seq_qlen: list[int] | None = None,
    actual_seq_kvlen: list[int] | None = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
    softmax_layout: str = "",
    sink: Tensor | None = None,
    dropout_mask: Tensor | None = None,
    seed: int = 0,
    offset: int = 0,
) -> tuple[Tensor, Tensor, Tensor, Tensor, int, int, int]:
    """dropout(softmax(mask(scale * (query @ key.T + pse)))) @ value.

    Returns that, each row's maximum and sum, an empty tensor, and the seed, offset and element
    count with which npu_fusion_attention_grad repeats the dropout.
    """
    lacking(padding_mask=padding_mask, prefix=prefix, dropout_mask=dropout_mask)
    lacking(seed=seed, offset=offset)
    layout = input_layout.upper()
    operands = _operands(query, key, value, pse, sink, head_num, layout)
    if keep_prob < 1 and not query.is_meta:
        seed = int(torch.randint(2**62, (), device=query.device))
    ends = actual_seq_qlen, actual_seq_kvlen
    masking = atten_mask, sparse_mode, pre_tockens, next_tockens
    attention = _attention(operands, layout, ends, masking, scale, keep_prob, seed)
    out, *statistics = _Differentiable.apply(attention, *operands)
    order = _statistic_order(out, attention.query_lengths, layout, softmax_layout)
    peak, total = (
        s.float().take(order)[..., None].expand(*order.shape, _LANES) for s in statistics
    )
    pairs = zip(attention.query_lengths, attention.key_lengths, strict=True)
    count = out.shape[:2].numel() * sum(queries * keys for queries, keys in pairs)
    out = from_bnsd(out, layout, query.dtype)
    return out, peak.contiguous(), total.contiguous(), query.new_empty(0), seed, 0, count


@operator(unimplemented="Tensor? padding_mask=None, int[]? prefix=None, int offset=0", query=FLOATS)
def npu_fusion_attention_grad(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dy: Tensor,
    head_num: int,
    input_layout: str,
    *,
    pse: Tensor | None = None,
    atten_mask: Tensor | None = None,
    softmax_max: Tensor | None = None,
    softmax_sum: Tensor | None = None,
    softmax_in: Tensor | None = None,
    attention_in: Tensor | None = None,
    scale_value: float = 1.0,
    keep_prob: float = 1.0,
    pre_tockens: int = UNLIMITED,
    next_tockens: int = UNLIMITED,
    inner_precise: int = 0,
    seed: int = 0,
    numels: int = 0,
    actual_seq_qlen: list[int] | None = None,
    actual_seq_kvlen: list[int] | None = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
    softmax_layout: str = "",
    sink: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The gradients of query, key, value, pse and sink, from npu_fusion_attention's results."""
    lacking(softmax_in=softmax_in is not None and softmax_in.numel())
    if softmax_max is None or softmax_sum is None or attention_in is None:
        raise RuntimeError("the gradient needs softmax_max, softmax_sum and attention_in")
    layout = input_layout.upper()
    operands = _operands(query, key, value, pse, sink, head_num, layout)
    ends = actual_seq_qlen, actual_seq_kvlen
    masking = atten_mask, sparse_mode, pre_tockens, next_tockens
    attention = _attention(operands, layout, ends, masking, scale_value, keep_prob, seed)
    with torch.no_grad():
        dy, out = (wide(to_bnsd(t, layout, head_num)) for t in (dy, attention_in))
        order = _statistic_order(out, attention.query_lengths, layout, softmax_layout)
        shape = (*order.shape, _LANES)
        require(softmax_max.shape == softmax_sum.shape == shape, f"statistics must be {shape}")
        inverse = order.flatten().argsort().view(*out.shape[:3], 1)
        peak, total = (s[..., 0].take(inverse) for s in (softmax_max, softmax_sum))
        *grads, dpse, dsink = attention.backward(dy, _widened(*operands), out, peak, total)
    dq, dk, dv = (from_bnsd(grad, layout, query.dtype) for grad in grads)
    dpse = query.new_empty(0) if dpse is None else dpse.to(query.dtype)
    return dq, dk, dv, dpse, query.new_empty(0) if dsink is None else dsink.flatten()
