"""The shim's list of functions, each kind of parameter, and bad arguments."""

import ctypes
import re
from ctypes import byref, c_char_p, c_double, c_int32, c_int64, c_void_p
from pathlib import Path

import pytest
import torch
from torchgen.aoti.fallback_ops import inductor_fallback_ops

from device_support import assert_identical, ramp, run_python
from torch_npu.utils.cpp_extension import PYTORCH_NPU_INSTALL_PATH

GENERATED = "csrc/inductor/aoti_torch/generated"
NPU = 20
library = ctypes.CDLL(f"{PYTORCH_NPU_INSTALL_PATH}/lib/libtorch_npu.so")
library.torch_exception_get_what_without_backtrace.restype = c_char_p
capsules = ctypes.pythonapi
capsules.PyCapsule_GetPointer.restype = c_void_p
capsules.PyCapsule_New.restype = ctypes.py_object


def declarations(header, device):
    return dict(re.findall(rf"aoti_torch_{device}_(\w+)\((.*)\);", Path(header).read_text()))


OURS = declarations(f"{PYTORCH_NPU_INSTALL_PATH}/include/torch_npu/{GENERATED}/c_shim_npu.h", "npu")


def handle(tensor):
    (capsule,) = torch._C._aoti.unsafe_alloc_void_ptrs_from_tensors([tensor])
    return c_void_p(capsules.PyCapsule_GetPointer(ctypes.py_object(capsule), None))


def array(kind, *items):
    return (kind * len(items))(*items)


def sizes(*items):
    return array(c_int64, *items), c_int64(len(items))


def status_of(function, *arguments):
    handles = [handle(a) if isinstance(a, torch.Tensor) else a for a in arguments]
    return getattr(library, f"aoti_torch_npu_{function}")(*handles)


def last_error():
    return library.torch_exception_get_what_without_backtrace().decode()


def call(function, *arguments, results=1):
    outputs = [c_void_p() for _ in range(results)]
    assert status_of(function, *arguments, *map(byref, outputs)) == 0, last_error()
    owned = [capsules.PyCapsule_New(output, None, None) for output in outputs]
    return torch._C._aoti.alloc_tensors_by_stealing_from_void_ptrs(owned)


def test_it_has_every_function_of_the_cpus_shim_with_the_same_parameters():
    of_cpu = declarations(f"{torch.__path__[0]}/include/torch/{GENERATED}/c_shim_cpu.h", "cpu")
    assert len(of_cpu) > 100
    assert {name: OURS.get(name) for name in of_cpu} == of_cpu


def test_it_has_the_operators_that_only_the_device_has_kernels_for():
    for key in inductor_fallback_ops:
        name = key.removeprefix("aten.").removesuffix(".default")
        if torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", "PrivateUse1"):
            assert name.replace(".", "_") in OURS


def test_no_function_crashes_when_every_parameter_is_zero():
    code = """
        import ctypes, sys, torch
        library = ctypes.CDLL(sys.argv[1])
        for name in sys.argv[2:]:
            assert getattr(library, f"aoti_torch_npu_{name}")(*[None] * 40) != 0, name
    """
    run_python(code, library._name, *OURS)


def test_tensors_scalars_and_out_arguments():
    a, b = ramp(3, 4), ramp(4, 3)
    (total,) = call("add_Tensor", a.npu(), b.npu().t(), c_double(2))
    assert_identical(total, a + 2 * b.t())
    out = torch.empty(3, 3, device="npu")
    call("mm_out", out, a.npu(), b.npu(), results=0)
    assert_identical(out, a @ b)


def test_optional_values_strings_and_several_results():
    x = ramp(4, 5).flip(1)
    values, order = call(
        "sort_stable", x.npu(), byref(c_int32(1)), c_int64(1), c_int32(0), results=2
    )
    assert_identical(values, x.sort().values)
    assert_identical(order, x.sort().indices)
    (sums,) = call("cumsum", x.npu(), c_int64(0), byref(c_int32(library.aoti_torch_dtype_int32())))
    assert_identical(sums, x.cumsum(0, dtype=torch.int32))
    edges = ramp(9)
    (places,) = call(
        "searchsorted_Tensor", edges.npu(), x.npu(), 0, 0, byref(c_char_p(b"right")), None
    )
    assert_identical(places, torch.searchsorted(edges, x, side="right"))


