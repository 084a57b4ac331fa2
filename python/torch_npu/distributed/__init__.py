"""The `hccl` backend of torch.distributed."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch.distributed as dist

from .._C._distributed_c10d import ProcessGroupHCCL


def is_hccl_available() -> bool:
    return True


def _share_a_loopback(store: dist.Store, rank: int, size: int, timeout: timedelta) -> bool:
    """Containers on one machine may each have a network, and so a loopback, of their own."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    keys = [f"network/{member}" for member in range(size)]
    store.set(keys[rank], boot + os.readlink("/proc/self/ns/net"))
    store.wait(keys, timeout)
    return len({store.get(key) for key in keys}) == 1


def _create(group: Any, _options: object) -> ProcessGroupHCCL:
    gloo: Any = dist.ProcessGroupGloo
    members = group.store, group.group_rank, group.group_size
    # Gloo has no authentication, so it listens beyond the loopback only when it has to.
    is_local = _share_a_loopback(*members, group.timeout)
    address = "127.0.0.1" if is_local else os.environ.get("HCCL_IF_IP", "").strip()
    if not address:
        return ProcessGroupHCCL(gloo(*members, group.timeout))
    options = gloo._Options()
    options._devices = [gloo.create_device(address)]
    options._timeout = group.timeout
    return ProcessGroupHCCL(gloo(*members, options))


dist.Backend.register_backend("hccl", _create, extended_api=True, devices=["npu"])
dist.is_hccl_available = is_hccl_available  # type: ignore[attr-defined]
