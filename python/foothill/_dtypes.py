"""Element types, from the ways in which people name them."""

import functools
import re
from typing import Any

import ml_dtypes
import numpy as np

_ALIASES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32", "fp64": "float64"}
# NumPy reads "float", "int" and "f16" otherwise than PyTorch and safetensors do.
_UNAMBIGUOUS = re.compile(r"bool|half|double|(b?float|b?complex|u?int)\d\w*")


@functools.lru_cache(maxsize=256)
def parse_dtype(dtype: Any) -> np.dtype[Any]:
    """Takes a NumPy dtype or scalar type, a torch.dtype, or a name such as "bfloat16"."""
    if isinstance(dtype, np.dtype | type):
        return np.dtype(dtype)
    name = re.sub(r"^(torch|np|numpy)\.", "", str(dtype).strip().lower())
    name = _ALIASES.get(name, name)
    if _UNAMBIGUOUS.fullmatch(name) and (name in np.sctypeDict or name in ml_dtypes.__all__):
        return np.dtype(name)
    raise TypeError(
        f"'{dtype}' names no NumPy dtype; name one in full, such as float16, bfloat16, float32, "
        "int8 or float8_e4m3fn"
    )
