// Reads a shim function's parameters as its operator's schema says, and checks each of them.
// PyTorch's own shim compiles a C++ function for each operator, and trusts its caller.
#include "call.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/inductor/aoti_torch/utils.h>

namespace {

using c10::TypeKind;
using namespace torch::aot_inductor;

template <class T> T load(const void *address)
{
    return *static_cast<const T *>(address);
}

class Reader {
public:
    explicit Reader(const void *const *parameters) : next_(parameters) {}

    const void *next_address() { return *next_++; }

    c10::IValue read_argument(const c10::Argument &argument)
    {
        name_ = argument.name();
        return read(*argument.real_type(), next_address());
    }

private:
    template <class Pointer> Pointer present(const void *address) const
    {
        const auto pointer = load<Pointer>(address);
        TORCH_CHECK(pointer, name_, " is null");
        return pointer;
    }

    template <class Enum> Enum enumerator(const void *address, Enum end) const
    {
        const auto value = load<int32_t>(address);
        TORCH_CHECK(value >= 0 && value < static_cast<int32_t>(end), name_, " cannot be ", value);
        return static_cast<Enum>(value);
    }

    c10::IValue read(const c10::Type &type, const void *address)
    {
        switch (type.kind()) {
        case TypeKind::TensorType:
            return *tensor_handle_to_tensor_pointer(present<AtenTensorHandle>(address));
        case TypeKind::GeneratorType:
            return *generator_handle_to_generator_pointer(present<AtenGeneratorHandle>(address));
        case TypeKind::StringType:
            return present<const char *>(address);
        case TypeKind::BoolType:
            return load<int32_t>(address) != 0;
        case TypeKind::IntType:
        case TypeKind::SymIntType:
            return load<int64_t>(address);
        case TypeKind::FloatType:
        case TypeKind::NumberType:
            return load<double>(address);
        case TypeKind::ScalarTypeType:
            return enumerator(address, c10::ScalarType::Undefined);
        case TypeKind::LayoutType:
            return enumerator(address, c10::Layout::NumOptions);
        case TypeKind::MemoryFormatType:
            return enumerator(address, c10::MemoryFormat::NumOptions);
        case TypeKind::DeviceObjType:
            return read_device(address);
        case TypeKind::ListType:
            return read_list(type.containedType(0), load<const char *>(address));
        case TypeKind::OptionalType:
            return read_optional(*type.containedType(0), load<const void *>(address));
        default:
            TORCH_CHECK_NOT_IMPLEMENTED(false, name_, " has the type ", type.str());
        }
    }

    // Devices and lists take a second parameter, for the index or the length.

    c10::IValue read_device(const void *address)
    {
        const auto type = enumerator(address, c10::DeviceType::COMPILE_TIME_MAX_DEVICE_TYPES);
        const auto index = load<int32_t>(next_address());
        TORCH_CHECK(index >= -1 && index <= std::numeric_limits<c10::DeviceIndex>::max(), name_,
                    " cannot have the index ", index);
        TORCH_CHECK(type != c10::kCPU || index <= 0, "the CPU cannot have the index ", index);
        return c10::Device(type, static_cast<c10::DeviceIndex>(index));
    }

    c10::IValue read_list(const c10::TypePtr &item, const char *items)
    {
        const auto length = load<int64_t>(next_address());
        TORCH_CHECK(length >= 0, name_, " cannot have the length ", length);
        TORCH_CHECK(items || length == 0, name_, " is null");
        const size_t size = item->kind() == TypeKind::BoolType ? sizeof(int32_t) : sizeof(int64_t);
        c10::impl::GenericList list(item->kind() == TypeKind::SymIntType ? c10::IntType::get()
                                                                         : item);
        for (int64_t i = 0; i < length; i++)
            list.push_back(read(*item, items + i * size));
        return list;
    }

    c10::IValue read_optional(const c10::Type &type, const void *value)
    {
        if (value)
            return read(type, value);
        if (type.kind() == TypeKind::DeviceObjType || type.kind() == TypeKind::ListType)
            next_address();
        return {};
    }

    const void *const *next_;
    std::string_view name_;
};

void write_result(void *destination, c10::IValue result)
{
    if (result.isTensor() || result.isNone()) {
        at::Tensor tensor = result.isNone() ? at::Tensor() : std::move(result).toTensor();
        *static_cast<AtenTensorHandle *>(destination) = new_tensor_handle(std::move(tensor));
    } else if (result.isDouble()) {
        *static_cast<double *>(destination) = result.toDouble();
    } else {
        *static_cast<int64_t *>(destination) = result.toInt();
    }
}

void call(const shim_operator &shim, const void *const *parameters)
{
    const c10::OperatorHandle op =
        c10::Dispatcher::singleton().findSchemaOrThrow(shim.name, shim.overload);
    const std::vector<c10::Argument> &arguments = op.schema().arguments();
    torch::jit::Stack stack;
    for (const c10::Argument &argument : arguments)
        stack.push_back(argument.default_value().value_or(c10::IValue()));
    Reader reader(parameters);
    for (const int *position = shim.positions; *position >= 0; position++)
        stack[*position] = reader.read_argument(arguments[*position]);

    c10::SmallVector<void *> results(shim.has_results ? op.schema().returns().size() : 0);
    for (void *&result : results)
        result = load<void *>(reader.next_address());
    TORCH_CHECK(results.size() != 1 || results[0], "ret0 is null");

    // A shim function is a backend's kernel: autograd and autocast have already had their turn.
    const c10::impl::ExcludeDispatchKeyGuard only_the_backend(
        c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
    op.callBoxed(stack);
    for (size_t i = 0; i < results.size(); i++) {
        if (results[i])
            write_result(results[i], std::move(stack[i]));
    }
}

} // namespace

int32_t call_shim_operator(const shim_operator *op, const void *const *parameters)
{
    AOTI_TORCH_CONVERT_EXCEPTION_TO_ERROR_CODE({ call(*op, parameters); });
}
