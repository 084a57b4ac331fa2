"""The `torch.backends` entry point, which `import torch` calls."""

import importlib.util
import warnings
from pathlib import Path


def _torch_npu_is_ours() -> bool:
    spec = importlib.util.find_spec("torch_npu")
    return bool(spec and spec.origin and Path(spec.origin).parent.parent.name == "foothill_npu")


def autoload() -> None:
    """Registers the npu, unless it is switched off or the machine has a real accelerator."""
    import torch

    if not _torch_npu_is_ours() or torch.cuda.device_count() > 0:
        return
    if torch._C._get_privateuse1_backend_name() != "privateuseone":
        return
    try:
        from foothill import _device

        _device.check_settings()
        if _device.device_count() > 0:
            importlib.import_module("torch_npu")
    except (ImportError, RuntimeError) as error:
        # A program that never asks for the npu must still run.
        warnings.warn(f"Foothill provides no npu: {error}", stacklevel=2)
