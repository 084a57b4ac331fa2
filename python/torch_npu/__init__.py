"""The Ascend NPU device for PyTorch, emulated on the CPU by Foothill."""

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