def test_lists_of_optional_tensors():
    x, columns = ramp(4, 5), torch.tensor([3, 0])
    column_handle = handle(columns.npu())
    indices = array(c_void_p, None, ctypes.addressof(column_handle))
    assert_identical(*call("index_Tensor", x.npu(), indices, c_int64(2)), x[:, columns])


@pytest.mark.parametrize("bias_sizes", [None, [3]])
def test_optional_lists_lists_of_flags_and_unwanted_results(bias_sizes):
    image, weight, gradient = ramp(1, 2, 5, 5), ramp(3, 2, 3, 3), ramp(1, 3, 3, 3)
    geometry = [1, 1], [0, 0], [1, 1], False, [0, 0], 1
    _, expected, _ = torch.ops.aten.convolution_backward(
        gradient, image, weight, bias_sizes, *geometry, [False, True, False]
    )
    bias = array(c_int64, 3)
    result = c_void_p()
    status = status_of(
        "convolution_backward",
        *(gradient.npu(), image.npu(), weight.npu()),
        *(byref(ctypes.pointer(bias)) if bias_sizes else None, c_int64(1)),
        *(*sizes(1, 1), *sizes(0, 0), *sizes(1, 1), 0, *sizes(0, 0), c_int64(1)),
        *(array(c_int32, 0, 1, 0), c_int64(3), None, byref(result), None),
    )
    assert status == 0, last_error()
    owned = capsules.PyCapsule_New(result, None, None)
    assert_identical(*torch._C._aoti.alloc_tensors_by_stealing_from_void_ptrs([owned]), expected)


def test_autograd_and_autocast_stay_out():
    a = ramp(3, 3).npu().requires_grad_()
    with torch.autocast("npu", torch.float16):
        (result,) = call("addbmm", a, a[None], a[None], c_double(1), c_double(1))
    assert (result.dtype, result.requires_grad) == (torch.float32, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": None}, "size is null"),
        ({"size": array(c_int64, -2)}, "negative dimension"),
        ({"size": array(c_int64, 2**62)}, "overflow"),
        ({"length": c_int64(-1)}, "size cannot have the length -1"),
        ({"generator": byref(c_void_p())}, "generator is null"),
        ({"dtype": byref(c_int32(262))}, "dtype cannot be 262"),
        ({"dtype": byref(c_int32(-1))}, "dtype cannot be -1"),
        ({"dtype": byref(c_int32(library.aoti_torch_dtype_int32()))}, "not implemented for 'Int'"),
        ({"layout": byref(c_int32(99))}, "layout cannot be 99"),
        ({"device": byref(c_int32(99))}, "device cannot be 99"),
        ({"index": 2}, "2"),
        ({"index": -2}, "index -2"),
        ({"index": 256}, "index 256"),
        ({"pin_memory": byref(c_int32(1))}, "pinned"),
        ({"result": None}, "ret0 is null"),
    ],
)
def test_a_bad_argument_is_a_status_with_a_message(change, message):
    result = c_void_p()
    arguments = {
        "size": array(c_int64, 2),
        "length": c_int64(1),
        "generator": None,
        "dtype": None,
        "layout": None,
        "device": byref(c_int32(NPU)),
        "index": 0,
        "pin_memory": None,
        "result": byref(result),
    }
    assert status_of("rand_generator", *(arguments | change).values()) != 0
    assert message in last_error()
    assert not result


def test_no_dtype_or_layout_crashes():
    code = """
        import sys, torch
        from ctypes import CDLL, byref, c_int32, c_int64, c_void_p
        library, npu, size = CDLL(sys.argv[1]), byref(c_int32(20)), c_int64(5)
        made = 0
        strided, float32 = 0, 6
        kinds = [(d, strided) for d in range(50)] + [(float32, layout) for layout in range(9)]
        for dtype, layout in kinds:
            options = byref(c_int32(dtype)), byref(c_int32(layout)), npu, 0, None, byref(c_void_p())
            made += library.aoti_torch_npu_randn(byref(size), c_int64(1), *options) == 0
            made += library.aoti_torch_npu_randint(size, byref(size), c_int64(1), *options) == 0
            made += library.aoti_torch_npu_randperm(size, *options) == 0
            made += library.aoti_torch_npu_hann_window(size, *options) == 0
        assert 20 < made < 100, made
    """
    run_python(code, library._name)
