"""Files that hold one tensor and do not record its format: .npy and raw."""

import io
import math
import tokenize
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .files import check_size, map_bytes
from .tensors import Layout

_LONGEST_HEADER = 1 << 16  # NumPy refuses far shorter ones


def _read_npy_header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    major, _ = npy.read_magic(file)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of headers that Python 2 wrote
        return (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(file)


def map_npy(path: Path) -> NDArray[Any]:
    data = map_bytes(path)
    # NumPy cannot read its own name for the float8_e5m2 of ml_dtypes.
    header = data[:_LONGEST_HEADER].tobytes().replace(b"'descr': '<f1'", b"'descr': '|V1'", 1)
    with io.BytesIO(header) as file:
        try:
            shape, fortran_order, dtype = _read_npy_header(file)
        except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
            raise ValueError(f"{path} is truncated, or is not a .npy file: {error}") from None
        start = file.tell()
    if dtype.hasobject:
        raise ValueError(f"{path} holds pickled Python objects, which are not read")
    check_size(path, data.size, start + math.prod(shape) * dtype.itemsize)
    return np.ndarray(shape, dtype, data, start, order="F" if fortran_order else "C")


def write_npy_header(file: BinaryIO, layout: Layout) -> None:
    header = {"descr": npy.dtype_to_descr(layout.dtype.carrier), "fortran_order": False}
    npy.write_array_header_1_0(file, header | {"shape": layout.storage_shape})
