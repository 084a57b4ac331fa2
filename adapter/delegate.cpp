#include "delegate.hpp"

#include "allocator.hpp"
#include "generator.hpp"
#include "host_call.hpp"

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
        value = std::move(converted);
    }
}

bool holds(const c10::TypePtr &type, c10::TypeKind kind)
{
    return type->kind() == kind ||
           std::ranges::any_of(type->containedTypes(),
                               [&](const c10::TypePtr &inner) { return holds(inner, kind); });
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
        name == "target_lengths")
        return Role::ReadAnywhere;
    return Role::Read;
}

Delegate::Delegate(const c10::OperatorHandle &op)
    : name_(lasting_name(op)), argument_count_(op.schema().arguments().size()),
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
    }
    std::ranges::stable_sort(arguments_, {}, &Argument::role);
}

// The aliases hide the devices from the CPU's kernel, so it cannot refuse a mixture itself.
c10::Device Delegate::common_device(c10::ArrayRef<c10::IValue> values) const
{
    std::optional<c10::Device> common;
    const auto require = [&](c10::Device device) {
        TORCH_CHECK(device == common.value_or(device),
                    "Expected all tensors to be on the same device, but found at least two "
                    "devices, ",
                    *common, " and ", device, "! (when checking the arguments of ", name_, ")");
        common = device;
    };
    for (const auto [index, role] : arguments_) {
        if (role == Role::Device && values[index].isDevice())
            require({kNpu, index_of(values[index].toDevice())});
        for_each_tensor(values[index], [&, role = role](const at::Tensor &tensor) {
            const bool may_stay =
                role == Role::ReadAnywhere || (role == Role::Read && tensor.dim() == 0);
            if (!tensor.is_cpu() || !may_stay)
                require(tensor.device());
        });
    }
    TORCH_CHECK(common && common->type() == kNpu, name_,
                " got indices on the npu for a tensor that is not: indices should be either on cpu "
                "or on the same device as the indexed tensor");
    return *common;
}

void Delegate::operator()(const c10::OperatorHandle &op, c10::DispatchKeySet keys,
                          torch::jit::Stack *stack) const
{
    const size_t first = stack->size() - argument_count_;
    c10::IValue *values = stack->data() + first;
    const c10::Device device = common_device(torch::jit::last(*stack, argument_count_));
    const bool updates_statistics = training_index_
                                        ? values[*training_index_].toBool()
                                        : op.operator_name().name.ends_with("_update_stats");

    HostCall host(name_, device.index());
    bool synchronizes = synchronizes_;
    call(fh_stream_take_turn, fh_current_stream(device.index()));
    for (const auto [index, role] : arguments_) {
        c10::IValue &value = values[index];
        if (role == Role::Device) {
            value = c10::Device(at::kCPU);
        } else if (role == Role::Generator) {
            value = host_generator_for(value.toOptional<at::Generator>(), device);
        } else {
            const bool written =
                role == Role::Written || (role == Role::RunningStatistic && updates_statistics);
            const bool is_index = role == Role::ReadAnywhere;
            replace_tensors(value, [&](at::Tensor tensor) {
                if (!tensor.defined() || tensor.is_cpu())
                    return tensor;
                check_card_operand(tensor);
                if (is_elementwise_ && is_blocked(tensor))
                    warn_card(FH_LIMIT_BLOCKED_OPERAND);
                synchronizes |= is_index && tensor.scalar_type() == at::kBool;
                return host.lend(std::move(tensor), written ? Use::Write : Use::Read);
            });
        }
    }

    {
        const AllocateOnDevice results_and_temporaries(device.index());
        const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::DispatchKey::AutocastCPU);
        op.redispatchBoxed(c10::DispatchKeySet(cpu_key_for(keys)), stack);
    }

    host.finish();
    for (size_t i = first; i < stack->size(); i++)
        replace_tensors((*stack)[i],
                        [&](at::Tensor result) { return host.take(std::move(result)); });
    if (synchronizes)
        call(fh_stream_synchronize, fh_current_stream(device.index()));
}

} // namespace foothill
