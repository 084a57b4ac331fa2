"""foothill convert: decides each tensor's new layout, then writes them one at a time."""

import contextlib
import fnmatch
import os
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .. import _host
from .arrays import map_npy, write_npy_header
from .checkpoint import map_checkpoint, write_checkpoint_header
from .files import kind_of, map_bytes, whole_or_nothing
from .tensors import Element, Layout, Tensor, base_format, has_c0, is_blocked

_WRITE_BYTES = 1 << 24  # between chances to show progress, or to be interrupted


def _is_untyped(dtype: np.dtype[Any]) -> bool:
    return dtype.type is np.void and dtype.names is None


def _read_raw(options: Namespace) -> tuple[Layout, NDArray[Any]]:
    data = map_bytes(options.input)
    if options.shape is None or options.dtype is None:
        raise ValueError(f"{options.input} is taken as raw bytes, so it needs --shape and --dtype")
    format = options.source or "ND"
    layout = Layout.of(format, options.shape, options.dtype, options.c0 if has_c0(format) else None)
    if data.size != layout.storage_bytes:
        raise ValueError(
            f"{options.input} has {data.size} bytes, but {layout} takes {layout.storage_bytes}"
        )
    return layout, data.view(layout.dtype.carrier).reshape(layout.storage_shape)


def _element_of(array: NDArray[Any], options: Namespace) -> Element:
    if options.dtype is None:
        needs_type = options.cast is not None or kind_of(options.output) == ".safetensors"
        if needs_type and _is_untyped(array.dtype):
            raise ValueError(f"{options.input} holds void items; say what they are with --dtype")
        return Element.of(array)
    if _is_untyped(array.dtype):
        if array.itemsize != options.dtype.size:
            raise ValueError(
                f"{options.input} has items of {array.itemsize} bytes, but {options.dtype} has "
                f"{options.dtype.size}"
            )
    elif Element.of(array) != options.dtype:
        raise ValueError(
            f"{options.input} holds {array.dtype}, not {options.dtype}; --cast converts values"
        )
    return options.dtype


def _read_npy(options: Namespace) -> tuple[Layout, NDArray[Any]]:
    array = map_npy(options.input)
    dtype = _element_of(array, options)
    format = options.source or "ND"
    if options.shape is None and is_blocked(format):
        raise ValueError(f"--from {format} needs --shape, the tensor's shape when unpacked")
    if options.shape not in (None, array.shape) and options.source is None:
        raise ValueError(
            f"{options.input} has shape {list(array.shape)}, not {list(options.shape)}; if it is "
            "packed, name its format with --from"
        )
    shape = array.shape if options.shape is None else options.shape
    layout = Layout.of(format, shape, dtype)
    # A storage shape states its own C0, which leaves --c0 to the output if that has one.
    states_c0 = array.ndim == len(layout.storage_shape) and has_c0(options.to)
    c0 = options.c0 if has_c0(format) and not states_c0 else None
    return Layout.of(format, shape, dtype, _host.c0_of(array, format, shape, c0)), array


def _read(options: Namespace) -> tuple[list[Tensor], dict[str, str]]:
    kind = kind_of(options.input)
    if kind != ".safetensors":
        if options.only:
            raise ValueError("--only chooses among the tensors of a .safetensors file")
        layout, storage = (_read_npy if kind == ".npy" else _read_raw)(options)
        return [Tensor(options.input.stem, layout, storage)], {}
    if any(value is not None for value in (options.source, options.shape, options.dtype)):
        raise ValueError("a .safetensors file describes itself: drop --from, --shape and --dtype")
    return map_checkpoint(options.input)


def _chosen_names(tensors: Sequence[Tensor], options: Namespace) -> set[str]:
    names = {tensor.name for tensor in tensors}
    chosen: set[str] = set()
    for pattern in options.only or []:
        matches = {pattern} & names or fnmatch.filter(names, pattern)
        if not matches:
            raise ValueError(f"no tensor of {options.input} matches '{pattern}'")
        chosen.update(matches)
    return chosen or names


def _suits(format: str, rank: int) -> bool:
    """Whether a checkpoint's tensor is one that the format is meant for."""
    ranks = {"ND": rank >= 2, "NCHW": rank == 4, "NCDHW": rank == 5}
    return not is_blocked(format) or ranks[base_format(format)]


