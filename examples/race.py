"""A bug that only a card would show: a staging buffer refilled while its upload is still queued."""

import os

os.environ["TORCH_NPU_SANITIZER"] = "1"  # before PyTorch is imported

import torch

import torch_npu  # noqa: F401


def sum_batches(wait_for_upload: bool) -> float:
    staging = torch.empty(1000).pin_memory()
    uploaded = torch.npu.Event()
    total = torch.zeros((), device="npu")
    for batch in range(4):
        if wait_for_upload:
            uploaded.synchronize()
        staging.fill_(batch)
        on_device = staging.to("npu", non_blocking=True)
        uploaded.record()
        total += on_device.sum()
    return total.item()


print("Refilling the buffer at once:\n")
try:
    sum_batches(wait_for_upload=False)
except RuntimeError as report:
    print(report)

print(f"\nWaiting for each upload first: total = {sum_batches(wait_for_upload=True):.0f}")
