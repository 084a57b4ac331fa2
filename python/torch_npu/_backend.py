"""Loads the adapter, and tells PyTorch's Python side about the device."""

from pathlib import Path
from types import ModuleType

import torch


def register(npu: ModuleType) -> None:
    _check_torch_version()
    torch.utils.rename_privateuse1_backend("npu")
    from . import _patches  # This loads the adapter.

    torch._register_device_module("npu", npu)
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    _patches.apply()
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
