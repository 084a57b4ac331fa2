from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias, TypeVar, overload

from numpy.typing import NDArray

_Format: TypeAlias = str | SupportsIndex
_Shape: TypeAlias = Iterable[SupportsIndex]
_Out = TypeVar("_Out")

__version__: str

def copy(dst: object, src: object) -> None: ...
@overload
def pack(
    array: object, format: _Format, c0: int | None = None, *, dtype: object = None, out: None = None
) -> NDArray[Any]: ...
@overload
def pack(array: object, format: _Format, c0: int | None = None, *, out: _Out) -> _Out: ...
@overload
def unpack(
    packed: object,
    format: _Format,
    shape: _Shape,
    c0: int | None = None,
    *,
    dtype: object = None,
    out: None = None,
) -> NDArray[Any]: ...
@overload
def unpack(
    packed: object, format: _Format, shape: _Shape, c0: int | None = None, *, out: _Out
) -> _Out: ...
def set_thread_count(count: int, /) -> None: ...
def engine() -> tuple[str, int]: ...
def format_names(format: _Format, /) -> tuple[str, str, int]: ...
def storage_of(
    format: _Format, shape: _Shape, item_size: int, c0: int | None, /
) -> tuple[tuple[int, ...], int]: ...
def offset_of(
    format: _Format, shape: _Shape, item_size: int, c0: int | None, index: _Shape, /
) -> int: ...
def c0_of(packed: object, format: _Format, shape: _Shape, c0: int | None, /) -> int | None: ...
