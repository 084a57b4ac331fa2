"""The legacy tensor types, such as torch.npu.FloatTensor."""

from typing import Any

import torch

from torch_npu.npu._devices import Device, _get_device_index

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
]


class _TensorType(type):
    dtype: torch.dtype

    def __call__(cls, *args: Any, device: Device = None) -> torch.Tensor:
        npu = torch.device("npu", _get_device_index(device))
        return torch.empty(0, dtype=cls.dtype, device=npu).new(*args)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch.Tensor) and value.type() == cls.__name__


def _tensor_type(name: str, dtype: torch.dtype) -> _TensorType:
    # Tensor.type() reads the device and the dtype from the class's name.
    members = {"dtype": dtype, "__module__": "torch.npu", "__qualname__": f"{name}Tensor"}
    return _TensorType(f"torch.npu.{name}Tensor", (), members)


BFloat16Tensor = _tensor_type("BFloat16", torch.bfloat16)
BoolTensor = _tensor_type("Bool", torch.bool)
ByteTensor = _tensor_type("Byte", torch.uint8)
CharTensor = _tensor_type("Char", torch.int8)
DoubleTensor = _tensor_type("Double", torch.float64)
FloatTensor = _tensor_type("Float", torch.float32)
HalfTensor = _tensor_type("Half", torch.float16)
IntTensor = _tensor_type("Int", torch.int32)
LongTensor = _tensor_type("Long", torch.int64)
ShortTensor = _tensor_type("Short", torch.int16)
