// Every copy that involves the device, handed to libfoothill.
#include "bridge.hpp"
#include "kernels.hpp"
#include "storage.hpp"

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ScalarOps.h>
#include <ATen/ops/_local_scalar_dense_native.h>
#include <ATen/ops/_to_copy_native.h>
#include <ATen/ops/clone_native.h>
#include <ATen/ops/flatten_dense_tensors_native.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <c10/util/safe_numerics.h>

#include <algorithm>

namespace foothill {
namespace {

bool is_host_or_npu_array(const at::Tensor &tensor)
{
    return (tensor.is_privateuseone() || tensor.is_cpu()) && is_array(tensor) &&
           !tensor._is_zerotensor();
}

bool has_cast(c10::ScalarType to, c10::ScalarType from)
{
    return to == from || (dtype_of(to) < FH_DTYPE_COUNT && dtype_of(from) < FH_DTYPE_COUNT);
}

bool fits_engine(const at::Tensor &dst, const at::Tensor &src)
{
    return is_host_or_npu_array(dst) && is_host_or_npu_array(src) &&
           has_cast(dst.scalar_type(), src.scalar_type());
}

// What PyTorch refuses or warns of in a copy, beyond what libfoothill checks.
void check_pair(const at::Tensor &dst, const at::Tensor &src)
{
    TORCH_CHECK(src.dim() <= dst.dim(), "output with shape ", dst.sizes(),
                " doesn't match the broadcast shape ", src.sizes());
    if (dst.is_alias_of(src))
        at::assert_no_partial_overlap(dst, src);
    if (src.is_complex() && !dst.is_complex() && dst.scalar_type() != at::kBool) {
        TORCH_WARN_ONCE("Casting complex values to real discards the imaginary part");
    }
    if (dst.dim() > FH_CARD_MAX_RANK && dst.is_privateuseone() && src.is_privateuseone())
        warn_card(FH_LIMIT_HIGH_RANK);
}

void check_card_blocked_copy(const at::Tensor &dst, const at::Tensor &src)
{
    const char *warning = fh_card_warning(FH_LIMIT_BLOCKED_OPERAND);
    if (warning && dst.is_privateuseone() && (is_blocked(dst) || is_blocked(src)))
        warn_card(warning);
}

// What the profiler calls a copy. A change of format costs a card an operator of its own.
const char *trace_name(const at::Tensor &dst, const at::Tensor &src)
{
    if (src.is_cpu())
        return is_blocked(dst) ? "npu::host_to_device_and_block" : "npu::host_to_device";
    if (dst.is_cpu())
        return is_blocked(src) ? "npu::unblock_and_device_to_host" : "npu::device_to_host";
    if (is_blocked(dst) != is_blocked(src))
        return is_blocked(dst) ? "npu::reblock" : "npu::unblock";
    return "npu::device_to_device";
}

void traced_transfer(const at::Tensor &dst, const at::Tensor &src, bool non_blocking = false)
{
    RECORD_FUNCTION(trace_name(dst, src), {});
    transfer(dst, src, non_blocking);
}

at::Tensor &copy_(at::Tensor &self, const at::Tensor &src, bool non_blocking)
{
    TORCH_CHECK(!self._is_zerotensor(), "ZeroTensors are immutable; clone it first");
    if (self.is_same(src))
        return self;
    if (src._is_zerotensor())
        return self.zero_();
    if (!fits_engine(self, src)) {
        TORCH_CHECK(is_host_or_npu_array(self) && is_host_or_npu_array(src), "Cannot copy a ",
                    src.toString(), " into a ", self.toString());
        // Only PyTorch knows this dtype's values.
        return self.copy_(src.cpu().to(self.scalar_type()));
    }
    check_pair(self, src);
    check_card_blocked_copy(self, src);
    traced_transfer(self, src, non_blocking);
    return self;
}

at::Tensor clone(const at::Tensor &self, std::optional<c10::MemoryFormat> memory_format)
{
    const bool becomes_contiguous =
        memory_format == c10::MemoryFormat::Contiguous ||
        (memory_format.value_or(c10::MemoryFormat::Preserve) == c10::MemoryFormat::Preserve &&
         is_blocked(self) && self.is_contiguous());
    if (!becomes_contiguous || self._is_zerotensor())
        return at::native::clone(self, memory_format);

    check_card_operand(self);
    check_card_blocked_copy(self, self);
    if (fh_layout layout; inherited_layout(layout, self, memory_format))
        return packed(layout, self);
    at::Tensor result = empty_plain(self.sizes(), self.scalar_type(), self.device().index());
    traced_transfer(result, self);
    return result;
}

at::Tensor to_copy(const at::Tensor &self, std::optional<c10::ScalarType> dtype,
                   std::optional<c10::Layout> layout, std::optional<c10::Device> device,
                   std::optional<bool> pin_memory, bool non_blocking,
                   std::optional<c10::MemoryFormat> memory_format)
{
    if (dtype == at::kDouble && !device && self.scalar_type() != at::kDouble)
        warn_card(FH_LIMIT_FLOAT64_CAST);
    return at::native::_to_copy(self, dtype, layout, device, pin_memory, non_blocking,
                                memory_format);
}

at::Scalar item(const at::Tensor &self)
{
    TORCH_CHECK(self.numel() > 0, "_local_scalar_dense: Empty tensor not supported");
    const at::Tensor value = at::detail::empty_cpu({}, self.scalar_type());
    const fh_view to = view_of(value, Use::Write);
    fh_view first = view_of(self, Use::Read);
    first.rank = 0;
    call(fh_transfer, &to, &first, false);
    return at::native::_local_scalar_dense_cpu(value);
}

// A fill is a broadcast copy, but to a card it is an operator: the host does not wait for it.
at::Tensor &fill_with(const char *operator_name, at::Tensor &self, const void *element)
{
    check_card_operand(self);
    begin_access(operator_name, self, Use::Write);
    fh_tensor to = tensor_at(view_of(self, Use::Write));
    // Unlike a copy, a fill may go to an expanded tensor.
    const at::DimVector sizes = unexpanded_sizes(self);
    to.view.shape = sizes.data();
    const fh_tensor from{
        {const_cast<void *>(element), to.view.dtype, 0, nullptr, nullptr, 0}, nullptr, nullptr};
    call(fh_tensor_copy, &to, &from);
    return self;
}

at::Tensor &fill_(at::Tensor &self, const at::Scalar &value)
{
    const at::Tensor element =
        at::detail::scalar_tensor_static(value, self.scalar_type(), at::kCPU);
    return fill_with("aten::fill_", self, element.const_data_ptr());
}

at::Tensor &zero_(at::Tensor &self)
{
    static constexpr c10::complex<double> widest_zero;
    return fill_with("aten::zero_", self, &widest_zero);
}

void foreach_copy_(at::TensorList dsts, at::TensorList srcs, bool non_blocking)
{
    TORCH_CHECK(!dsts.empty(), "Tensor list must have at least one tensor.");
    TORCH_CHECK(dsts.size() == srcs.size(),
                "Tensor lists must have the same number of tensors, got ", dsts.size(), " and ",
                srcs.size());
    const size_t count = dsts.size();
    if (!std::ranges::equal(dsts, srcs, fits_engine)) {
        for (size_t i = 0; i < count; i++)
            dsts[i].copy_(srcs[i], non_blocking);
        return;
    }

    const auto views = std::make_unique_for_overwrite<fh_view[]>(2 * count);
    bool any_blocked = false;
    for (size_t i = 0; i < count; i++) {
        check_pair(dsts[i], srcs[i]);
        any_blocked = any_blocked || is_blocked(dsts[i]) || is_blocked(srcs[i]);
        views[i] = view_of(dsts[i], Use::Write);
        views[count + i] = view_of(srcs[i], Use::Read);
    }
    if (any_blocked)
        warn_card(FH_LIMIT_BLOCKED_LIST_COPY);
    // PyTorch leaves this to the kernels of list operators.
    for (const at::Tensor &dst : dsts)
        dst.unsafeGetTensorImpl()->bump_version();
    call(fh_transfer_list, &views[0], &views[count], count, non_blocking);
}

// PyTorch's composite makes each part contiguous and then concatenates: two passes. It stays in
// charge where it is more than a copy: gradients, subclasses, type promotion and errors.
at::Tensor flatten(at::TensorList parts)
{
    const bool is_only_a_copy =
        parts.size() > 1 && !c10::impl::dispatch_mode_enabled() &&
        std::ranges::all_of(parts, [&first = parts[0]](const at::Tensor &part) {
            constexpr c10::DispatchKeySet wrappers(
                {c10::DispatchKey::Python, c10::DispatchKey::Functionalize});
            return is_host_or_npu_array(part) && !part.key_set().has_any(wrappers) &&
                   part.device() == first.device() && part.dtype() == first.dtype() &&
                   !(part.requires_grad() && c10::GradMode::is_enabled()) &&
                   !part._fw_grad(0).defined();
        });
    if (!is_only_a_copy)
        return at::native::flatten_dense_tensors(parts);

    const auto views = std::make_unique_for_overwrite<fh_view[]>(parts.size());
    int64_t total = 0;
    for (size_t i = 0; i < parts.size(); i++) {
        views[i] = view_of(parts[i], Use::Read);
        TORCH_CHECK(!c10::add_overflows(total, parts[i].numel(), &total),
                    "The tensors have too many elements to flatten");
    }
    at::Tensor flat = empty_plain({total}, parts[0].scalar_type(), parts[0].device().index());
    const fh_view to = view_of(flat, Use::Write);
    call(fh_transfer_flatten, &to, &views[0], parts.size());
    return flat;
}

} // namespace

void register_copy_kernels(torch::Library &aten)
{
    aten.impl("copy_", TORCH_FN(copy_));
    aten.impl("clone", TORCH_FN(clone));
    aten.impl("_to_copy", TORCH_FN(to_copy));
    aten.impl("_local_scalar_dense", TORCH_FN(item));
    aten.impl("fill_.Scalar", TORCH_FN(fill_));
    aten.impl("zero_", TORCH_FN(zero_));
    aten.impl("_foreach_copy_", TORCH_FN(foreach_copy_));
    aten.impl("flatten_dense_tensors", TORCH_FN(flatten));
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, aten)
{
    aten.impl("flatten_dense_tensors", TORCH_FN(flatten));
}

} // namespace foothill
