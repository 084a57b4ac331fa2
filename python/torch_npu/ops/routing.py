"""Sending tokens to experts and back, and scattering rows into a cache."""

import torch
from torch import Tensor
from torch.nn import functional

from ._library import FLOATS, has_values, lacking, operator, require, wide

_INDICES = (torch.int32, torch.int64)


@operator(x=FLOATS, finished=[torch.bool])
def npu_moe_gating_top_k_softmax(
    x: Tensor, finished: Tensor | None = None, k: int = 1
) -> tuple[Tensor, Tensor, Tensor]:
    """The k largest probabilities of each row, their experts, and each choice's row number.

    A finished row gets the number of experts as its expert, which no routing selects.
    """
    require(0 < k <= x.size(-1), f"k is {k}, but there are {x.size(-1)} experts")
    # Unlike topk, a stable sort gives a tie to the first expert.
    weights, experts = (t[..., :k] for t in wide(x).softmax(-1).sort(descending=True, stable=True))
    if finished is not None:
        experts = experts.masked_fill(finished.bool().view(*x.shape[:-1], 1), x.size(-1))
    rows = torch.arange(experts.numel(), dtype=torch.int32, device=x.device)
    rows = rows.view(k, experts.numel() // k).t().contiguous().view(experts.shape)
    return weights.to(x.dtype).contiguous(), experts.int(), rows


@operator(tokens=(*FLOATS, torch.int8), indices=_INDICES)
def npu_moe_token_permute(
    tokens: Tensor, indices: Tensor, num_out_tokens: int | None = None, padded_mode: bool = False
) -> tuple[Tensor, Tensor]:
    """A row for each choice of expert, sorted by expert, and the row that each choice went to."""
    lacking(padded_mode=padded_mode)
    require(
        tokens.dim() == 2 and indices.dim() in (1, 2) and len(indices) == len(tokens),
        f"expected [tokens, hidden] and [tokens, k], not {tokens.shape} and {indices.shape}",
    )
    order = indices.flatten().argsort(stable=True)
    sources = order[: num_out_tokens or None] // indices.shape[1:].numel()
    return tokens.index_select(0, sources), order.argsort().int()


@operator(permuted_tokens=FLOATS, sorted_indices=[torch.int32], probs=FLOATS)
def npu_moe_token_unpermute(
    permuted_tokens: Tensor,
    sorted_indices: Tensor,
    probs: Tensor | None = None,
    padded_mode: bool = False,
    restore_shape: list[int] | None = None,
) -> Tensor:
    """Undoes npu_moe_token_permute and, given probs, sums each token's rows by those weights."""
    lacking(padded_mode=padded_mode)
    rows, kept = permuted_tokens, len(permuted_tokens)
    if kept < sorted_indices.numel():  # The choices that num_out_tokens dropped count as zero.
        dropped = (sorted_indices >= kept) & (sorted_indices < sorted_indices.numel())
        rows = functional.pad(rows, (0, 0, 0, 1))
        sorted_indices = sorted_indices.masked_fill(dropped, kept)
    rows = rows.index_select(0, sorted_indices)
    if probs is not None:
        require(
            probs.dim() == 2 and probs.numel() == len(rows),
            f"probs must be [tokens, k] with {len(rows)} elements, not {probs.shape}",
        )
        rows = (wide(rows).unflatten(0, probs.shape) * probs.unsqueeze(-1)).sum(1).to(rows.dtype)
    lacking(restore_shape=restore_shape and tuple(restore_shape) != rows.shape)
    return rows


@operator(indices=_INDICES)
def npu_scatter_nd_update_(self: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Writes updates at the coordinates that the last dimension of indices holds."""
    shape = indices.shape[:-1] + self.shape[indices.size(-1) :]
    require(updates.shape == shape, f"updates must have shape {shape}, not {updates.shape}")
    if has_values(indices):
        # Checked first, since index_put_ would wrap a negative index or stop half way.
        limits = indices.new_tensor(self.shape[: indices.size(-1)])
        if ((indices < 0) | (indices >= limits)).any():
            raise IndexError(f"indices are out of range for a tensor of shape {self.shape}")
    return self.index_put_(indices.unbind(-1), updates)
