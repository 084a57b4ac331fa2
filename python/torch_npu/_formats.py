"""Storage formats: their ids, and the functions that set and read them."""

import enum
from typing import Any

import torch
from torch.compiler import is_compiling

from ._C._adapter import cast_directly

__all__ = [
    "Format",
    "copy_memory_",
    "empty_with_format",
    "get_npu_format",
    "get_storage_size",
    "npu_dtype_cast",
    "npu_format_cast",
    "npu_format_cast_",
    "unsafe_empty_with_format",
]

_ops = torch.ops.npu


class Format(enum.IntEnum):
    """Ascend's format ids. docs/formats.md says which a tensor can have."""

    UNDEFINED = -1
    NCHW = 0
    NHWC = 1
    ND = 2
    NC1HWC0 = 3
    FRACTAL_Z = 4
    NC1HWC0_C04 = 12
    HWCN = 16
    NDHWC = 27
    FRACTAL_NZ = 29
    NCDHW = 30
    NDC1HWC0 = 32
    FRACTAL_Z_3D = 33
    NC = 35
    NCL = 47
    FRACTAL_NZ_C0_16 = 50
    FRACTAL_NZ_C0_32 = 51
    FRACTAL_NZ_C0_2 = 52
    FRACTAL_NZ_C0_4 = 53
    FRACTAL_NZ_C0_8 = 54

    def __str__(self) -> str:
        return self.name


def get_npu_format(tensor: torch.Tensor) -> Format:
    """Returns the format of the tensor's storage."""
    return Format(_ops.get_npu_format(tensor))


def npu_format_cast(*args: Any, **kwargs: Any) -> torch.Tensor:
    """Takes (self, acl_format, *, customize_dtype, input_dtype), or a tensor as the format."""
    result = None if kwargs or is_compiling() else cast_directly(args)
    return _ops.npu_format_cast(*args, **kwargs) if result is None else result


npu_format_cast_ = _ops.npu_format_cast_
get_storage_size = _ops.get_storage_size
empty_with_format = _ops.empty_with_format
unsafe_empty_with_format = _ops.unsafe_empty_with_format
copy_memory_ = _ops.copy_memory_
npu_dtype_cast = _ops.npu_dtype_cast
