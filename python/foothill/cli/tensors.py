"""A tensor as a file describes it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _host
from .._dtypes import EXTENSION_SIZES, full_name


def base_format(format: str) -> str:
    return _host.format_names(format)[1]


def is_blocked(format: str) -> bool:
    return base_format(format) != format


def has_c0(format: str) -> bool:
    return is_blocked(format) and format != "NDHWC"


@dataclass(frozen=True)
class Element:
    """A type of element. Those that NumPy lacks are carried in void items, as a .npy has them."""

    name: str
    carrier: np.dtype[Any]

    @classmethod
    def named(cls, text: str) -> "Element":
        name = full_name(text)
        return cls(name, np.dtype(f"V{EXTENSION_SIZES[name]}" if name in EXTENSION_SIZES else name))

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Element":
        native = array.dtype.newbyteorder("=")
        return cls(str(native), native)

    @property
    def size(self) -> int:
        return self.carrier.itemsize

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Layout:
    format: str
    shape: tuple[int, ...]
    dtype: Element
    c0: int | None
    storage_shape: tuple[int, ...]

    @classmethod
    def of(
        cls, format: str, shape: tuple[int, ...], dtype: Element, c0: int | None = None
    ) -> "Layout":
        """Checks the description and completes it. In a file, every base format is ND."""
        storage_shape, c0 = _host.storage_of(format, shape, dtype.size, c0)
        format = format if is_blocked(format) else "ND"
        return cls(format, shape, dtype, c0 or None, storage_shape)

    @property
    def storage_bytes(self) -> int:
        return math.prod(self.storage_shape) * self.dtype.size

    @property
    def padding_bytes(self) -> int:
        return self.storage_bytes - math.prod(self.shape) * self.dtype.size

    def __str__(self) -> str:
        c0 = f" with C0 {self.c0}" if self.c0 else ""
        return f"{self.dtype} {list(self.shape)} in {self.format}{c0}"


@dataclass(frozen=True)
class Tensor:
    name: str
    layout: Layout
    storage: NDArray[Any]
    """Mapped from the file."""
    sub_byte_type: tuple[str, list[int]] | None = None
    """The safetensors dtype and shape of 4-bit or 6-bit data, which travels as flat bytes."""
