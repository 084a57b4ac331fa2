"""What the attention operators share: layouts, masks, and scores a block of rows at a time."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ._library import has_values, lacking, require, warn_card

UNLIMITED = 2**31 - 1
# Scores exist for this many queries at a time, so that memory grows linearly with the sequence.
_BLOCK_ROWS = 128
_TRIANGLE_SIZE = 2048

# An index into [batch, heads, sequence].
Place = tuple[slice, ...]


def _axes(layout: str) -> str:
    return layout.replace("H", "ND") if "T" not in layout else "B" + layout.replace("T", "S")


def to_bnsd(x: Tensor, layout: str, heads: int) -> Tensor:
    """A view as [batch, heads, sequence, depth]. Packed sequences make a batch of one."""
    require(x.dim() == len(layout), f"shape {x.shape} does not fit the layout {layout}")
    if "H" in layout:
        require(heads > 0 and x.size(-1) % heads == 0, f"{x.shape} does not hold {heads} heads")
        x = x.unflatten(-1, (heads, x.size(-1) // heads))
    x = (x.unsqueeze(0) if "T" in layout else x).permute([_axes(layout).index(a) for a in "BNSD"])
    require(x.size(1) == heads, f"expected {heads} heads in the layout {layout}, not {x.size(1)}")
    return x


def from_bnsd(x: Tensor, layout: str, dtype: torch.dtype) -> Tensor:
    x = x.permute(["BNSD".index(axis) for axis in _axes(layout)])
    x = x.to(dtype, memory_format=torch.contiguous_format).contiguous()
    return x.flatten(-2) if "H" in layout else x.squeeze(0) if "T" in layout else x


def packed_places(lengths: list[int]) -> list[Place]:
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [(slice(None), slice(None), slice(start, stop)) for start, stop in bounds]


def check_operands(query: Tensor, key: Tensor, value: Tensor) -> None:
    require(
        query.dtype == key.dtype == value.dtype,
        f"query, key and value differ in dtype: {query.dtype}, {key.dtype} and {value.dtype}",
    )
    require(
        key.shape[:3] == value.shape[:3]
        and query.shape[::3] == key.shape[::3]
        and query.size(1) % key.size(1) == 0,
        "query, key and value do not match. As [batch, heads, sequence, depth] they are "
        f"{list(query.shape)}, {list(key.shape)} and {list(value.shape)}",
    )


def grouped(x: Tensor, key: Tensor) -> Tensor:
    """Stacks the rows of the query heads that share each head of key."""
    return x.reshape(*key.shape[:2], x.size(1) // key.size(1) * x.size(2), x.size(3))


def pair_scores(query: Tensor, key: Tensor) -> Tensor:
    return (grouped(query, key) @ key.mT).view(*query.shape[:3], key.size(2))


class Visibility(NamedTuple):
    """The keys that a query sees: a window around its diagonal, less those that mask hides."""

    mask: Tensor | None = None
    before: int = UNLIMITED
    after: int = UNLIMITED
    from_end: bool = False
    # Why a card will not apply the window, if it will not.
    ignored: str = ""

    def blocks(self, query: Tensor, keys: int) -> Iterator[tuple[slice, slice, Tensor | None]]:
        """For each block of queries: its rows, the keys in reach, and what to add to the scores."""
        queries = query.size(2)
        shift = keys - queries if self.from_end else 0
        low, high = max(shift - self.before, -queries), min(shift + self.after, keys)
        if self.ignored:
            if low > 1 - queries or high < keys - 1:
                warn_card(f"sparse_mode and the token windows have no effect {self.ignored}")
            low, high = -queries, keys
        for start in range(0, queries, _BLOCK_ROWS):
            stop = min(start + _BLOCK_ROWS, queries)
            first, last = max(start + low, 0), min(stop + high, keys)
            if first >= last:
                continue
            hidden = None if self.mask is None else self.mask[..., start:stop, first:last]
            if stop - 1 + low > first or start + high < last - 1:
                band = query.new_ones((stop - start, last - first), dtype=torch.bool)
                outside = ~band.tril_(start + high - first).triu_(start + low - first)
                hidden = outside if hidden is None else hidden | outside
            bias = None if hidden is None else torch.where(hidden, -torch.inf, 0).to(query.dtype)
            yield slice(start, stop), slice(first, last), bias


def visibility(
    mask: Tensor | None, sparse_mode: int, before: int, after: int, scores: tuple[int, ...]
) -> Visibility:
    """Reads sparse_mode. `scores` is [batch, heads, queries, keys] for the longest sequence."""
    lacking(sparse_mode=sparse_mode not in range(5))
    window = [
        Visibility(None, before, after),
        Visibility(),
        Visibility(after=0),
        Visibility(after=0, from_end=True),
        Visibility(None, before, after, from_end=True),
    ][sparse_mode]
    if mask is None:
        return window._replace(ignored="without atten_mask. Pass the mask.")
    require(
        mask.dtype in (torch.bool, torch.uint8, torch.int8),
        f"atten_mask must be bool or uint8, and true where a key is hidden, not {mask.dtype}",
    )
    if sparse_mode >= 2:
        _check_triangle(mask, sparse_mode)
        return window
    require(
        mask.dim() in (2, 4)
        and all(have >= need for have, need in zip(mask.shape[-2:], scores[2:], strict=True))
        and all(have in (1, need) for have, need in zip(mask.shape[:-2], scores, strict=False)),
        f"atten_mask has shape {list(mask.shape)}, but the scores have {list(scores)}",
    )
    return window._replace(mask=mask.bool())


def _check_triangle(mask: Tensor, sparse_mode: int) -> None:
    """Modes 2 to 4 cut each tile of the mask from one fixed triangle."""
    fits = mask.shape[-2:] == (_TRIANGLE_SIZE,) * 2 and mask.numel() == _TRIANGLE_SIZE**2
    if not fits or (has_values(mask) and mask[..., :2, :2].flatten().tolist() != [0, 1, 0, 0]):
        warn_card(
            f"sparse_mode {sparse_mode} fails or gives wrong results with this atten_mask. "
            f"Pass torch.ones({_TRIANGLE_SIZE}, {_TRIANGLE_SIZE}, dtype=torch.bool).triu(1)."
        )
