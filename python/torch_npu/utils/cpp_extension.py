"""Builds C and C++ extensions that use the device."""

from pathlib import Path
from typing import Any

from torch.utils.cpp_extension import CppExtension

PYTORCH_NPU_INSTALL_PATH = str(Path(__file__).parent.parent)


def NpuExtension(name: str, sources: list[str], *args: Any, **kwargs: Any) -> Any:
    """As torch's CppExtension, with the npu's headers and libtorch_npu.so."""
    additions = {
        "include_dirs": f"{PYTORCH_NPU_INSTALL_PATH}/include",
        "library_dirs": f"{PYTORCH_NPU_INSTALL_PATH}/lib",
        "libraries": "torch_npu",
    }
    for key, addition in additions.items():
        kwargs[key] = [*(kwargs.get(key) or []), addition]
    return CppExtension(name, sources, *args, **kwargs)
