"""Safetensors files, and the record of packed tensors in their metadata."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from .. import _host
from .files import check_size, map_bytes
from .tensors import Element, Layout, Tensor

_RECORD_KEY = "foothill"
_RECORD_VERSION = 1
_LENGTH_BYTES = 8
_LONGEST_HEADER = 100_000_000  # the safetensors format's own limit

_DTYPE_NAMES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}
_DTYPE_CODES = {name: code for code, name in _DTYPE_NAMES.items()}


def _read_header(path: Path, data: NDArray[np.uint8]) -> tuple[dict[str, Any], int]:
    """Gives the header, which the library has validated, and where the tensors start."""
    start = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES].tobytes(), "little")
    if start > _LONGEST_HEADER:
        raise ValueError(f"{path} is not a safetensors file")
    if start > data.size:
        check_size(path, data.size, start)
    try:
        header = json.loads(data[_LENGTH_BYTES:start].tobytes())
        entries = [entry for name, entry in header.items() if name != "__metadata__"]
        size = start + max((entry["data_offsets"][1] for entry in entries), default=0)
        if size == data.size:
            with safe_open(path, "numpy"):
                pass
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a valid safetensors file: {error}") from None
    check_size(path, data.size, size)
    return header, start


def _read_records(text: str) -> dict[str, Any]:
    record = json.loads(text)
    if record["version"] != _RECORD_VERSION:
        raise ValueError(
            f"it has version {record['version']}, and this Foothill reads {_RECORD_VERSION}"
        )
    return dict(record["tensors"])


def _with_record(tensor: Tensor, record: dict[str, Any]) -> Tensor:
    format = _host.format_names(record["format"])[0]
    layout = Layout.of(format, tuple(record["shape"]), tensor.layout.dtype, record["c0"])
    if layout.storage_shape != tensor.storage.shape:
        raise ValueError(
            f"{layout} is stored as {list(layout.storage_shape)}, but {tensor.name} is "
            f"{list(tensor.storage.shape)}"
        )
    return Tensor(tensor.name, layout, tensor.storage)


def _map_tensor(name: str, entry: dict[str, Any], data: NDArray[np.uint8]) -> Tensor:
    stored = data[slice(*entry["data_offsets"])]
    if entry["dtype"] not in _DTYPE_NAMES:
        layout = Layout.of("ND", stored.shape, Element.of(stored))
        return Tensor(name, layout, stored, (entry["dtype"], entry["shape"]))
    layout = Layout.of("ND", tuple(entry["shape"]), Element.named(_DTYPE_NAMES[entry["dtype"]]))
    return Tensor(name, layout, stored.view(layout.dtype.carrier).reshape(layout.shape))


def map_checkpoint(path: Path) -> tuple[list[Tensor], dict[str, str]]:
    """Gives the tensors in the order of their data, and the metadata that is not Foothill's."""
    data = map_bytes(path)
    header, start = _read_header(path, data)
    metadata = header.pop("__metadata__", None) or {}
    names = sorted(header, key=lambda name: header[name]["data_offsets"])
    tensors = {name: _map_tensor(name, header[name], data[start:]) for name in names}
    if _RECORD_KEY in metadata:
        try:
            for name, record in _read_records(metadata.pop(_RECORD_KEY)).items():
                tensors[name] = _with_record(tensors[name], record)
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"{path}: cannot use its record of packed tensors: {cause}") from None
    return list(tensors.values()), metadata


def _compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _header_entry(tensor: Tensor, layout: Layout, offset: int) -> dict[str, Any]:
    if layout.dtype.name not in _DTYPE_CODES:
        raise TypeError(f"a safetensors file cannot hold {layout.dtype}")
    if tensor.name == "__metadata__":
        raise ValueError("a safetensors file cannot hold a tensor named __metadata__")
    code, shape = tensor.sub_byte_type or (_DTYPE_CODES[layout.dtype.name], layout.storage_shape)
    return {"dtype": code, "shape": shape, "data_offsets": [offset, offset + layout.storage_bytes]}


def write_checkpoint_header(
    file: BinaryIO, plan: Sequence[tuple[Tensor, Layout]], metadata: dict[str, str]
) -> None:
    """Describes the tensors in their new layouts, whose storages must follow in this order."""
    records = {
        tensor.name: {"format": layout.format, "c0": layout.c0, "shape": layout.shape}
        for tensor, layout in plan
        if layout.format != "ND"
    }
    if records:
        record = _compact_json({"version": _RECORD_VERSION, "tensors": records})
        metadata = metadata | {_RECORD_KEY: record}
    header: dict[str, Any] = {"__metadata__": metadata} if metadata else {}
    offset = 0
    for tensor, layout in plan:
        header[tensor.name] = _header_entry(tensor, layout, offset)
        offset += layout.storage_bytes
    text = _compact_json(header).encode()
    text += b" " * (-len(text) % _LENGTH_BYTES)
    file.write(len(text).to_bytes(_LENGTH_BYTES, "little") + text)
