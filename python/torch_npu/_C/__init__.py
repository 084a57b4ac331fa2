"""The private names of torch_npu that other projects use."""

import torch


def default_generator(index: int) -> torch.Generator:
    from . import _adapter

    return _adapter.default_generator(index)


def _weak_ref_tensor(tensor: torch.Tensor) -> torch.Tensor:
    """Returns a tensor on the same memory that does not keep that memory alive."""
    from . import _adapter

    return _adapter.weak_ref_tensor(tensor)
