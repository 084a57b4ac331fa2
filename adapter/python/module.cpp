// torch_npu._C._adapter: the little that Python needs from the adapter beyond torch.ops.
#include "../bridge.hpp"

#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/utils/pybind.h>

namespace foothill {
namespace {

// PyTorch releases the GIL around operators, and turns the exception back into Python's.
void issue_card_warning(const char *text)
{
    const py::gil_scoped_acquire gil;
    // GradScaler inverts its scale in float64, which is harmless and which users cannot avoid.
    const py::dict caller = py::globals();
    if (caller.attr("get")("__name__").equal(py::str("torch.amp.grad_scaler")))
        return;
    const py::object category = py::module_::import("foothill").attr("CardWarning");
    if (PyErr_WarnEx(category.ptr(), text, 1) < 0)
        throw py::error_already_set();
}

void allow_internal_formats(bool allowed)
{
    if (allowed)
        warn_card(FH_LIMIT_INTERNAL_FORMATS);
    fh_allow_internal_formats(allowed);
}

// Going through torch.ops takes longer than a small cast. Gives None for any but the plain call.
py::object cast_directly(const py::tuple &arguments)
{
    if (arguments.size() != 2)
        return py::none();
    PyObject *self = arguments[0].ptr(), *format = arguments[1].ptr();
    if (!THPVariable_CheckExact(self) || at::impl::torch_function_mode_enabled() ||
        !PyLong_Check(format))
        return py::none();
    using Code = std::optional<int64_t>;
    static const auto op = c10::Dispatcher::singleton()
                               .findSchemaOrThrow("npu::npu_format_cast", "")
                               .typed<at::Tensor(const at::Tensor &, int64_t, Code, Code)>();
    const auto id = py::cast<int64_t>(format);
    at::Tensor result;
    {
        const py::gil_scoped_release released;
        result = op.call(THPVariable_Unpack(self), id, {}, {});
    }
    return py::reinterpret_steal<py::object>(THPVariable_Wrap(std::move(result)));
}

// A tensor on the same memory that does not keep it alive.
at::Tensor weak_ref_tensor(const at::Tensor &tensor)
{
    const c10::Storage &strong = tensor.storage();
    c10::Storage weak({}, strong.nbytes(), c10::DataPtr(strong.mutable_data(), strong.device()));
    at::Tensor result = tensor.new_empty({0});
    return result.set_(std::move(weak), tensor.storage_offset(), tensor.sizes(), tensor.strides());
}

} // namespace
} // namespace foothill

PYBIND11_MODULE(_adapter, module)
{
    using namespace foothill;
    set_card_warning_handler(issue_card_warning);
    module.def("default_generator", [](c10::DeviceIndex device) {
        return at::detail::getPrivateUse1Hooks().getDefaultGenerator(device);
    });
    module.def("internal_formats_allowed", fh_internal_formats_allowed);
    module.def("allow_internal_formats", allow_internal_formats);
    module.def("cast_directly", cast_directly);
    module.def("is_blocked", is_blocked);
    module.def("weak_ref_tensor", weak_ref_tensor);
}
