// The format operators of torch.ops.npu.
#include "bridge.hpp"
#include "storage.hpp"

#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

namespace foothill {
namespace {

using DtypeCode = std::optional<int64_t>;

void require_npu(const char *function, const at::Tensor &tensor)
{
    TORCH_CHECK(tensor.is_privateuseone() && is_array(tensor), function,
                " needs a dense tensor on the npu, but got one on ", tensor.device());
}

const fh_coded_dtype *decode(DtypeCode code)
{
    const fh_coded_dtype *dtype = nullptr;
    if (code)
        call(fh_decode_dtype, *code, &dtype);
    return dtype;
}

// What a storage without a layout stands for goes in fallback.
const fh_layout &storage_layout(const at::Tensor &tensor, fh_layout &fallback)
{
    if (const fh_layout *layout = layout_of(tensor.storage()))
        return *layout;
    const auto count = static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
    const c10::IntArrayRef sizes = count == 0 ? tensor.sizes() : c10::IntArrayRef(count);
    const auto rank = static_cast<int32_t>(sizes.size());
    call(fh_layout_init, &fallback, fh_fresh_format(rank), tensor.itemsize(), rank, sizes.data(),
         0);
    return fallback;
}

int64_t get_npu_format(const at::Tensor &self)
{
    require_npu("get_npu_format", self);
    fh_layout fallback;
    return storage_layout(self, fallback).format;
}

int64_t get_storage_size(const at::Tensor &self)
{
    require_npu("get_storage_size", self);
    fh_layout fallback;
    const fh_layout &layout = storage_layout(self, fallback);
    return layout.storage_bytes / layout.item_size;
}

void plan_cast(fh_format_plan &plan, const at::Tensor &self, int64_t format, DtypeCode customize,
               DtypeCode input, bool in_place)
{
    require_npu("npu_format_cast", self);
    const fh_view tensor = view_of(self, Use::Read);
    fh_layout fallback;
    const fh_cast_request request{&tensor,       &storage_layout(self, fallback),
                                  format,        decode(customize),
                                  decode(input), self.is_contiguous(),
                                  in_place};
    call(fh_plan_format_cast, &plan, &request);
    warn_card(plan.warning);
}

at::Tensor cast(const at::Tensor &self, int64_t format, DtypeCode customize, DtypeCode input)
{
    fh_format_plan plan;
    plan_cast(plan, self, format, customize, input, /*in_place=*/false);
    return plan.action == FH_PLAN_KEEP ? self : packed(plan.layout, self);
}

const c10::TypedOperatorHandle<decltype(cast)> &cast_operator()
{
    static const auto op = c10::Dispatcher::singleton()
                               .findSchemaOrThrow("npu::npu_format_cast", "")
                               .typed<decltype(cast)>();
    return op;
}

// The values do not change, so neither does the gradient.
struct DifferentiableCast : torch::autograd::Function<DifferentiableCast> {
    static at::Tensor forward(torch::autograd::AutogradContext * /*context*/,
                              const at::Tensor & /*self*/, at::Tensor *result)
    {
        return std::move(*result);
    }

