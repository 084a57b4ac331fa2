"""Normalisation, activations and rotary embedding."""

import torch
from torch import Tensor
from torch.nn import functional

from ._library import FLOATS, operator, require, warn_card, wide


def _rms_norm(x: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    require(
        gamma.dim() and x.shape[-gamma.dim() :] == gamma.shape,
        f"gamma has shape {gamma.shape}, which is not the end of the input's {x.shape}",
    )
    values = wide(x)
    norm = torch.linalg.vector_norm(values, dim=tuple(range(-gamma.dim(), 0)), keepdim=True)
    rstd = (norm * norm / gamma.numel() + epsilon).rsqrt()
    return (values * rstd).mul_(wide(gamma)).to(x.dtype), rstd


@operator(self=FLOATS, gamma=FLOATS)
def npu_rms_norm(self: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """The normalised input and the reciprocal root mean square, over gamma's dimensions."""
    return _rms_norm(self, gamma, epsilon)


@operator(gradient=False, x1=FLOATS, x2=FLOATS, gamma=FLOATS)
def npu_add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    """The two results of npu_rms_norm for x1 + x2, and that sum."""
    require(x1.shape == x2.shape, f"x1 has shape {x1.shape} and x2 has {x2.shape}")
    total = x1 + x2
    return (*_rms_norm(total, gamma, epsilon), total)


def _halves(x: Tensor, dim: int) -> tuple[Tensor, ...]:
    require(x.size(dim) % 2 == 0, f"dimension {dim} of shape {x.shape} must have an even size")
    return wide(x).tensor_split(2, dim)


@operator(self=FLOATS)
def npu_swiglu(self: Tensor, dim: int = -1) -> Tensor:
    """silu(first half) * second half."""
    gate, value = _halves(self, dim)
    return (functional.silu(gate) * value).to(self.dtype)


@operator(self=FLOATS)
def npu_geglu(
    self: Tensor, dim: int = -1, approximate: int = 1, activate_left: bool = False
) -> tuple[Tensor, Tensor]:
    """One half times the GELU of the other, and that GELU."""
    require(approximate in (0, 1), f"approximate must be 0 (erf) or 1 (tanh), not {approximate}")
    value, gate = _halves(self, dim)[:: -1 if activate_left else 1]
    gate = functional.gelu(gate, approximate="tanh" if approximate else "none")
    return (value * gate).to(self.dtype), gate.to(self.dtype)


def fast_gelu(x: Tensor) -> Tensor:
    return x * (1.702 * x).sigmoid_()


@operator(self=FLOATS)
def npu_fast_gelu(self: Tensor) -> Tensor:
    """x * sigmoid(1.702 x)."""
    return fast_gelu(wide(self)).to(self.dtype)


@operator(self=FLOATS)
def npu_rotary_mul(
    self: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half", rotate: Tensor | None = None
) -> Tensor:
    """x * r1 + rotated(x) * r2, where r1 holds the cosines and r2 the sines."""
    require(rotary_mode in ("half", "interleave"), f"unknown rotary_mode {rotary_mode!r}")
    require(self.size(-1) % 2 == 0, f"the last dimension of {self.shape} must have an even size")
    if not self.dtype == r1.dtype == r2.dtype:
        warn_card(f"npu_rotary_mul refuses mixed dtypes. Convert r1 and r2 to {self.dtype}.")
    x = wide(self)
    if rotate is not None:
        rotated = x @ rotate.to(x.dtype)
    else:
        pairs, dim = ((2, -1), -2) if rotary_mode == "half" else ((-1, 2), -1)
        first, second = x.unflatten(-1, pairs).unbind(dim)
        rotated = torch.stack((-second, first), dim).flatten(-2)
    cos, sin = (wide(r).expand_as(x) for r in (r1, r2))
    return (x * cos).addcmul_(rotated, sin).to(self.dtype)


@operator()
def npu_confusion_transpose(
    self: Tensor, perm: list[int], shape: list[int], transpose_first: bool
) -> Tensor:
    """A copy that is permuted and then reshaped, or reshaped and then permuted."""
    permuted = (self if transpose_first else self.reshape(shape)).permute(perm)
    result = permuted.clone(memory_format=torch.contiguous_format)
    return result.view(shape) if transpose_first else result
