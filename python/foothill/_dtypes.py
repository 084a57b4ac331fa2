"""Element types, from the ways in which people name them."""

import functools
import re
from typing import Any

import numpy as np

_FLOAT8_KINDS = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
# The types that NumPy lacks and ml_dtypes adds, and their sizes.
EXTENSION_SIZES = {"bfloat16": 2, "complex32": 4} | {f"float8_{kind}": 1 for kind in _FLOAT8_KINDS}

_ALIASES = {"bf16": "bfloat16", "half": "float16", "double": "float64"}
# NumPy reads "float", "int" and "f16" otherwise than PyTorch and safetensors do.
_NUMPY_NAMES = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")


def full_name(dtype: object) -> str:
    """Takes a torch.dtype, or a name such as "bfloat16" or "FP16"."""
    name = re.sub(r"^(torch|np|numpy)\.", "", str(dtype).strip().lower())
    name = _ALIASES.get(name, re.sub("^fp", "float", name))
    if name not in EXTENSION_SIZES and not _NUMPY_NAMES.fullmatch(name):
        raise TypeError(
            f"'{dtype}' names no NumPy dtype; name one in full, such as float16, bfloat16, "
            "float32, int8 or float8_e4m3fn"
        )
    return name


@functools.lru_cache(maxsize=256)
def parse_dtype(dtype: Any) -> np.dtype[Any]:
    """Takes a NumPy dtype or scalar type too."""
    if isinstance(dtype, np.dtype | type):
        return np.dtype(dtype)
    name = full_name(dtype)
    if name not in EXTENSION_SIZES:
        return np.dtype(name)
    import ml_dtypes  # takes most of a second

    return np.dtype(getattr(ml_dtypes, name))
