"""Runs programs in a process of their own. This module must not import torch at its top."""

import atexit
import importlib
import multiprocessing
import os
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from .measure import Timer

# The device that each kind of process uses, and its environment.
KINDS = {
    "cpu": ("cpu", {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}),
    "npu": ("npu", {"TORCH_NPU_SANITIZER": "0"}),
    "sanitized": ("npu", {"TORCH_NPU_SANITIZER": "1"}),
}

_timers: dict[str, Timer] = {}


def _start(kind: str, threads: int) -> None:
    os.environ.update(KINDS[kind][1])
    importlib.import_module("torch").set_num_threads(threads)
    assert ("torch_npu" in sys.modules) == (kind != "cpu")


def _load(device: str, program: str, arguments: tuple[Any, ...]) -> np.ndarray:
    import torch

    from . import programs

    torch.manual_seed(0)
    step: Callable[[], torch.Tensor] = getattr(programs, program)(*arguments, device)
    wait = torch.get_device_module(device).synchronize
    _timers["step"] = lambda calls: (
        timeit.timeit(step, number=calls) + timeit.timeit(wait, number=1)
    )
    step()
    return step().detach().cpu().numpy().copy()


def _time(calls: int) -> float:
    return _timers["step"](calls)


@cache
def _process(kind: str, threads: int) -> ProcessPoolExecutor:
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (kind, threads))
    atexit.register(pool.shutdown)
    return pool


def load(kind: str, threads: int, program: str, *arguments: Any) -> tuple[Timer, np.ndarray]:
    """Sets a program up. Returns its step's timer, and what its second step gave."""
    process = _process(kind, threads)
    result = process.submit(_load, KINDS[kind][0], program, arguments).result()
    return lambda calls: process.submit(_time, calls).result(), result
