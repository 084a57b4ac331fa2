"""Builds and loads the C timing loops."""

import ctypes
import importlib.util
import subprocess
from functools import cache, partial
from pathlib import Path

from .measure import Timer

SOURCE = Path(__file__).parent / "native"
BUILD = Path(__file__).parent.parent / "build" / "bench"


@cache
def build() -> None:
    package = importlib.util.find_spec("foothill")
    if package is None or package.origin is None:
        raise SystemExit("foothill is not installed: run `make bench`")
    library = Path(package.origin).parent / "lib" / "libfoothill.so"
    configure = ["cmake", "-S", str(SOURCE), "-B", str(BUILD), "-G", "Ninja"]
    for command in [*configure, f"-DFOOTHILL_LIBRARY={library}"], ["cmake", "--build", str(BUILD)]:
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stdout + done.stderr)


@cache
def harness() -> ctypes.CDLL:
    """The loops over the C API. libfoothill's own functions are also found through it."""
    build()
    return ctypes.CDLL(str(BUILD / "libharness.so"))


@cache
def onednn() -> ctypes.CDLL | None:
    build()
    path = BUILD / "libonednn.so"
    return ctypes.CDLL(str(path)) if path.exists() else None


def _call(function: "ctypes._NamedFuncPointer", arguments: tuple[object, ...], calls: int) -> float:
    return function(calls, *arguments)


def c_timer(library: ctypes.CDLL, name: str, *arguments: object) -> Timer:
    function = getattr(library, name)
    function.restype = ctypes.c_double
    return partial(_call, function, arguments)
