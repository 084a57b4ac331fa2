"""What a card would refuse or degrade is done right, with a CardWarning."""

import warnings

import pytest
import torch

from device_support import assert_identical, in_format, ramp, run_python
from foothill import CardWarning
from torch_npu import Format, npu_format_cast


@pytest.mark.parametrize(
    ("action", "topic"),
    [
        (lambda x: x.double(), "float64"),
        (lambda x: x.contiguous(memory_format=torch.channels_last), "channels_last"),
        (lambda x: x.to(memory_format=torch.channels_last), "channels_last"),
        (lambda x: x.view(*x.shape, 1, 1, 1, 1, 1) + 1, "8 dimensions"),
    ],
)
def test_done_right_with_a_warning(action, topic):
    values = ramp(2, 3, 4, 5)
    with pytest.warns(CardWarning, match=f"^On an Ascend card .*{topic}"):
        result = action(values.npu())
    assert_identical(result, action(values))
    assert result.stride() == action(values).stride()


@pytest.mark.parametrize(
    ("format", "topic"), [(Format.NC1HWC0, "different base"), (Format.FRACTAL_NZ_C0_8, "C0_8")]
)
def test_cast_that_a_card_refuses(format, topic):
    with pytest.warns(CardWarning, match=topic):
        assert_identical(npu_format_cast(in_format(ramp(2, 3, 4, 5)), format), ramp(2, 3, 4, 5))


@pytest.mark.filterwarnings("error")
def test_what_a_card_accepts_is_silent():
    assert ramp(3).double().npu().dtype == ramp(3).to("npu", torch.float64).dtype == torch.float64
    image = ramp(2, 8, 8, 3).npu().permute(0, 3, 1, 2).requires_grad_()
    padded = torch.nn.functional.pad(image.clone(), (1, 1, 1, 1))
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4)).npu()
    torch.nn.functional.adaptive_avg_pool2d(model(padded), 1).sum().backward()
    assert image.half().stride() == torch.zeros_like(image).stride() == image.stride()


def test_warning_as_error_stops_the_operation():
    blocked = in_format(ramp(4, 4))
    with warnings.catch_warnings(), pytest.raises(CardWarning):
        warnings.filterwarnings("error", "On an Ascend card")
        torch._foreach_copy_([blocked], [torch.zeros(4, 4, device="npu")])
    assert_identical(blocked, ramp(4, 4))


CHIP_PROBE = """
    import warnings, torch, torch_npu
    cast = torch_npu.npu_format_cast
    x = torch.ones(2, 2, 2, 2).npu()
    nz = cast(x, 29)
    print("default", torch.npu.config.allow_internal_format)
    warnings.filterwarnings("error", "On an Ascend card")
    for name, action in {
        "bfloat16": lambda: x.bfloat16() + 1,
        "convolution": lambda: cast(x, 3),
        "add": lambda: nz + 1,
        "clone": nz.clone,
        "copy": lambda: x.copy_(nz),
        "download": nz.cpu,
        "matmul": lambda: cast(x[0, 0].clone(), 29) @ x[0, 0],
        "switch": lambda: setattr(torch.npu.config, "allow_internal_format", True),
        "c0": lambda: cast(x.int(), 29, customize_dtype=3),
    }.items():
        try:
            action()
        except (Warning, RuntimeError) as problem:
            print(name, type(problem).__name__)
"""


@pytest.mark.parametrize(
    ("chip", "internal_formats", "warned"),
    [
        ("Ascend310P3", True, ["bfloat16"]),
        ("Ascend950", False, ["convolution", "add", "clone", "copy", "switch"]),
    ],
)
def test_limits_follow_the_chip(chip, internal_formats, warned):
    assert run_python(CHIP_PROBE, FOOTHILL_SOC=chip).stdout.splitlines() == [
        f"default {internal_formats}",
        *(f"{name} CardWarning" for name in warned),
        "c0 RuntimeError",
    ]
