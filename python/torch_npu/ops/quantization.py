"""Quantising tensors, and the packed forms of 4-bit values and of scales."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._library import FLOATS, HALVES, has_values, lacking, operator, require, wide

npu_convert_weight_to_int4pack = torch.ops.npu.npu_convert_weight_to_int4pack

_FRACTAL_NZ = 29
_OFFSET_SHIFT = 37
# PyTorch's numbers for qint8, quint8, qint32 and int4 stand for int8, uint8, int32 and quint4x2.
_SYNONYMS = {12: 1, 13: 0, 14: 3, 40: 16, 285: 16}
_RANGED = (torch.int8, torch.quint4x2, torch.float8_e5m2, torch.float8_e4m3fn)


def decode_dtype(argument: str, code: int | None, known: Sequence[torch.dtype]) -> torch.dtype:
    """The dtype that an integer argument names. The first known one is the default."""
    if code is None:
        return known[0]
    dtype: Any = getattr(torch, torch.ops.npu._dtype_name(_SYNONYMS.get(code, code)), None)
    lacking(**{argument: dtype not in known})
    return dtype


def _limits(dtype: torch.dtype) -> tuple[float, float]:
    if dtype == torch.quint4x2:
        return -8, 7
    info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return info.min, info.max


def narrow(x: Tensor, dtype: torch.dtype, blocked: bool = False) -> Tensor:
    """Rounds x to dtype. Quantised types saturate, and 4-bit values go eight to an int32."""
    if dtype == x.dtype or dtype in FLOATS:
        return x.to(dtype)
    x = (x if dtype.is_floating_point else x.round()).clamp(*_limits(dtype))
    if dtype == torch.int32:  # float32 rounds the largest int32 up.
        x = x.long().clamp(*_limits(dtype))
    if dtype != torch.quint4x2:
        return x.to(dtype)
    require(x.size(-1) % 8 == 0, f"4-bit rows must be a multiple of 8 long, not {x.size(-1)}")
    if blocked:
        return npu_convert_weight_to_int4pack(torch.ops.npu.npu_format_cast(x.int(), _FRACTAL_NZ))
    words = npu_convert_weight_to_int4pack(x.int().reshape(-1, x.size(-1)))
    return words.view(*x.shape[:-1], x.size(-1) // 8)


@operator(self=FLOATS)
def npu_quantize(
    self: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    dtype: int,
    axis: int = 1,
    div_mode: bool = True,
) -> Tensor:
    """x / scales + zero_points, or x * scales + zero_points, rounded to dtype.

    Without div_mode, any axis above -2 means the last.
    """
    axis = axis if div_mode else min(axis, -1)

    def along_axis(parameter: Tensor) -> Tensor:
        if parameter.numel() == 1:
            return wide(parameter).reshape(())
        shape = [1] * self.dim()
        require(
            parameter.numel() == self.size(axis),
            f"{parameter.numel()} scales or zero points do not fit axis {axis} of {self.shape}",
        )
        shape[axis] = -1
        return wide(parameter).reshape(shape)

    x = wide(self) / along_axis(scales) if div_mode else wide(self) * along_axis(scales)
    if zero_points is not None:
        x += along_axis(zero_points)
    blocked = has_values(self) and torch.ops.npu.get_npu_format(self) == _FRACTAL_NZ
    return narrow(x, decode_dtype("dtype", dtype, (*_RANGED, torch.uint8, torch.int32)), blocked)


def group_sizes(ends: Sequence[int], total: int, argument: str) -> list[int]:
    """The sizes of groups, from their running totals."""
    sizes = [end - start for start, end in itertools.pairwise([0, *ends])]
    require(
        min(sizes, default=0) >= 0 and sum(sizes) <= total,
        f"{argument} must give groups of no negative size, {total} rows at most; it gives {sizes}",
    )
    return sizes


@operator(
    unimplemented="str quant_mode='pertoken', float dst_type_max=0.0",
    input=HALVES,
    smooth_scales=HALVES,
    group_index=[torch.int32],
)
def npu_dynamic_quant(
    input: Tensor,
    *,
    smooth_scales: Tensor | None = None,
    group_index: Tensor | None = None,
    dst_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Each row scaled so that its largest magnitude is dst_type's largest, and the scales."""
    require(input.dim() >= 2, f"the input needs two dimensions or more, not {input.shape}")
    x = wide(input)
    if smooth_scales is None:
        require(group_index is None, "group_index needs smooth_scales")
    else:
        shape = (*(() if group_index is None else group_index.shape), x.size(-1))
        require(smooth_scales.shape == shape, f"smooth_scales must have shape {shape}")
        if group_index is not None:
            rows = x.shape[:-1].numel()
            counts = group_index.diff(prepend=group_index.new_zeros(1))
            if has_values(counts):
                sizes = group_sizes(group_index.tolist(), rows, "group_index")
                require(sum(sizes) == rows, f"group_index must end at {rows}, the number of rows")
            smooth_scales = smooth_scales.repeat_interleave(counts, 0, output_size=rows).view_as(x)
        x = x * smooth_scales
    dtype = decode_dtype("dst_type", dst_type, _RANGED)
    scale = x.abs().amax(-1) / _limits(dtype)[1]
    return narrow(x / scale.masked_fill(scale == 0, 1).unsqueeze(-1), dtype), scale


@operator(scale=[torch.float32], offset=[torch.float32])
def npu_trans_quant_param(
    scale: Tensor, offset: Tensor | None = None, round_mode: int | None = 0
) -> Tensor:
    """Packs the top 19 bits of each scale, cut off or rounded, and a 9-bit offset into an int64."""
    require(round_mode in (None, 0, 1), f"round_mode must be 0 or 1, not {round_mode}")
    bits = scale.float().view(torch.int32).long()
    if round_mode:
        bits = bits + 0xFFF + (bits >> 13 & 1)
    packed = bits & 0xFFFFE000 | 1 << 46
    if offset is None:
        return packed
    return packed | (offset.round().clamp(-256, 255).long() & 0x1FF) << _OFFSET_SHIFT


def unpack_scale(scale: Tensor) -> tuple[Tensor, Tensor | None]:
    """A scale as floats, and the offset that npu_trans_quant_param packed with it, if any."""
    if scale.is_floating_point():
        return wide(scale), None
    require(scale.element_size() == 8, f"a scale must be floating or int64, not {scale.dtype}")
    packed = scale.view(torch.int64)
    offset = (packed >> _OFFSET_SHIFT & 0x1FF ^ 0x100) - 0x100
    return packed.int().view(torch.float32), offset
