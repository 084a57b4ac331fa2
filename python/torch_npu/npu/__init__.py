"""torch.npu: the counterpart of torch.cuda."""

from foothill._device import current_device, is_initialized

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
from .random import *
from .random import default_generators

_lazy_init = init
# Activation checkpointing saves a device's random state only if this is true.
_initialized = True
