"""torch.npu: the counterpart of torch.cuda."""

import os
import sys

import numpy
import torch

from foothill import _device
from foothill._device import current_device, is_initialized

from . import amp, memory, random, streams
from ._config import config
from ._devices import (
    _get_device_index,
    _is_in_bad_fork,
    _lazy_call,
    can_device_access_peer,
    device,
    device_count,
    device_of,
    get_amp_supported_dtype,
    get_device_capability,
    get_device_name,
    get_device_properties,
    get_soc_version,
    init,
    is_available,
    is_bf16_supported,
    set_device,
    synchronize,
)
from ._missing import *
from ._mstx import mstx
from ._options import conv, is_jit_compile_false, matmul, set_compile_mode, set_option
from ._typed import *
from .amp import get_autocast_dtype, is_autocast_enabled, set_autocast_dtype, set_autocast_enabled
from .memory import *
from .random import *
from .random import default_generators
from .streams import (
    Event,
    Stream,
    StreamContext,
    current_stream,
    default_stream,
    set_stream,
    stream,
)

CANN_VERSION = "9.1.0"
torch.version.cann = CANN_VERSION  # type: ignore[attr-defined]
_lazy_init = init
# Activation checkpointing saves a device's random state only if this is true.
_initialized = True

# `import torch.npu.amp` would otherwise load a second copy under that name.
for _module in (amp, memory, random, streams):
    sys.modules[_module.__name__.replace("torch_npu", "torch")] = _module

# A race report names the innermost line outside these packages.
_device.locate_races(
    tuple(package.__path__[0] + os.sep for package in (torch, numpy, sys.modules["torch_npu"]))
)
