"""The Ascend NPU device for PyTorch, emulated on the CPU by Foothill."""

import importlib
import types

import torch

from . import _C, _backend, npu
from ._dtypes import *

if npu.is_available():
    _backend.register(npu)

    from . import distributed
    from ._formats import *
    from .ops import *
else:
    # Switched off: code that probes for the device finds the module, and no device.
    torch.npu = npu  # type: ignore[attr-defined]

# Projects choose their code by this, and torch_npu's versions follow PyTorch's.
__version__ = torch.__version__.partition("+")[0]


def __getattr__(name: str) -> types.ModuleType:
    """Loads the submodules that most programs never use only when one does."""
    if name in ("contrib", "profiler", "utils"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
