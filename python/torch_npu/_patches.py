"""Corrects PyTorch's Python code in the few places where it offers a device no hook."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch
import torch._tensor_str
import torch.utils.dlpack
from torch.utils._pytree import tree_leaves

from ._C._adapter import is_blocked


def _wrap(owner: object, name: str, replacement: Callable[..., Any]) -> None:
    """The replacement gets the original function as its first argument."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    setattr(owner, name, wrapper)


def _choose_number_format(
    original: Callable[..., None], self: object, tensor: torch.Tensor
) -> None:
    # Printing casts to float64, which on the device would earn a CardWarning.
    original(self, tensor.cpu() if tensor.device.type == "npu" else tensor)


def _deepcopy_parameter(
    original: Callable[..., torch.Tensor], self: torch.nn.Parameter, memo: dict[int, Any]
) -> torch.Tensor:
    # The original clones, which keeps a blocked format only if allow_internal_format is on.
    if id(self) not in memo and is_blocked(self):
        memo[id(self)] = type(self)(copy.deepcopy(self.data), self.requires_grad)
    return original(self, memo)


def _export_dlpack(original: Callable[..., object], data: Any, **options: Any) -> object:
    if isinstance(data, torch.Tensor) and is_blocked(data):
        raise BufferError(
            "DLPack cannot describe a tensor in a blocked format; "
            "cast it to ND with npu_format_cast first"
        )
    return original(data, **options)


def _dlpack_device(original: Callable[..., object], self: torch.Tensor) -> object:
    # The original does not recognise the device once it has a name.
    if self.device.type == "npu":
        return torch.utils.dlpack.DLDeviceType.kDLExtDev, self.device.index
    return original(self)


def _compile_by_default(
    original: Callable[..., object], self: object, graph: Any, inputs: list[Any], **options: Any
) -> object:
    # Inductor's kernels address memory directly, blind to blocked formats and queued copies.
    # So a graph that touches the device is traced as usual, and then run an operator at a time.
    traced = [node.meta.get("example_value") for node in graph.graph.nodes]
    if any(getattr(value, "is_npu", False) for value in tree_leaves([inputs, traced])):
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)
    return original(self, graph, inputs, **options)


def apply() -> None:
    _wrap(torch._TorchCompileInductorWrapper, "__call__", _compile_by_default)
    _wrap(torch._tensor_str._Formatter, "__init__", _choose_number_format)
    _wrap(torch.nn.Parameter, "__deepcopy__", _deepcopy_parameter)
    _wrap(torch.Tensor, "__dlpack_device__", _dlpack_device)
    _wrap(torch._C, "_to_dlpack", _export_dlpack)
    _wrap(torch._C, "_to_dlpack_versioned", _export_dlpack)
    _wrap(torch.utils.dlpack, "to_dlpack", _export_dlpack)
    _wrap(torch, "to_dlpack", _export_dlpack)
