"""The settings, the chips, and the smaller names of torch.npu."""

import pytest
import torch
from packaging.version import Version

import torch_npu
from device_support import run_python
from torch_npu.utils.collect_env import get_cann_version


@pytest.mark.parametrize("spelling", [1, "1", "npu:1", torch.device("npu", 1)])
def test_a_device_is_chosen_by_any_spelling(spelling):
    with torch.npu.device(spelling):
        tensor = torch.ones(1, device="npu")
        with torch.npu.device(-1), torch.npu.device_of(tensor.cpu()):
            assert torch.npu.current_device() == 1
    assert (tensor.device.index, torch.npu.current_device()) == (1, 0)
    with torch.npu.device_of(tensor):
        assert torch.npu.current_device() == 1


@pytest.mark.parametrize(
    "use", ["set_device", "synchronize", "Stream", "get_device_name", "memory_allocated"]
)
def test_a_bad_device_says_what_is_valid(use):
    with pytest.raises(RuntimeError, match="valid indices are 0 to 1"):
        getattr(torch.npu, use)("npu:2")
    with pytest.raises(ValueError, match="Expected an npu device"):
        getattr(torch.npu, use)("cpu")


def test_the_default_chip():
    properties = torch.npu.get_device_properties("npu:1")
    assert properties.name == torch.npu.get_device_name() == "Ascend910B3"
    assert (properties.total_memory, properties.cube_core_num) == (64 << 30, 20)
    assert properties.uuid != torch.npu.get_device_properties(0).uuid
    assert torch.npu.get_soc_version() == 223
    assert torch.npu.is_bf16_supported()
    assert torch.npu.get_device_capability() is None


def test_settings_choose_the_chip_and_a_script_selects_its_devices():
    run_python(
        """
        import os, torch
        assert torch.npu.device_count() == 8 and not torch.npu.is_initialized()
        os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "4,5,7"
        assert torch.npu.get_device_name(2) == "Ascend310P3" and not torch.npu.is_bf16_supported()
        assert torch.npu.device_count() == 3 and torch.npu.is_initialized()
        """,
        FOOTHILL_SOC="ascend310p3",
        FOOTHILL_DEVICES="8",
    )


def test_switched_off_everything_still_imports():
    run_python(
        """
        import pytest, torch, torch_npu
        from torch_npu.contrib import transfer_to_npu
        assert not torch.npu.is_available() and torch.npu.device_count() == 0
        assert torch.accelerator.current_accelerator() is None and not torch.cuda.is_available()
        torch.npu.empty_cache()
        assert torch.npu.max_memory_allocated() == 0
        assert not torch.npu.amp.GradScaler().is_enabled()
        with pytest.raises(RuntimeError, match="FOOTHILL_DEVICES is 0"):
            torch.npu.current_stream()
        """,
        FOOTHILL_DEVICES="0",
    )


def test_a_bad_setting_says_what_is_valid():
    run_python(
        """
        import pytest, torch
        with pytest.raises(RuntimeError, match="FOOTHILL_MEMORY .* such as 512M"):
            import torch_npu
        """,
        FOOTHILL_MEMORY="plenty",
    )


def test_typed_tensors():
    made = torch.npu.HalfTensor([[1, 2]])
    assert (made.dtype, made.device.type, made.tolist()) == (torch.half, "npu", [[1, 2]])
    assert torch.npu.LongTensor(2, 3, device=1).shape == (2, 3)
    assert isinstance(made, torch.npu.HalfTensor)
    assert not isinstance(made, torch.npu.FloatTensor)
    assert not isinstance(made.cpu(), torch.npu.HalfTensor)
    assert torch.ones(2).type(torch.npu.IntTensor).type() == "torch.npu.IntTensor"


def test_what_is_missing_says_so():
    for missing in (torch.npu.NPUGraph, torch.npu.graph, torch.npu.memory.NPUPluggableAllocator):
        with pytest.raises(NotImplementedError, match="Foothill has no"):
            missing()
    assert not torch.npu.is_current_stream_capturing()


def test_versions_parse():
    assert Version(torch_npu.__version__).release == Version(torch.__version__).release
    assert Version(get_cann_version()) == Version(torch.version.cann) >= Version("9.1")


def test_submodules_import_under_both_names():
    from torch.npu.streams import Stream

    assert Stream is torch_npu.npu.Stream
