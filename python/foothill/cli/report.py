"""foothill info and foothill layout, as lines of text."""

from collections.abc import Sequence
from pathlib import Path

from .. import _device, _host
from .arrays import map_npy
from .checkpoint import map_checkpoint
from .files import kind_of, map_bytes
from .picture import picture
from .tensors import Element, Layout, Tensor


def _table(rows: Sequence[Sequence[object]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows]


def _share(padding: int, total: int) -> str:
    return f"{padding} ({padding / total:.1%})" if padding else "0"


def installation() -> list[str]:
    _device.check_settings()
    isa, threads = _host.engine()
    count = _device.device_count()
    memory = f", each of {_device.memory_limits(0)[0] / 2**30:.4g} GiB" if count else ""
    return _table(
        [
            ("version", _host.__version__),
            ("chip", _device.chip()["name"]),
            ("devices", f"{count}{memory}"),
            ("ISA", isa),
            ("threads", threads),
        ]
    )


def _row(tensor: Tensor) -> tuple[object, ...]:
    held = tensor.layout
    dtype, shape = tensor.sub_byte_type or (held.dtype, list(held.shape))
    stored = "-" if held.format == "ND" else list(held.storage_shape)
    padding = _share(held.padding_bytes, held.storage_bytes)
    name, size = tensor.name, held.storage_bytes
    return name, dtype, held.format, held.c0 or "-", shape, stored, size, padding


def file(path: Path) -> list[str]:
    kind = kind_of(path)
    if kind == ".bin":
        return [f"{map_bytes(path).size} raw bytes, with no record of dtype, shape or format"]
    if kind == ".npy":
        array = map_npy(path)
        rows = [("dtype", array.dtype), ("shape", list(array.shape)), ("bytes", array.nbytes)]
        return _table([*rows, ("format", "not recorded in a .npy file")])
    tensors, _ = map_checkpoint(path)
    total = sum(tensor.layout.storage_bytes for tensor in tensors)
    padding = _share(sum(tensor.layout.padding_bytes for tensor in tensors), total)
    heading = ("name", "dtype", "format", "C0", "shape", "storage shape", "bytes", "padding")
    return _table([heading, *map(_row, tensors), ("total", *[""] * 5, total, padding)])


def layout(format: str, shape: tuple[int, ...], dtype: Element, c0: int | None) -> list[str]:
    held = Layout.of(format, shape, dtype, c0)
    facts = [
        ("format", f"{format} ({_host.format_names(format)[2]})"),
        ("shape", f"{list(shape)} of {dtype}"),
        ("C0", held.c0 or "-"),
        ("storage shape", list(held.storage_shape)),
        ("bytes", held.storage_bytes),
        ("padding", _share(held.padding_bytes, held.storage_bytes)),
    ]
    return [*_table(facts), "", *picture(held)]
