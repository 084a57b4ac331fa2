"""Quantised and grouped matrix products."""

import functools
import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ._library import FLOATS, HALVES, lacking, operator, require, wide
from .layers import fast_gelu
from .quantization import decode_dtype, group_sizes, narrow, unpack_scale

_QUANTISED = (torch.int8, torch.int32)
_SCALES = (torch.float32, torch.bfloat16, torch.int64, torch.uint64)
# float32 holds any sum of this many products of int8 values exactly.
_EXACT_TERMS = 1024
_ACTIVATIONS: dict[int, Callable[[Tensor], Tensor]] = {
    0: lambda y: y,
    1: functional.relu,
    2: functools.partial(functional.gelu, approximate="tanh"),
    4: fast_gelu,
    5: functional.silu,
}


def _unpacked(x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The operands with one value an element. A weight is packed along either of its axes."""
    unpack = torch.ops.npu._unpack_int4
    x = unpack(x) if x.dtype == torch.int32 else x
    if weight.dtype == torch.int32:
        weight = unpack(weight.mT).mT if weight.size(-2) * 8 == x.size(-1) else unpack(weight)
    require(x.size(-1) == weight.size(-2), f"cannot multiply {x.shape} by {weight.shape}")
    return x, weight


def _per_column(parameter: Tensor, columns: int, argument: str) -> Tensor:
    lacking(**{argument: parameter.dim() > 1 and parameter.numel() > max(parameter.shape)})
    require(
        parameter.numel() in (1, columns),
        f"{argument} has shape {parameter.shape}, but the product has {columns} columns",
    )
    return parameter.flatten()


def _rescaled(y: Tensor, scale: Tensor, offset: Tensor | None) -> Tensor:
    scale, packed_offset = unpack_scale(_per_column(scale, y.size(-1), "scale"))
    y = y * scale if packed_offset is None else y * scale + packed_offset
    return y if offset is None else y + _per_column(offset, y.size(-1), "offset")


def _biased(y: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return y
    require(
        bias.shape[-2:] in ((y.size(-1),), (1, y.size(-1))) and bias.dim() <= y.dim(),
        f"bias has shape {bias.shape}, but the product has {y.size(-1)} columns",
    )
    return y + bias


def _per_row(y: Tensor, scale: Tensor | None) -> Tensor:
    if scale is None:
        return y
    rows = scale.numel()
    require(
        rows in (y.size(-2), y.shape[:-1].numel()),
        f"there are {rows} per-token scales for a product of shape {y.shape}",
    )
    return y * scale.reshape(*(y.shape[:-1] if rows > y.size(-2) else [rows]), 1)


def _integer_product(
    x: Tensor,
    weight: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    row_scale: Tensor | None,
    bias: Tensor | None,
) -> Tensor:
    """The exact product with an integer bias; given a scale, scaled and with a floating bias."""
    require(
        x.dtype in _QUANTISED and weight.dtype in _QUANTISED,
        f"expected int8, or int4 packed in int32, not {x.dtype} and {weight.dtype}",
    )
    x, weight = _unpacked(x, weight)
    parts = zip(x.split(_EXACT_TERMS, -1), weight.split(_EXACT_TERMS, -2), strict=True)
    y = functools.reduce(Tensor.add_, ((a.float() @ b.float()).int() for a, b in parts))
    if bias is not None and not bias.is_floating_point():
        y, bias = _biased(y, bias.int()), None
    if scale is None:
        unused = bias, offset, row_scale
        require(all(t is None for t in unused), "an int32 result takes only an int32 bias")
        return y
    return _biased(_per_row(_rescaled(y.float(), scale, offset), row_scale), bias)


def _floating_product(
    x: Tensor,
    weight: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    bias: Tensor | None,
    group_size: int,
) -> Tensor:
    """x @ ((weight + offset) * scale) + bias. A row of scale serves group_size rows of weight."""
    if scale is None:
        require(x.dtype == weight.dtype, f"a {weight.dtype} weight cannot multiply {x.dtype}")
    x, weight = _unpacked(wide(x), weight)
    weight = weight.to(x.dtype)
    if scale is not None:
        rows, columns = weight.shape
        groups = -(-rows // group_size) if group_size else 1
        require(
            scale.numel() == 1 or (scale.numel(), scale.size(-1)) == (groups * columns, columns),
            f"antiquant_scale has shape {scale.shape}, not that of {groups} groups of {columns}",
        )

        require(
            offset is None or offset.numel() == scale.numel(),
            f"antiquant_offset must have the shape of antiquant_scale, {scale.shape}",
        )

        def spread(parameter: Tensor) -> Tensor:
            if parameter.numel() <= columns:
                return parameter
            return parameter.repeat_interleave(group_size, 0)[:rows]

        weight = weight if offset is None else weight + spread(offset)
        weight = weight * spread(unpack_scale(scale)[0])
    return _biased(x @ weight, bias)


@operator(
    gradient=False,
    unimplemented="int? x1_dtype=None, int? x2_dtype=None, int? pertoken_scale_dtype=None, "
    "int? scale_dtype=None, int[]? group_sizes=None, Tensor? y_scale=None",
    scale=_SCALES,
    pertoken_scale=[torch.float32],
)
def npu_quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    *,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    output_dtype: int | None = None,
) -> Tensor:
    """((x1 @ x2 + integer bias) * scale + offset) * pertoken_scale + floating bias.

    The result is int8 by default. An int32 result is not scaled.
    """
    dtype = decode_dtype("output_dtype", output_dtype, (*_QUANTISED, *FLOATS))
    lacking(x2=x2.is_floating_point() and x2.element_size() == 1)
    used = None if dtype == torch.int32 else scale
    return narrow(_integer_product(x1, x2, used, offset, pertoken_scale, bias), dtype)


@operator(gradient=False, x=HALVES, weight=_QUANTISED, antiquant_scale=(*HALVES, torch.int64))
def npu_weight_quant_batchmatmul(
    x: Tensor,
    weight: Tensor,
    antiquant_scale: Tensor,
    antiquant_offset: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    bias: Tensor | None = None,
    antiquant_group_size: int = 0,
    inner_precise: int = 0,
    weight_dtype: int | None = None,
) -> Tensor:
    """x @ ((weight + antiquant_offset) * antiquant_scale) + bias, in int8 if given quant_scale."""
    lacking(weight_dtype=weight_dtype is not None)
    require(x.dim() == weight.dim() == 2, f"expected matrices, not {x.shape} and {weight.shape}")
    require(quant_offset is None or quant_scale is not None, "quant_offset needs quant_scale")
    y = _floating_product(x, weight, antiquant_scale, antiquant_offset, bias, antiquant_group_size)
    if quant_scale is None:
        return y.to(x.dtype)
    return narrow(_rescaled(y, quant_scale, quant_offset), torch.int8)


def _groups(group_list: Tensor | list[int], kind: int, rows: int) -> list[tuple[int, int]]:
    """Each group's weight number and size."""
    require(kind in (0, 1, 2), f"group_list_type must be 0, 1 or 2, not {kind}")
    if isinstance(group_list, Tensor):
        if group_list.is_meta:  # Any split gives the same joined shape.
            return [(i, 0 if i else rows) for i in range(len(group_list))]
        group_list = group_list.tolist()
    numbers, values = zip(*(group_list if kind == 2 else enumerate(group_list)), strict=True)
    ends = list(itertools.accumulate(values) if kind else values)
    return list(zip(numbers, group_sizes(ends, rows, "group_list"), strict=True))


def _split(tensors: list[Tensor], sizes: list[int], dim: int) -> Sequence[Tensor]:
    """The groups' parts, from one tensor for all or from one for each."""
    if len(tensors) == 1:
        return tensors[0].narrow(dim, 0, sum(sizes)).split(sizes, dim)
    found = [tensor.size(dim) for tensor in tensors]
    require(found == sizes, f"group_list gives the sizes {sizes}, but the tensors have {found}")
    return tensors


@operator(
    gradient=False,
    unimplemented="Tensor[]? offset=None, Tensor[]? activation_input=None, "
    "Tensor[]? activation_quant_scale=None, Tensor[]? activation_quant_offset=None, "
    "int? x_dtype=None, int? weight_dtype=None, int? scale_dtype=None, "
    "int? per_token_scale_dtype=None",
    list_overload="group_list",
    x=(*FLOATS, *_QUANTISED),
    group_list=[torch.int64],
    scale=_SCALES,
    per_token_scale=[torch.float32],
)
def npu_grouped_matmul(
    x: list[Tensor],
    weight: list[Tensor],
    *,
    bias: list[Tensor] | None = None,
    scale: list[Tensor] | None = None,
    antiquant_scale: list[Tensor] | None = None,
    antiquant_offset: list[Tensor] | None = None,
    per_token_scale: list[Tensor] | None = None,
    group_list: Tensor | None = None,
    split_item: int | None = 0,
    group_type: int | None = None,
    group_list_type: int | None = 0,
    act_type: int | None = 0,
    tuning_config: list[int] | None = None,
    output_dtype: int | None = None,
) -> list[Tensor]:
    """One product for each group: plain, quantised or with quantised weights alone.

    group_type 0 splits the rows of x, and 2 the inner axis. split_item 2 or 3 joins the results.
    """
    require(x and weight, "x and weight must not be empty lists")
    require(split_item in (None, 0, 1, 2, 3), f"split_item must be 0 to 3, not {split_item}")
    require(group_list is not None or group_type in (None, -1), "this group_type needs group_list")
    require(group_list is None or group_type != -1, "group_type -1 takes no group_list")
    floating, inner = x[0].is_floating_point(), group_type == 2
    lacking(
        group_type=group_type not in (None, -1, 0, 2),
        act_type=(act_type or 0) not in _ACTIVATIONS,
        scale=floating and scale,
        per_token_scale=(floating or inner) and per_token_scale,
        antiquant_scale=not floating and antiquant_scale,
        antiquant_offset=antiquant_offset and not antiquant_scale,
    )
    dtype = decode_dtype("output_dtype", output_dtype, (x[0].dtype, *_QUANTISED, *FLOATS))
    require(floating or scale or dtype == torch.int32, "a quantised product needs scale")

    stacked = len(weight) == 1 and weight[0].dim() == 3
    weights: Sequence[Tensor] = weight[0].unbind() if stacked else weight
    inputs: Sequence[Tensor] = x
    row_scales: Sequence[Tensor] | None = per_token_scale
    numbers: Sequence[int] = range(len(x))
    if group_list is not None:
        axis = 1 if inner else 0
        groups = _groups(group_list, group_list_type or 0, sum(t.size(axis) for t in x))
        numbers, sizes = [number for number, _ in groups], [size for _, size in groups]
        inputs = _split(x, sizes, axis)
        weights = _split(weight, sizes, 0) if inner else weights
        row_scales = per_token_scale and _split(per_token_scale, sizes, 0)
    require(
        all(0 <= n < len(weights) for n in numbers)
        and (group_list_type == 2 or len(numbers) == len(weights)),
        f"{len(numbers)} groups do not match {len(weights)} weights",
    )

    def each(argument: str, tensors: list[Tensor] | None) -> Sequence[Tensor | None]:
        if not tensors:
            return [None] * len(weights)
        require(not stacked or tensors[0].dim() > 1, f"{argument} needs a row for each weight")
        parts = tensors[0].unbind() if stacked else tensors
        require(len(parts) == len(weights), f"{len(parts)} of {argument}, {len(weights)} weights")
        return parts

    biases, offsets = each("bias", bias), each("antiquant_offset", antiquant_offset)
    factors = each("antiquant_scale", antiquant_scale) if floating else each("scale", scale)
    is_a8w4 = (x[0].dtype, weight[0].dtype) == (torch.int8, torch.int32)
    require(not is_a8w4 or (bias and scale), "int8 times int4 needs both scale and bias")

    def product(position: int, number: int) -> Tensor:
        a, b, factor = inputs[position], weights[number], factors[number]
        row_scale = row_scales[position] if row_scales else None
        if floating or is_a8w4:
            # A card takes 8 off each int8. The bias, which the caller works out, puts that back.
            a = a.float() - 8 if is_a8w4 else a
            size = a.size(-1) // len(factor) if factor is not None and factor.dim() == 2 else 0
            y = _floating_product(a, b, factor, offsets[number], biases[number], size)
            y = _per_row(y, row_scale)
        else:
            factor = None if dtype == torch.int32 else factor
            y = _integer_product(a, b, factor, None, row_scale, biases[number])
        return narrow(_ACTIVATIONS[act_type or 0](y), dtype)

    if split_item not in (2, 3):
        return [product(*group) for group in enumerate(numbers)]
    if inner:
        return [torch.stack([product(*group) for group in enumerate(numbers)])]
    # Most experts get no token while decoding: their weights are left unread.
    busy = [group for group in enumerate(numbers) if len(inputs[group[0]])] or [(0, numbers[0])]
    joined = torch.cat([product(*group) for group in busy])
    spare = sum(len(t) for t in x) - len(joined)
    return [functional.pad(joined, (0, 0, 0, spare)) if spare else joined]
