"""The inputs and decorators of torch_npu.testing."""

import random
import unittest

import numpy as np
import pytest
import torch
from torch.testing._internal import common_device_type

import torch_npu
from torch_npu.testing import common_distributed, common_utils, decorator, testcase


def run(case):
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(case).run(result)
    assert result.wasSuccessful(), result.errors + result.failures
    return result


def test_each_test_starts_from_the_same_seeds_on_the_chosen_device(monkeypatch):
    monkeypatch.setenv("SET_NPU_DEVICE", "1")
    seen = []

    class Case(testcase.TestCase):
        def test_first(self):
            x = torch.rand(1, device="npu")
            seen.append((self.npu_device, x.device.index, x.item(), random.random()))

        test_second = test_first

    with torch.npu.device(0):
        run(Case)
    assert seen[0] == seen[1]
    assert seen[0][:2] == ("npu:1", 1)


def test_inputs_come_as_equal_pairs():
    cpu, npu = common_utils.create_common_tensor([np.float16, 29, (20, 30)], 2, 3)
    assert (npu.dtype, torch_npu.get_npu_format(npu)) == (torch.float16, 29)
    assert torch.equal(cpu, npu.cpu())
    assert 2 <= cpu.min() < cpu.max() <= 3
    cpu, npu = common_utils.create_dtype_tensor((20, 30), torch.int64, 29, -1, 1, no_zero=True)
    assert (npu.dtype, torch_npu.get_npu_format(npu)) == (torch.int32, 2)
    assert npu.unique().tolist() == cpu.unique().tolist() == [-1, 1]


def test_freeze_rng_state_restores_every_generator():
    def draw():
        return [torch.rand(3, device=device).tolist() for device in ("cpu", "npu:0", "npu:1")]

    with common_utils.freeze_rng_state():
        inside = draw()
    assert draw() == inside != draw()


@pytest.mark.parametrize(
    ("skip", "runs"),
    [
        (common_utils.SupportedDevices(["Ascend910B"]), True),
        (common_utils.SupportedDevices(["Ascend910A", "Ascend910_93", "Ascend950"]), False),
        (common_utils.SkipIfNotGteCANNVersion("9.1.RC2"), True),
        (common_utils.SkipIfNotGteCANNVersion("9.1.0"), True),
        (common_utils.SkipIfNotGteCANNVersion("9.10.RC1"), False),
        (common_distributed.skipIfUnsupportMultiNPU(2), True),
        (common_distributed.skipIfUnsupportMultiNPU(3), False),
    ],
)
def test_skips(skip, runs):
    result = run(type("Case", (unittest.TestCase,), {"test": skip(lambda self: None)}))
    assert bool(result.skipped) != runs


def test_a_method_becomes_one_for_each_dtype_and_format():
    @decorator.instantiate_tests
    class Case:
        @decorator.Dtypes(torch.float32, torch.int8)
        @decorator.Formats(2, 29)
        def test(self, device, dtype, npu_format):
            return device, dtype, npu_format

    names = [name for name in vars(Case) if name.startswith("test")]
    assert names == ["test_float32_2", "test_float32_29", "test_int8_2", "test_int8_29"]
    assert Case().test_int8_2() == ("npu", torch.int8, 2)


def test_operators_are_found_in_a_profile():
    x = torch.ones(2, device="npu")
    with torch.autograd.profiler.profile() as profile:
        x.sin()
    assert common_utils.check_operators_in_prof(["aten::sin"], profile, ["aten::cos"])
    assert not common_utils.check_operators_in_prof(["aten::sin", "aten::cos"], profile)
    assert not common_utils.check_operators_in_prof([], profile, ["aten::sin"])


def test_with_comms_runs_inside_a_group(tmp_path):
    class Case:
        rank, world_size, file_name = 0, 1, tmp_path / "store"

        @common_distributed.with_comms
        def test(self):
            self.backend = torch.distributed.get_backend()

    case = Case()
    case.test()
    assert (case.device_type, case.backend) == ("npu", "hccl")
    assert not torch.distributed.is_initialized()


def test_device_generic_tests_run_on_the_npu_alone():
    devices = []

    class Generic(unittest.TestCase):
        @common_device_type.onlyCUDA
        def test_device(self, device):
            devices.append(device)

    scope = {"Generic": Generic}
    common_device_type.instantiate_device_type_tests(Generic, scope)
    (case,) = scope.values()
    run(case)
    assert devices == ["npu:0"]
