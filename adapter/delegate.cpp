#include "delegate.hpp"

#include "generator.hpp"
#include "host_call.hpp"

#include <ATen/NestedTensorImpl.h>

#include <algorithm>

namespace foothill {
namespace {

template <class Visit> void for_each_tensor(const c10::IValue &value, const Visit &visit)
{
    if (value.isTensor()) {
        if (value.toTensor().defined())
            visit(value.toTensor());
    } else if (value.isList()) {
        for (const c10::IValue &element : value.toListRef())
            for_each_tensor(element, visit);
    }
}

template <class Convert> void replace_tensors(c10::IValue &value, const Convert &convert)
{
    if (value.isTensor()) {
        at::Tensor &tensor = value.toTensor();
        tensor = convert(std::move(tensor));
    } else if (value.isList()) {
        // The caller may still hold the list.
        c10::impl::GenericList converted(value.toList().elementType());
        converted.reserve(value.toListRef().size());
        for (c10::IValue element : value.toListRef()) {
            replace_tensors(element, convert);
            converted.push_back(std::move(element));
        }
        value = converted;
    }
}

// A nested tensor is a flat buffer, and sizes that stay on the CPU whatever its device.
at::Tensor buffer_of(const at::Tensor &nested)
{
    return at::native::get_nested_tensor_impl(nested)->get_unsafe_storage_as_tensor();
}

at::Tensor nested_over(const at::Tensor &buffer, const at::Tensor &like)
{
    const at::native::NestedTensorImpl *parts = at::native::get_nested_tensor_impl(like);
    return at::detail::make_tensor<at::native::NestedTensorImpl>(buffer, parts->get_nested_sizes(),
                                                                 parts->get_nested_strides(),
                                                                 parts->get_storage_offsets());
}

at::Tensor lend(HostCall &host, at::Tensor tensor, Use use, bool uses_all)
{
    if (!tensor.defined() || tensor.is_cpu())
        return tensor;
    if (tensor.is_nested())
        return nested_over(lend(host, buffer_of(tensor), use, uses_all), tensor);
    return host.lend(c10::MaybeOwned<at::Tensor>::owned(std::move(tensor)), use, uses_all);
}

at::Tensor take(HostCall &host, at::Tensor result)
{
    if (result.defined() && result.is_nested())
        return nested_over(host.take(buffer_of(result)), result);
    return host.take(std::move(result));
}

bool holds(const c10::TypePtr &type, c10::TypeKind kind)
{
    return type->kind() == kind ||
           std::ranges::any_of(type->containedTypes(),
                               [&](const c10::TypePtr &inner) { return holds(inner, kind); });
}

// Most operators take a 0-dim CPU tensor as a number. In these it would be an index or a part.
bool takes_cpu_scalars(std::string_view name)
{
    static constexpr std::string_view strict[] = {
        "aten::embedding",        "aten::gather", "aten::index_select",
        "aten::nll_loss_forward", "aten::stack",
    };
    return std::ranges::count(strict, name) == 0;
}

// The sanitizer keeps the name, and an operator's schema can be unloaded.
const char *lasting_name(const c10::OperatorHandle &op)
{
    return c10::Symbol::fromQualString(op.operator_name().name).toQualString();
}

} // namespace

std::optional<Delegate::Role> Delegate::role_of(const c10::Argument &argument)
{
    const c10::TypePtr &type = argument.type();
    const std::string &name = argument.name();
    if (holds(type, c10::TypeKind::DeviceObjType))
        return Role::Device;
    if (holds(type, c10::TypeKind::GeneratorType))
        return Role::Generator;
    if (!holds(type, c10::TypeKind::TensorType))
        return {};
    if (argument.alias_info() && argument.alias_info()->isWrite())
        return Role::Written;
    if (name == "running_mean" || name == "running_var")
        return Role::RunningStatistic;
    if (*type == *c10::ListType::ofOptionalTensors() || name == "input_lengths" ||
        name == "target_lengths" || name == "cpu_nested_shape_example")
        return Role::ReadAnywhere;
    return Role::Read;
}

Delegate::Delegate(const c10::OperatorHandle &op)
    : name_(lasting_name(op)), argument_count_(op.schema().arguments().size()),
      indexing_(fh_sanitizer_enabled() ? indexing_of(op.schema()) : Indexing::None),
      takes_cpu_scalars_(takes_cpu_scalars(op.operator_name().name)),
      is_elementwise_(op.hasTag(at::Tag::pointwise)),
      // The host has to learn a size or a value. Indexing with integers is tagged, but need not.
      synchronizes_(
          (op.hasTag(at::Tag::dynamic_output_shape) && op.operator_name().name != "aten::index") ||
          op.hasTag(at::Tag::data_dependent_output))
{
    for (size_t index = 0; index < argument_count_; index++) {
        const c10::Argument &argument = op.schema().arguments()[index];
        if (const std::optional<Role> role = role_of(argument))
            arguments_.push_back({index, *role});
        if (argument.name() == "training")
            training_index_ = index;
        if (argument.name() == "output_size")
            output_size_index_ = index;
    }
    std::ranges::stable_sort(arguments_, {}, &Argument::role);
}

void Delegate::check_devices(HostCall &host, const c10::IValue *values) const
{
    for (const auto [index, role] : arguments_) {
        if (role == Role::Device && values[index].isDevice())
            host.require({kNpu, index_of(values[index].toDevice())});
        for_each_tensor(values[index], [&, role = role](const at::Tensor &tensor) {
            if (!takes_cpu_scalars_)
                host.require(tensor.device());
            else if (role != Role::ReadAnywhere || !tensor.is_cpu())
                host.require(tensor, role == Role::Written ? Use::Write : Use::Read);
        });
    }
}

// Returns whether an index is a mask, whose true elements a card has to count on the host.
bool Delegate::lend_arguments(HostCall &host, c10::IValue *values, bool is_training) const
{
    const bool is_indexed = indexing_ != Indexing::None &&
                            values[0].toTensor().is_privateuseone() &&
                            !values[0].toTensor().is_nested();
    const at::Tensor indexed = is_indexed ? values[0].toTensor() : at::Tensor();
    Use indexed_use = Use::Read;
    bool has_mask = false;
    for (const auto [index, role] : arguments_) {
        c10::IValue &value = values[index];
        if (role == Role::Device) {
            value = c10::Device(at::kCPU);
        } else if (role == Role::Generator) {
            value = host_generator_for(value.toOptional<at::Generator>(), host.device());
        } else {
            const bool written =
                role == Role::Written || (role == Role::RunningStatistic && is_training);
            const Use use = written ? Use::Write : Use::Read;
            const bool is_index = role == Role::ReadAnywhere, uses_all = !is_indexed || index > 0;
            indexed_use = uses_all ? indexed_use : use;
            replace_tensors(value, [&](at::Tensor tensor) {
                has_mask |= is_index && tensor.defined() && is_mask(tensor);
                return lend(host, std::move(tensor), use, uses_all);
            });
        }
    }
    if (is_indexed)
        declare_indexed_access(name_, indexing_, indexed, indexed_use, values);
    return has_mask;
}

void Delegate::operator()(const c10::OperatorHandle &op, c10::DispatchKeySet keys,
                          torch::jit::Stack *stack) const
{
    const size_t first = stack->size() - argument_count_;
    c10::IValue *values = stack->data() + first;
    HostCall host(name_, is_elementwise_);
    check_devices(host, values);
    const c10::Device device = host.device();
    const bool is_training = training_index_ ? values[*training_index_].toBool()
                                             : op.operator_name().name.ends_with("_update_stats");
    const bool knows_size = output_size_index_ && !values[*output_size_index_].isNone();
    const bool synchronizes =
        lend_arguments(host, values, is_training) || (synchronizes_ && !knows_size);

    host.run([&] { op.redispatchBoxed(c10::DispatchKeySet(cpu_key_for(keys)), stack); });
    for (size_t i = first; i < stack->size(); i++)
        replace_tensors((*stack)[i],
                        [&](at::Tensor result) { return take(host, std::move(result)); });
    if (synchronizes)
        call(fh_stream_synchronize, fh_current_stream(device.index()));
}

} // namespace foothill
