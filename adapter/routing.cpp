// Decides which operators go to the CPU's kernels whole.
#include "delegate.hpp"
#include "kernels.hpp"
#include "storage.hpp"

#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice_native.h>

#include <algorithm>
#include <string_view>

// Attention asks this which kernel to use. Without it the answer is the quadratic one.
namespace at::native {
REGISTER_PRIVATEUSE1_DISPATCH(_fused_sdp_choice_stub, &_fused_sdp_choice_cpp)
}

namespace foothill {
namespace {

using c10::DispatchKey;

// Composites that are views, copies, or about storages and devices, so must see the real tensors.
bool needs_device_tensors(std::string_view name)
{
    static constexpr std::string_view fragments[] = {
        "_foreach_", "_overrideable", "_test_", "copy", "nested", "sparse", "unsafe_split",
    };
    static constexpr std::string_view names[] = {
        "aten::_lazy_clone",
        "aten::_new_zeros_with_same_feature_meta",
        "aten::_pack_padded_sequence",
        "aten::_pin_memory",
        "aten::as_strided_scatter",
        "aten::convolution", // The tracer records the _convolution that this one calls.
        "aten::lift",
        "aten::repeat",
    };
    return std::ranges::any_of(fragments,
                               [&](auto part) { return name.find(part) != name.npos; }) ||
           std::ranges::count(names, name) > 0;
}

bool only_makes_tensors(const c10::FunctionSchema &schema)
{
    return !schema.is_mutable() && !schema.returns().empty() &&
           std::ranges::all_of(schema.returns(), [](const c10::Argument &result) {
               return !result.alias_info() && result.type()->kind() == c10::TypeKind::TensorType;
           });
}

// A composite starts its result with clone or empty_like, and must not inherit a blocked format.
void run_in_base_formats(const c10::OperatorHandle &op, torch::jit::Stack *stack)
{
    const BaseFormatsOnly scope;
    // The CPU's entry is the same composite. Its inner operators dispatch on their own arguments.
    op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
}

enum class Route { Default, Delegate, BaseFormats };

Route route_of(const c10::OperatorHandle &op)
{
    if (op.hasKernelForDispatchKey(DispatchKey::PrivateUse1))
        return Route::Default;
    if (op.hasKernelForDispatchKey(DispatchKey::CPU))
        return Route::Delegate;

    // One set of aliases for a whole composite is cheaper than one for each step, and some
    // composites, convolution among them, choose their algorithm by device.
    const c10::FunctionSchema &schema = op.schema();
    if (!op.hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutograd) ||
        !only_makes_tensors(schema) || needs_device_tensors(schema.name()))
        return Route::Default;
    if (schema.argumentIndexWithName("device"))
        return schema.name().ends_with("_like") ? Route::BaseFormats : Route::Default;
    if (op.hasTag(at::Tag::nondeterministic_seeded) || op.hasTag(at::Tag::generated))
        return Route::BaseFormats;
    return Route::Delegate;
}

// For operators outside ATen, such as torchvision's or a user's.
void delegate_unlisted(const c10::OperatorHandle &op, c10::DispatchKeySet keys,
                       torch::jit::Stack *stack)
{
    TORCH_CHECK_NOT_IMPLEMENTED(op.hasKernelForDispatchKey(cpu_key_for(keys)), op.operator_name(),
                                " cannot run on the npu: PyTorch has no CPU kernel for it");
    const Delegate delegate(op);
    delegate(op, keys, stack);
}

// nn.TransformerEncoder makes nested tensors of its own accord, in eval mode.
void route_nested(const c10::OperatorHandle &op, c10::DispatchKeySet keys, torch::jit::Stack *stack)
{
    static constexpr std::string_view same_on_any_device[] = {
        "aten::_nested_tensor_size",
        "aten::_nested_tensor_storage_offsets",
        "aten::_nested_tensor_strides",
        "aten::_to_copy",
        "aten::copy_",
        "aten::empty_like",
        "aten::native_dropout",
    };
    if (std::ranges::count(same_on_any_device, op.operator_name().name) > 0)
        op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::NestedTensorCPU), stack);
    else
        delegate_unlisted(op, keys, stack);
}

} // namespace

void route_remaining_operators(torch::Library &aten)
{
    c10::Dispatcher &dispatcher = c10::Dispatcher::singleton();
    for (const c10::OperatorName &name : dispatcher.getAllOpNames()) {
        const std::optional<c10::OperatorHandle> op =
            name.name.starts_with("aten::") ? dispatcher.findSchema(name) : std::nullopt;
        const Route route = op ? route_of(*op) : Route::Default;
        if (!op || route == Route::Default)
            continue;
        aten.impl(c10::toString(name).c_str(),
                  route == Route::Delegate
                      ? torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Delegate>(*op))
                      : torch::CppFunction::makeFromBoxedFunction<run_in_base_formats>());
    }
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, every_namespace)
{
    every_namespace.fallback(torch::CppFunction::makeFromBoxedFunction<delegate_unlisted>());
}

TORCH_LIBRARY_IMPL(_, NestedTensorPrivateUse1, every_namespace)
{
    every_namespace.fallback(torch::CppFunction::makeFromBoxedFunction<route_nested>());
}

} // namespace foothill
