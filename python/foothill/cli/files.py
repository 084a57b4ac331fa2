"""Mapping input, and writing output whole or not at all."""

import contextlib
import mmap
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray


def kind_of(path: Path) -> str:
    if path.suffix.lower() not in (".npy", ".bin", ".safetensors"):
        raise ValueError(f"{path}: the name must end in .npy, .bin or .safetensors")
    return path.suffix.lower()


def map_bytes(path: Path) -> NDArray[np.uint8]:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is not a regular file")
    if not status.st_size:
        return np.empty(0, np.uint8)
    with path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def check_size(path: Path, found: int, described: int) -> None:
    if found != described:
        fault = "is truncated" if found < described else "has data past its end"
        raise ValueError(f"{path} {fault}: it has {found} bytes, but its header needs {described}")


def _check_replaceable(path: Path, force: bool) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file")
    if os.path.lexists(path) and not force:
        raise ValueError(f"{path} exists; use --force to replace it")


@contextlib.contextmanager
def whole_or_nothing(path: Path, force: bool, source: Path) -> Iterator[BinaryIO]:
    """Gives a new file, which takes the name of path only if the block ends well."""
    _check_replaceable(path, force)
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o666
    partial = path.with_name(f".foothill-{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if path.exists():
                os.fchmod(file.fileno(), mode)  # whatever the umask took away
                if path.samefile(source):  # the only copy must survive a power cut
                    file.flush()
                    os.fsync(file.fileno())
        _check_replaceable(path, force)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