    static torch::autograd::variable_list backward(torch::autograd::AutogradContext * /*context*/,
                                                   torch::autograd::variable_list gradients)
    {
        return {std::move(gradients[0]), at::Tensor()};
    }
};

at::Tensor cast_with_gradient(c10::DispatchKeySet keys, const at::Tensor &self, int64_t format,
                              DtypeCode customize, DtypeCode input)
{
    at::Tensor result = [&] {
        const at::AutoDispatchBelowADInplaceOrView below_autograd;
        return cast_operator().redispatch(keys & c10::after_autograd_keyset, self, format,
                                          customize, input);
    }();
    const bool needs_history = self.requires_grad() || self._fw_grad(0).defined();
    return needs_history && !result.is_same(self) ? DifferentiableCast::apply(self, &result)
                                                  : result;
}

at::Tensor cast_shape_only(const at::Tensor &self, int64_t /*format*/, DtypeCode /*customize*/,
                           DtypeCode /*input*/)
{
    return self.new_empty_symint(self.sym_sizes());
}

at::Tensor cast_like(const at::Tensor &self, const at::Tensor &dst, DtypeCode customize,
                     DtypeCode input)
{
    return cast_operator().call(self, get_npu_format(dst), customize, input);
}

at::Tensor &cast_in_place(at::Tensor &self, int64_t format, DtypeCode customize, DtypeCode input)
{
    fh_format_plan plan;
    plan_cast(plan, self, format, customize, input, /*in_place=*/true);
    const fh_block *block = fh_block_find(self.storage().data());
    if (plan.action == FH_PLAN_RELABEL && block) {
        call(fh_block_describe, block, &plan.layout);
    } else if (plan.action != FH_PLAN_KEEP) {
        const at::Tensor result = packed(plan.layout, self);
        c10::TensorImpl *impl = self.unsafeGetTensorImpl();
        impl->set_storage_keep_dtype(result.storage());
        impl->set_sizes_and_strides(result.sizes(), result.strides(), 0);
        impl->_set_conj(false);
        impl->_set_neg(false);
    }
    return self;
}

at::Tensor &cast_from(at::Tensor &self, const at::Tensor &src, DtypeCode /*customize*/,
                      DtypeCode /*input*/)
{
    require_npu("npu_format_cast_", self);
    require_npu("npu_format_cast_", src);
    return self.copy_(src);
}

at::Tensor empty_with_format(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                             std::optional<c10::Layout> layout, std::optional<c10::Device> device,
                             std::optional<bool> pin_memory, int64_t format,
                             std::optional<int64_t> aligned_kb)
{
    TORCH_CHECK(device && device->type() == kNpu, "empty_with_format needs an npu device");
    TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
    TORCH_CHECK(layout.value_or(at::kStrided) == at::kStrided, "The layout must be torch.strided");
    const c10::ScalarType type = c10::dtype_or_default(dtype);
    const fh_view like{nullptr,      dtype_of(type), static_cast<int32_t>(sizes.size()),
                       sizes.data(), nullptr,        0};
    fh_format_plan plan;
    call(fh_plan_allocation, &plan, &like, format);
    warn_card(plan.warning);
    TORCH_CHECK_NOT_IMPLEMENTED(!aligned_kb,
                                "empty_with_format does not implement base_addr_aligned_kb");
    return empty_padded(plan.layout, type, index_of(device));
}

at::Tensor unsafe_empty_with_format(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                                    std::optional<c10::Layout> layout,
                                    std::optional<c10::Device> device,
                                    std::optional<bool> pin_memory, int64_t format,
                                    bool keep_format)
{
    const auto id = static_cast<fh_format>(format);
    if (!keep_format && !fh_internal_formats_allowed() && id == format && fh_format_name(id))
        format = fh_format_base(id);
    return empty_with_format(sizes, dtype, layout, device, pin_memory, format, {});
}

// How many bytes of memory a raw copy can reach from the tensor's first element.
int64_t raw_bytes(const at::Tensor &tensor)
{
    require_npu("copy_memory_", tensor);
    const fh_layout *blocked = blocked_layout_of(tensor.storage());
    TORCH_CHECK(!blocked || tensor.storage_offset() == 0,
                "copy_memory_ needs a storage offset of 0 in a blocked tensor");
    TORCH_CHECK(tensor.is_non_overlapping_and_dense(), "copy_memory_ needs tensors without gaps");
    return blocked ? blocked->storage_bytes : static_cast<int64_t>(tensor.nbytes());
}

at::Tensor &copy_memory_(at::Tensor &self, const at::Tensor &src, bool /*non_blocking*/)
{
    const int64_t bytes = raw_bytes(self);
    const int64_t available = raw_bytes(src);
    TORCH_CHECK(self.dtype() == src.dtype() && self.device() == src.device(),
                "copy_memory_ needs the same dtype and device, but got ", self.dtype(), " on ",
                self.device(), " and ", src.dtype(), " on ", src.device());
    TORCH_CHECK(available >= bytes, "copy_memory_ has ", bytes,
                " bytes to fill, but the source holds ", available);
    if (bytes > 0)
        call(fh_transfer_raw, view_of(self, Use::Write).data, view_of(src, Use::Read).data, bytes);
    if (!self.is_inference())
        self.unsafeGetTensorImpl()->bump_version();
    return self;
}

c10::ScalarType scalar_type_of(int64_t code)
{
    const fh_coded_dtype *dtype = decode(code);
    TORCH_CHECK_NOT_IMPLEMENTED(dtype->torch_code >= 0 && dtype->bits >= 8,
                                "npu_dtype_cast does not implement ", dtype->name);
    return static_cast<c10::ScalarType>(dtype->torch_code);
}

std::string dtype_name(int64_t code)
{
    return decode(code)->name;
}

at::Tensor dtype_cast(const at::Tensor &self, int64_t dtype, DtypeCode input)
{
    require_npu("npu_dtype_cast", self);
    const c10::ScalarType held = input ? scalar_type_of(*input) : self.scalar_type();
    const at::Tensor values = held == self.scalar_type() ? self : self.view(held);
    return values.to(self.device(), scalar_type_of(dtype));
}

} // namespace

#define FH_DTYPE_ARGUMENTS "*, int? customize_dtype=None, int? input_dtype=None"
#define FH_FACTORY_ARGUMENTS                                                                       \
    "int[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, "            \
    "bool? pin_memory=None, int acl_format=2"

TORCH_LIBRARY_FRAGMENT(npu, npu)
{
    using c10::DispatchKey;
    npu.def("npu_format_cast(Tensor self, int acl_format, " FH_DTYPE_ARGUMENTS ") -> Tensor");
    npu.impl("npu_format_cast", DispatchKey::CompositeExplicitAutograd, TORCH_FN(cast));
    npu.impl("npu_format_cast", DispatchKey::Meta, TORCH_FN(cast_shape_only));
    npu.impl("npu_format_cast", DispatchKey::Autograd, TORCH_FN(cast_with_gradient));
    npu.def("npu_format_cast.Tensor(Tensor self, Tensor dst, " FH_DTYPE_ARGUMENTS ") -> Tensor",
            cast_like);
    npu.def("npu_format_cast_.acl_format(Tensor(a!) self, int acl_format, " FH_DTYPE_ARGUMENTS
            ") -> Tensor(a!)",
            cast_in_place);
    npu.def("npu_format_cast_(Tensor(a!) self, Tensor src, " FH_DTYPE_ARGUMENTS ") -> Tensor(a!)",
            cast_from);
    npu.def("get_npu_format(Tensor self) -> int", get_npu_format);
    npu.def("get_storage_size(Tensor self) -> int", get_storage_size);
    npu.def("empty_with_format(" FH_FACTORY_ARGUMENTS ", int? base_addr_aligned_kb=None) -> Tensor",
            empty_with_format);
    npu.def("unsafe_empty_with_format(" FH_FACTORY_ARGUMENTS ", bool keep_format=False) -> Tensor",
            unsafe_empty_with_format);
    npu.def("copy_memory_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)",
            copy_memory_);
    npu.def("_dtype_name(int code) -> str", dtype_name);
    npu.def("npu_dtype_cast(Tensor self, int dtype, int? input_dtype=None) -> Tensor", dtype_cast);
}

} // namespace foothill
