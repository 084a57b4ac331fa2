"""Users' compiled code reaches the device through the shim."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from device_support import assert_identical
from torch_npu.utils.cpp_extension import PYTORCH_NPU_INSTALL_PATH

HERE = Path(__file__).parent
LOW, HIGH, SIZE = -3, 50, [7, 9]

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension
from torch_npu.utils.cpp_extension import NpuExtension

flags = ["-O0", "-g0", "-DTORCH_TARGET_VERSION=0x020d000000000000"]
setup(
    name="shim_user",
    ext_modules=[
        NpuExtension("shim_user", ["extension.cpp"], py_limited_api=True, extra_compile_args=flags)
    ],
    cmdclass={"build_ext": BuildExtension},
)
"""

IN_TORCH = {
    "hann_window": lambda **options: torch.hann_window(HIGH, **options),
    "rand": lambda **options: torch.rand(SIZE, **options),
    "randn": lambda **options: torch.randn(SIZE, **options),
    "randint": lambda **options: torch.randint(HIGH, SIZE, **options),
    "randint_low": lambda **options: torch.randint(LOW, HIGH, SIZE, **options),
    "randperm": lambda **options: torch.randperm(HIGH, **options),
}
WITH_GENERATOR = ["rand_generator", "randn_generator", "randint_generator"]


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    folder = tmp_path_factory.mktemp("an extension")
    shutil.copy(HERE / "extension.cpp", folder)
    (folder / "setup.py").write_text(SETUP)
    subprocess.run([sys.executable, "setup.py", "build_ext", "--inplace"], cwd=folder, check=True)
    torch.ops.load_library(next(folder.glob("shim_user*.so")))
    return torch.ops.shim_user


@pytest.mark.parametrize("dtype", [None, torch.float16])
@pytest.mark.parametrize("device", ["npu:0", "npu:1", "npu", None])
@pytest.mark.parametrize("function", [*IN_TORCH, *WITH_GENERATOR])
def test_a_function_gives_what_torch_gives(extension, function, device, dtype):
    if dtype is None and function.startswith(("randint", "randperm")):
        dtype = torch.int64  # Given None, torch.randint chooses this before the operator is called.
    with torch.npu.device(1):
        torch.manual_seed(42)
        found = extension.make(function, LOW, HIGH, SIZE, None, dtype, device)
        torch.manual_seed(42)
        expected = IN_TORCH[function.removesuffix("_generator")](dtype=dtype, device=device)
    assert found.device == expected.device
    assert str(found.device) == {"npu": "npu:1", None: "cpu"}.get(device, device)
    assert_identical(found, expected)


@pytest.mark.parametrize("device", ["npu:0", "npu:1"])
@pytest.mark.parametrize("function", WITH_GENERATOR)
def test_a_given_generator_is_the_only_one_drawn_from(extension, function, device):
    ours, twin = (torch.Generator(device).manual_seed(7) for _ in range(2))
    default_state = torch.npu.get_rng_state(device)
    found = extension.make(function, LOW, HIGH, SIZE, ours, torch.float32, device)
    make = IN_TORCH[function.removesuffix("_generator")]
    assert_identical(found, make(generator=twin, dtype=torch.float32, device=device))
    assert_identical(ours.get_state(), twin.get_state())
    assert_identical(torch.npu.get_rng_state(device), default_state)
    with pytest.raises(RuntimeError, match="API call failed"):
        extension.make(function, LOW, HIGH, SIZE, torch.Generator(), torch.float32, device)


@pytest.mark.parametrize("device", ["npu:0", "npu:1"])
def test_an_out_function_resizes_and_fills(extension, device):
    out = torch.empty(0, dtype=torch.int32, device=device)
    torch.manual_seed(42)
    extension.randint_low_out(out, LOW, HIGH, SIZE)
    torch.manual_seed(42)
    assert_identical(out, IN_TORCH["randint_low"](dtype=torch.int32, device=device))


def test_the_example_is_strict_c99_and_runs_without_python(tmp_path):
    npu_libraries, torch_libraries = f"{PYTORCH_NPU_INSTALL_PATH}/lib", f"{torch.__path__[0]}/lib"
    command = [
        *(os.environ.get("CC", "cc"), "-std=c99", "-pedantic-errors", "-Wall", "-Wextra"),
        *("-Wstrict-prototypes", "-Werror", HERE.parents[1] / "examples" / "shim.c"),
        *(f"-I{PYTORCH_NPU_INSTALL_PATH}/include", f"-L{npu_libraries}", f"-L{torch_libraries}"),
        f"-Wl,-rpath,{npu_libraries}:{torch_libraries}",
        *("-Wl,--no-as-needed", "-ltorch_npu", "-ltorch_cpu", "-lc10"),
    ]
    subprocess.run([*command, "-o", tmp_path / "shim"], check=True)
    lines = subprocess.check_output(tmp_path / "shim", text=True).splitlines()
    noise, window, product = (torch.tensor([float(x) for x in s.split()[1:]]) for s in lines)
    assert noise.std() > 0.1
    torch.testing.assert_close(window, torch.hann_window(9), atol=1e-4, rtol=0)
    torch.testing.assert_close(product, noise * window, atol=1e-3, rtol=0)
