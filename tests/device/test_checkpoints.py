"""deepcopy, pickle and torch.save keep a storage's format, its C0 and who shares it."""

import copy
import io
import pickle
from pathlib import Path

import pytest
import torch

from device_support import NZ, assert_identical, in_format, physical_bytes, ramp, run_python
from torch_npu import Format, get_npu_format

# Written by the first release. Every later one must open it, so never write it again.
RELEASED = Path(__file__).with_name("checkpoint-0.1.pt")


def saved(value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    file.seek(0)
    return file


SHARING_ROUND_TRIPS = {
    "deepcopy": copy.deepcopy,
    "save": lambda x: torch.load(saved(x)),
    "legacy save": lambda x: torch.load(saved(x, _use_new_zipfile_serialization=False)),
}
ROUND_TRIPS = SHARING_ROUND_TRIPS | {"pickle": lambda x: pickle.loads(pickle.dumps(x))}

TENSORS = {
    "nz": lambda: in_format(ramp(15, 17, dtype=torch.half)),
    "c0 8": lambda: in_format(ramp(15, 17, dtype=torch.int32), customize_dtype=3),
    "npu:1": lambda: in_format(ramp(15, 17, dtype=torch.bfloat16), device="npu:1"),
    "no padding": lambda: in_format(ramp(32, 64, dtype=torch.uint8)),
    "view": lambda: in_format(ramp(2, 15, 17)).mT[1, 3:],
    "other dtype": lambda: in_format(ramp(15, 17)).view(torch.int16),
    "fractal z": lambda: in_format(ramp(5, 18, 3, 3), Format.FRACTAL_Z),
    "label": lambda: in_format(ramp(2, 3, 4, 5), Format.NHWC),
    "parameter": lambda: torch.nn.Parameter(in_format(ramp(15, 17))),
}


@pytest.mark.parametrize("round_trip", ROUND_TRIPS.values(), ids=ROUND_TRIPS)
@pytest.mark.parametrize("make", TENSORS.values(), ids=TENSORS)
def test_round_trip_keeps_format_and_bytes(make, round_trip):
    original = make()
    restored = round_trip(original)
    assert (type(restored), restored.device) == (type(original), original.device)
    assert restored.data_ptr() != original.data_ptr()
    assert get_npu_format(restored) is get_npu_format(original)
    assert physical_bytes(restored) == physical_bytes(original)
    assert_identical(restored.detach(), original.detach())


@pytest.mark.parametrize("round_trip", SHARING_ROUND_TRIPS.values(), ids=SHARING_ROUND_TRIPS)
def test_round_trip_keeps_sharing(round_trip):
    blocked = in_format(ramp(15, 17))
    column, whole = round_trip([blocked[:, 16], blocked])
    column.zero_()
    assert_identical(whole, torch.cat([ramp(15, 17)[:, :16], torch.zeros(15, 1)], 1))
    assert_identical(blocked, ramp(15, 17))


def test_each_blocked_parameter_is_copied_with_its_own_values():
    weights = [torch.nn.Parameter(in_format(ramp(15, 17) + i)) for i in range(8)]
    for copied, weight in zip(copy.deepcopy(weights), weights, strict=True):
        assert physical_bytes(copied) == physical_bytes(weight)


def test_float8_is_saved_with_its_format():
    original = in_format(ramp(15, 17, dtype=torch.float8_e4m3fn))
    assert physical_bytes(torch.load(saved(original))) == physical_bytes(original)


def test_metadata_has_upstreams_keys():
    keys = {
        "base_sizes_/15/17/",
        "base_strides_/17/1/",
        "storage_sizes_/15/17/",
        "origin_format_/ND",
        "npu_format_/FRACTAL_NZ",
    }
    assert torch._utils.get_tensor_metadata(TENSORS["nz"]()) == dict.fromkeys(keys, True)
    assert set(torch._utils.get_tensor_metadata(TENSORS["c0 8"]())) == keys | {"c0_/8/"}


def test_record_without_padding_loads_as_a_card_writes_it():
    tensor = ramp(15, 17).npu()
    keys = {"base_sizes_/15/17/": True, "npu_format_/FRACTAL_NZ": True}
    torch._utils.set_tensor_metadata(tensor, keys)
    assert physical_bytes(tensor) == physical_bytes(in_format(ramp(15, 17)))


@pytest.mark.parametrize(
    ("sizes", "message"), [("base_sizes_/99/99/", "describes"), ("base_sizes_/x/", "damaged")]
)
def test_damaged_metadata_is_refused(sizes, message):
    tensor = ramp(15, 17).npu()
    with pytest.raises(RuntimeError, match=message):
        torch._utils.set_tensor_metadata(tensor, {sizes: True, "npu_format_/FRACTAL_NZ": True})
    assert_identical(tensor, ramp(15, 17))


def test_map_location_moves_the_format_too():
    restored = torch.load(saved(TENSORS["nz"]()), map_location="npu:1")
    assert (restored.device.index, get_npu_format(restored)) == (1, NZ)


def test_stock_pytorch_opens_a_checkpoint(tmp_path):
    torch.save({"weight": in_format(ramp(15, 17))}, tmp_path / "nz.pt")
    done = run_python(
        """
        import sys, torch
        print(torch.load(sys.argv[1], map_location="cpu")["weight"].tolist(), hasattr(torch, "npu"))
        """,
        tmp_path / "nz.pt",
        TORCH_DEVICE_BACKEND_AUTOLOAD="0",
    )
    assert done.stdout == f"{ramp(15, 17).tolist()} False\n"


def test_released_checkpoint_opens_whole():
    restored = torch.load(RELEASED)
    assert set(restored) == set(TENSORS)
    for name, make in TENSORS.items():
        assert get_npu_format(restored[name]) is get_npu_format(make())
        assert physical_bytes(restored[name]) == physical_bytes(make())


def test_storage_on_the_host_is_the_unblocked_image():
    storage = in_format(ramp(15, 17, dtype=torch.uint8)).untyped_storage()
    image = ramp(255, dtype=torch.uint8).tolist()
    assert storage.cpu().tolist() == image + [0] * (512 - 255)
    assert storage[20:40].cpu().tolist() == image[20:40]
    assert storage[100] == image[100]


def test_loading_a_state_dict_keeps_the_weights_format():
    layer = torch.nn.Linear(17, 15, bias=False).npu()
    layer.weight.data = in_format(torch.zeros(15, 17))
    layer.load_state_dict({"weight": ramp(15, 17)})
    assert physical_bytes(layer.weight) == physical_bytes(in_format(ramp(15, 17)))