def _is_real_float(dtype: Element) -> bool:
    return "float" in dtype.name


def _new_layout(old: Layout, options: Namespace, in_checkpoint: bool) -> Layout:
    dtype = old.dtype if options.cast is None else options.cast
    if in_checkpoint and _is_real_float(dtype) and not _is_real_float(old.dtype):
        dtype = old.dtype  # indices and masks, as with Module.half()
    if in_checkpoint and not _suits(options.to, len(old.shape)):
        return Layout.of(old.format, old.shape, dtype, old.c0)
    c0 = options.c0 if has_c0(options.to) else None
    return Layout.of(options.to, old.shape, dtype, c0)


def _plan(tensors: Sequence[Tensor], options: Namespace) -> list[tuple[Tensor, Layout]]:
    if options.c0 is not None and not has_c0(options.to) and not has_c0(options.source or "ND"):
        raise ValueError("--c0 needs a format with blocks in --to or --from")
    chosen = _chosen_names(tensors, options)
    in_checkpoint = kind_of(options.input) == kind_of(options.output) == ".safetensors"
    if not in_checkpoint:
        tensors = [tensor for tensor in tensors if tensor.name in chosen]
        if len(tensors) != 1:
            raise ValueError(
                f"{options.output} can hold one tensor, not {len(tensors)}; choose it with --only"
            )
        if tensors[0].sub_byte_type:
            raise TypeError(f"{tensors[0].name} has items smaller than a byte")
    plan = [
        (tensor, _new_layout(tensor.layout, options, in_checkpoint))
        if tensor.name in chosen and not tensor.sub_byte_type
        else (tensor, tensor.layout)
        for tensor in tensors
    ]
    # With wider items first every tensor is aligned, as the safetensors library has them.
    return sorted(plan, key=lambda step: -step[1].dtype.size)


def _converted(tensor: Tensor, new: Layout, room: NDArray[np.uint8]) -> NDArray[Any]:
    old, storage = tensor.layout, tensor.storage
    if new == old and storage.flags.c_contiguous and storage.dtype.isnative:
        return storage
    result: NDArray[Any] = np.ndarray(new.storage_shape, new.dtype.carrier, room)
    out = result, new.dtype.name
    if new.format == "ND":
        _host.unpack((storage, old.dtype.name), old.format, old.shape, old.c0, out=out)
        return result
    if old.format != "ND" or storage.shape != old.shape:
        storage = _host.unpack(storage, old.format, old.shape, old.c0)
    _host.pack((storage, old.dtype.name), new.format, new.c0, out=out)
    return result


@contextlib.contextmanager
def _progress(total_bytes: int) -> Iterator[Callable[[int], object]]:
    if not os.isatty(2):
        yield lambda _: None
        return
    from tqdm import tqdm  # type: ignore[import-untyped]  # slow to import

    with tqdm(total=total_bytes, unit="B", unit_scale=True, leave=False) as bar:
        yield bar.update


def _write_storages(file: BinaryIO, plan: Sequence[tuple[Tensor, Layout]]) -> None:
    sizes = [layout.storage_bytes for _, layout in plan]
    room = np.empty(max(sizes, default=0), np.uint8)
    with _progress(sum(sizes)) as advance:
        for tensor, layout in plan:
            try:
                data = _converted(tensor, layout, room).reshape(-1).view(np.uint8).data
            except TypeError as error:
                raise TypeError(f"{tensor.name}: {error}") from None
            for start in range(0, len(data), _WRITE_BYTES):
                advance(file.write(data[start : start + _WRITE_BYTES]))


def convert(options: Namespace) -> None:
    if "NHWC" in (options.source, options.to):
        raise ValueError("NHWC is only a label, which would move no axis; use ND, in NCHW order")
    kind = kind_of(options.output)
    tensors, metadata = _read(options)
    plan = _plan(tensors, options)
    with whole_or_nothing(options.output, options.force, options.input) as file:
        if kind == ".safetensors":
            write_checkpoint_header(file, plan, metadata)
        elif kind == ".npy":
            write_npy_header(file, plan[0][1])
        _write_storages(file, plan)
