"""Loads the adapter, and tells PyTorch's Python side about the device."""

import functools
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import torch._tensor_str
import torch.utils.dlpack


def register(npu: ModuleType) -> None:
    _check_torch_version()
    torch.utils.rename_privateuse1_backend("npu")
    from ._C import _adapter

    torch._register_device_module("npu", npu)
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    _print_from_the_host()
    _refuse_blocked_dlpack(_adapter.is_blocked)
    # A backward thread would start a second OpenMP team, which slows both several times over.
    torch._C._set_multithreading_enabled(False)


def _check_torch_version() -> None:
    built_for = (Path(__file__).parent / "lib" / "torch_version.txt").read_text().strip()
    running = torch.__version__.partition("+")[0]
    if running != built_for:
        raise ImportError(
            f"it was built for PyTorch {built_for}, but this is PyTorch {running}. To rebuild "
            "Foothill, run in its checkout: pip install scikit-build-core cmake ninja pyyaml && "
            "pip install --no-build-isolation --no-deps --force-reinstall ."
        )


def _print_from_the_host() -> None:
    """PyTorch picks a number format in float64, which on the device would earn a CardWarning."""
    formatter: Any = torch._tensor_str._Formatter
    measure = formatter.__init__

    def measure_on_host(self: object, tensor: torch.Tensor) -> None:
        measure(self, tensor.cpu() if tensor.device.type == "npu" else tensor)

    formatter.__init__ = measure_on_host


def _refuse_blocked_dlpack(is_blocked: Callable[[torch.Tensor], bool]) -> None:
    """DLPack would present blocked bytes as a strided array, and has no hook for a device."""

    def guarded(export: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(export)
        def checked_export(data: torch.Tensor, *args: Any, **kwargs: Any) -> object:
            if isinstance(data, torch.Tensor) and is_blocked(data):
                raise BufferError(
                    "DLPack cannot describe a tensor in a blocked format; "
                    "cast it to ND with npu_format_cast first"
                )
            return export(data, *args, **kwargs)

        return checked_export

    for module, name in (
        (torch._C, "_to_dlpack"),
        (torch._C, "_to_dlpack_versioned"),
        (torch.utils.dlpack, "to_dlpack"),
        (torch, "to_dlpack"),
    ):
        setattr(module, name, guarded(getattr(module, name)))
