"""What the tests of the device share."""

import contextlib
import ctypes
import os
import subprocess
import sys
import textwrap

import torch

import torch_npu

NZ = torch_npu.Format.FRACTAL_NZ


def ramp(*shape, dtype=torch.float32):
    """Distinct neighbours, none of them zero, that every dtype holds exactly."""
    count = torch.Size(shape).numel()
    return (torch.arange(count) % 113 + 1).reshape(shape).to(dtype)


def in_format(values, format=NZ, device="npu:0", **dtypes):
    return torch_npu.npu_format_cast(values.contiguous().to(device), format, **dtypes)


def bytes_of(tensor):
    dense = tensor.cpu().resolve_conj().resolve_neg().contiguous()
    return ctypes.string_at(dense.data_ptr(), dense.nbytes)


def physical_bytes(tensor):
    torch.npu.synchronize(tensor.device)
    storage = tensor.untyped_storage()
    return ctypes.string_at(storage.data_ptr(), storage.nbytes())


def assert_identical(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert bytes_of(actual) == bytes_of(expected)


@contextlib.contextmanager
def internal_formats(allowed):
    before = torch.npu.config.allow_internal_format
    torch.npu.config.allow_internal_format = allowed
    try:
        yield
    finally:
        torch.npu.config.allow_internal_format = before


def run_python(code, *arguments, **environment):
    """Runs code in a new interpreter, for settings that a process reads once."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done
