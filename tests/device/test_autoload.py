"""What `import torch` does once Foothill is installed."""

import pytest

from device_support import run_python

CPU_PROGRAM = """
    import os, torch
    threads = len(os.listdir("/proc/self/task"))
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(3, 4, 3)
    layer(torch.randn(2, 3, 8, 8)).square().sum().backward()
    print(threads, layer.weight.grad.tolist())
"""


def test_import_torch_alone_gives_the_device():
    done = run_python("import torch; print(torch.ones(1).npu() + 1)")
    assert (done.stdout, done.stderr) == ("tensor([2.], device='npu:0')\n", "")


def test_torch_npu_can_be_imported_first():
    done = run_python("import torch_npu, torch; print(torch.ones(1, device='npu').is_npu)")
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_autoload_starts_no_thread_and_leaves_cpu_results():
    stock = run_python(CPU_PROGRAM, TORCH_DEVICE_BACKEND_AUTOLOAD="0")
    assert run_python(CPU_PROGRAM).stdout == stock.stdout


def test_zero_devices_switch_everything_off():
    done = run_python(
        """
        import sys, torch
        print("torch_npu" in sys.modules)
        import torch_npu
        print(torch.npu.is_available(), torch.accelerator.current_accelerator())
        """,
        FOOTHILL_DEVICES="0",
    )
    assert done.stdout == "False\nFalse None\n"


@pytest.mark.parametrize(
    ("name", "valid"), [("FOOTHILL_SOC", "Ascend910B3"), ("FOOTHILL_ISA", "avx2")]
)
def test_bad_setting_is_explained_and_torch_still_imports(name, valid):
    done = run_python("import torch; print(torch.ones(1))", **{name: "Ascend1"})
    assert done.stdout == "tensor([1.])\n"
    assert name in done.stderr
    assert valid in done.stderr


def autoload_after(change):
    """Runs the entry point in a PyTorch that has been made to look different."""
    code = f"""
        import torch
        from foothill._autoload import autoload
        {change}
        autoload()
        print(hasattr(torch, "npu"))
    """
    return run_python(code, TORCH_DEVICE_BACKEND_AUTOLOAD="0")


def test_autoload_stands_down_for_a_gpu():
    assert autoload_after("torch.cuda.device_count = lambda: 1").stdout == "False\n"


def test_another_pytorch_is_told_how_to_rebuild():
    done = autoload_after("torch.__version__ = '2.99.0+cpu'")
    assert done.stdout == "False\n"
    assert "this is PyTorch 2.99.0" in done.stderr
    assert "--no-build-isolation" in done.stderr


def test_a_real_torch_npu_wins_the_import(tmp_path):
    (tmp_path / "torch_npu").mkdir()
    (tmp_path / "torch_npu" / "__init__.py").write_text("REAL = True")
    code = """
        import sys, torch
        print("torch_npu" in sys.modules, __import__("torch_npu").REAL)
    """
    assert run_python(code, PYTHONPATH=str(tmp_path)).stdout == "False True\n"
