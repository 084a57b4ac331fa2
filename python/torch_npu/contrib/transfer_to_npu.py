"""Importing this module makes code that was written for CUDA run on the NPU."""

import functools
import re
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import torch
import torch.distributed
import torch.distributed.device_mesh
import torch.jit._builtins
import torch.utils._device
from torch.profiler import ProfilerActivity

from torch_npu import npu

_FACTORIES = """
    arange as_tensor asarray bartlett_window blackman_window empty empty_like empty_permuted
    empty_strided eye full full_like hamming_window hann_window kaiser_window linspace logspace
    normal ones ones_like rand rand_like randint randint_like randn randn_like randperm range
    scalar_tensor tensor tril_indices triu_indices zeros zeros_like
"""
_METHODS = "to type new new_empty new_empty_strided new_full new_ones new_tensor new_zeros"
_TAKING_A_DEVICE_TYPE = """
    set_default_device get_device_module is_autocast_enabled set_autocast_enabled
    get_autocast_dtype set_autocast_dtype
"""


def _translate(value: Any) -> Any:
    if isinstance(value, str):
        is_name = re.fullmatch(
            r"cuda(:\d+)?|torch\.cuda\.\w+|(cpu:\w+,)?(cuda:)?nccl(,cpu:\w+)?", value
        )
        return value.replace("cuda", "npu").replace("nccl", "hccl") if is_name else value
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("npu", value.index)
    return ProfilerActivity.PrivateUse1 if value is ProfilerActivity.CUDA else value


def _translating(function: Any) -> Any:
    @functools.wraps(function, updated=())
    def translated(*args: Any, **kwargs: Any) -> Any:
        return function(*map(_translate, args), **{k: _translate(v) for k, v in kwargs.items()})

    # TorchScript knows PyTorch's functions by their identity.
    if operator := torch.jit._builtins._find_builtin(function):
        torch.jit._builtins._register_builtin(translated, operator)
    return translated


def _redirect(owner: object, names: str) -> None:
    for name in names.split():
        translated = _translating(getattr(owner, name))
        if isinstance(owner, ModuleType):  # pickle looks a function up by these.
            translated.__module__, translated.__qualname__ = owner.__name__, name
        setattr(owner, name, translated)


def _mirror(cuda: object, ours: object, names: Iterable[str]) -> None:
    for name in set(names) & set(dir(cuda)) & set(dir(ours)):
        value = getattr(ours, name)
        if not isinstance(value, ModuleType):
            is_function = callable(value) and not isinstance(value, type)
            setattr(cuda, name, _translating(value) if is_function else value)


class _GeneratorType(type(torch.Generator)):  # type: ignore[misc]
    def __call__(cls, device: Any = "cpu") -> torch.Generator:
        return torch._C.Generator(_translate(device))

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch._C.Generator)


def _redirect_profilers() -> None:
    start = torch.profiler.profile.__init__

    def start_on_npu(self: Any, *, activities: Any = None, **options: Any) -> None:
        start(self, activities=activities and [*map(_translate, activities)], **options)

    torch.profiler.profile.__init__ = start_on_npu  # type: ignore[method-assign]
    _redirect(torch.autograd.profiler.profile, "__init__")


def _transfer() -> None:
    # `with torch.device(...)` lists the factories once, and has to see PyTorch's own.
    torch.utils._device._device_constructors()
    _redirect(torch, _FACTORIES + _TAKING_A_DEVICE_TYPE)
    _redirect(torch.fft, "fftfreq rfftfreq")
    _redirect(torch.Tensor, _METHODS)
    _redirect(torch.utils._device.DeviceContext, "__init__")
    _redirect(torch.serialization, "default_restore_location")
    _redirect(torch.amp, "custom_fwd custom_bwd")
    _redirect(torch.amp.autocast, "__init__")
    _redirect(torch.amp.GradScaler, "__init__")
    _redirect(torch.distributed, "init_process_group new_group")
    _redirect(torch.distributed.device_mesh, "init_device_mesh")
    _redirect(npu.device, "__init__")
    _redirect(npu.Stream, "__new__")
    _redirect_profilers()

    _mirror(torch.cuda, npu, [*torch.cuda.__all__, "_lazy_init", "_lazy_call"])
    _mirror(torch.cuda.amp, npu.amp, torch.cuda.amp.__all__)
    _mirror(torch.cuda.memory, npu.memory, npu.memory.__all__)
    _mirror(torch.cuda.random, npu, torch.cuda.random.__all__)
    for owner, name, value in (
        (torch, "Generator", _GeneratorType("Generator", (torch.Generator,), {})),
        (torch.Tensor, "cuda", _translating(vars(torch.Tensor)["npu"])),
        (torch.UntypedStorage, "cuda", _translating(vars(torch.storage._StorageBase)["npu"])),
        (torch.Tensor, "is_cuda", vars(torch.Tensor)["is_npu"]),
        (torch.distributed, "is_nccl_available", lambda: True),
    ):
        setattr(owner, name, value)


if npu.is_available():
    _transfer()
