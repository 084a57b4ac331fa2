#include "storage.hpp"

#include "allocator.hpp"
#include "kernels.hpp"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/empty_like_native.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/resize_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>

namespace foothill {
namespace {

constexpr c10::DispatchKeySet npu_keys(c10::DispatchKey::PrivateUse1);

thread_local int base_format_scopes = 0;

c10::DataPtr allocate_in_layout(const fh_layout &layout, c10::DeviceIndex device)
{
    c10::DataPtr data = allocate_block(device, layout.storage_bytes);
    call(fh_block_describe, fh_block_find(data.get()), &layout);
    return data;
}

at::Tensor tensor_over(c10::DataPtr data, size_t bytes, c10::ScalarType dtype,
                       c10::DispatchKeySet keys)
{
    c10::Allocator *allocator = device_allocator(data.device().index());
    return at::detail::make_tensor<c10::TensorImpl>(
        c10::Storage({}, bytes, std::move(data), allocator, /*resizable=*/true), keys,
        c10::scalarTypeToTypeMeta(dtype));
}

c10::Allocator *allocator_for(std::optional<c10::Device> device, std::optional<bool> pin_memory)
{
    TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
    return device_allocator(index_of(device));
}

at::Tensor as_new(at::Tensor tensor)
{
    label_as_fresh(tensor);
    const at::Context &context = at::globalContext();
    if (context.deterministicAlgorithms() && context.deterministicFillUninitializedMemory())
        at::native::fill_empty_deterministic_(tensor);
    return tensor;
}

at::Tensor empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                 std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> device,
                 std::optional<bool> pin_memory, std::optional<c10::MemoryFormat> memory_format)
{
    check_card_memory_format(memory_format);
    at::Tensor tensor =
        at::detail::empty_generic(sizes, allocator_for(device, pin_memory), npu_keys,
                                  c10::dtype_or_default(dtype), memory_format);
    return as_new(std::move(tensor));
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                         std::optional<c10::ScalarType> dtype,
                         std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> device,
                         std::optional<bool> pin_memory)
{
    at::Tensor tensor = at::detail::empty_strided_generic(
        sizes, strides, allocator_for(device, pin_memory), npu_keys, c10::dtype_or_default(dtype));
    return as_new(std::move(tensor));
}

at::Tensor empty_like(const at::Tensor &self, std::optional<c10::ScalarType> dtype,
                      std::optional<c10::Layout> layout, std::optional<c10::Device> device,
                      std::optional<bool> pin_memory,
                      std::optional<c10::MemoryFormat> memory_format)
{
    fh_layout blocked;
    if (dtype.value_or(self.scalar_type()) == self.scalar_type() &&
        device.value_or(self.device()) == self.device() &&
        layout.value_or(at::kStrided) == at::kStrided && !pin_memory.value_or(false) &&
        inherited_layout(blocked, self, memory_format))
        return empty_padded(blocked, self.scalar_type(), self.device().index());
    return at::native::empty_like(self, dtype, layout, device, pin_memory, memory_format);
}

// A lazy tensor of zeros, which autograd makes: it has sizes but no memory.
at::Tensor efficient_zeros(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                           std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> device,
                           std::optional<bool> /*pin_memory*/)
{
    const c10::ScalarType type = c10::dtype_or_default(dtype);
    at::Tensor tensor =
        tensor_over({nullptr, {kNpu, index_of(device)}},
                    at::detail::computeStorageNbytesContiguous(sizes, c10::elementSize(type)), type,
                    npu_keys.add(c10::DispatchKey::ZeroTensor));
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
    return tensor;
}

// PyTorch's own resize_ and set_ would grow the storage with a memcpy, outside any stream.
void prepare_to_grow(const c10::Storage &storage, size_t needed_bytes)
{
    if (needed_bytes <= storage.nbytes() || !storage.resizable())
        return;
    unblock(storage);
    resize_storage(storage, needed_bytes);
}

size_t bytes_needed(const at::Tensor &self, int64_t offset, c10::IntArrayRef sizes,
                    c10::IntArrayRef strides)
{
    at::detail::check_size_nonnegative(sizes);
    if (offset < 0 || c10::multiply_integers(sizes) == 0)
        return 0;
    return strides.size() == sizes.size()
               ? at::detail::computeStorageNbytes(sizes, strides, self.itemsize(), offset)
               : at::detail::computeStorageNbytesContiguous(sizes, self.itemsize(), offset);
}

const at::Tensor &resize_(const at::Tensor &self, c10::IntArrayRef sizes,
                          std::optional<c10::MemoryFormat> memory_format)
{
    const size_t bytes = bytes_needed(self, self.storage_offset(), sizes, {});
    const bool changes = self.sizes() != sizes;
    if (changes) {
        unblock(self.storage());
        prepare_to_grow(self.storage(), bytes);
    }
    at::native::resize_(self, sizes, memory_format);
    if (changes)
        label_as_fresh(self);
    return self;
}

at::Tensor &set_storage(at::Tensor &self, c10::Storage storage, int64_t offset,
                        c10::IntArrayRef sizes, c10::IntArrayRef strides)
{
    if (storage.device() == self.device())
        prepare_to_grow(storage, bytes_needed(self, offset, sizes, strides));
    at::native::set_storage_cpu_(self, std::move(storage), offset, sizes, strides);
    // A flat view leaves the storage without a layout, so that a copy of a storage can bring one.
    if (self.dim() != 1 && !layout_of(self.storage()) && self.nbytes() == self.storage().nbytes())
        label_as_fresh(self);
    return self;
}

at::Tensor &set_empty(at::Tensor &self)
{
    return self.set_(empty_plain({0}, self.scalar_type(), self.device().index()).storage());
}

// Composites such as matmul reshape their own new result with this, which a card's kernels
// allocate in the final shape.
at::Tensor unsafe_view(const at::Tensor &self, c10::IntArrayRef sizes)
{
    const bool is_only_user = self.storage().unique();
    at::Tensor view = at::native::view(self, sizes);
    if (is_only_user && !is_blocked(view))
        label_as_fresh(view);
    return view;
}

} // namespace

at::Tensor empty_plain(c10::IntArrayRef sizes, c10::ScalarType dtype, c10::DeviceIndex device)
{
    return empty(sizes, dtype, {}, c10::Device(kNpu, device), {}, {});
}

at::Tensor empty_in_layout(const fh_layout &layout, c10::ScalarType dtype, c10::DeviceIndex device)
{
    at::Tensor tensor =
        tensor_over(allocate_in_layout(layout, device), layout.storage_bytes, dtype, npu_keys);
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous({layout.shape, size_t(layout.rank)});
    return tensor;
}

at::Tensor empty_padded(const fh_layout &layout, c10::ScalarType dtype, c10::DeviceIndex device)
{
    at::Tensor tensor = empty_in_layout(layout, dtype, device);
    // The block may be one that the stream's queued work is still using.
    call(fh_stream_take_turn, fh_current_stream(device));
    fh_zero_padding(tensor.storage().mutable_data(), &layout);
    return tensor;
}

at::Tensor packed(const fh_layout &layout, const at::Tensor &src)
{
    const fh_view values = view_of(src, Use::Read);
    at::Tensor tensor = empty_in_layout(layout, src.scalar_type(), src.device().index());
    call(fh_transfer_pack, tensor.storage().mutable_data(), values.dtype, &values);
    return tensor;
}

bool inherited_layout(fh_layout &layout, const at::Tensor &tensor,
                      std::optional<c10::MemoryFormat> memory_format)
{
    if (!is_blocked(tensor) || base_format_scopes > 0 || !tensor.is_contiguous() ||
        (memory_format && memory_format != c10::MemoryFormat::Preserve &&
         memory_format != c10::MemoryFormat::Contiguous))
        return false;
    const fh_view like = view_of(tensor, Use::Read);
    return fh_inherit_layout(&layout, &like, layout_of(tensor.storage()));
}

BaseFormatsOnly::BaseFormatsOnly()
{
    base_format_scopes++;
}

BaseFormatsOnly::~BaseFormatsOnly()
{
    base_format_scopes--;
}

void label_as_fresh(const at::Tensor &tensor)
{
    const c10::Storage &storage = tensor.storage();
    const fh_block *block = fh_block_find(storage.data());
    if (!block || block->data != storage.data())
        return;
    const size_t item_size = tensor.itemsize();
    const auto flat_size = static_cast<int64_t>(storage.nbytes() / item_size);
    const bool keeps_shape = tensor.dim() <= FH_MAX_RANK && tensor.is_non_overlapping_and_dense();
    const c10::IntArrayRef sizes = keeps_shape ? tensor.sizes() : c10::IntArrayRef(flat_size);
    const auto rank = static_cast<int32_t>(sizes.size());
    fh_layout layout;
    call(fh_layout_init, &layout, fh_fresh_format(rank), item_size, rank, sizes.data(), 0);
    call(fh_block_describe, block, &layout);
}

void change_layout(const c10::Storage &storage, const fh_layout &layout)
{
    const fh_dtype dtype = FH_OPAQUE(layout.item_size);
    const fh_view image{
        const_cast<void *>(storage.data()), dtype, layout.rank, layout.shape, nullptr, 0};
    c10::DataPtr data = allocate_in_layout(layout, storage.device().index());
    call(fh_transfer_pack, data.get(), dtype, &image);
    storage.set_data_ptr(std::move(data));
    storage.set_nbytes(layout.storage_bytes);
}

void unblock(const c10::Storage &storage)
{
    if (const fh_layout *blocked = blocked_layout_of(storage)) {
        fh_layout plain;
        call(fh_layout_init, &plain, fh_fresh_format(blocked->rank), blocked->item_size,
             blocked->rank, blocked->shape, 0);
        change_layout(storage, plain);
    }
}

void resize_storage(const c10::Storage &storage, size_t bytes)
{
    TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
    const fh_layout *blocked = blocked_layout_of(storage);
    TORCH_CHECK(!blocked || bytes == 0, "A storage in ", fh_format_name(blocked->format),
                " cannot be resized; resize the tensor, or cast it to ND first");
    c10::DataPtr data = device_allocator(storage.device().index())->allocate(bytes);
    if (const size_t kept = std::min(bytes, storage.nbytes()); kept && storage.data())
        call(fh_transfer_raw, data.get(), storage.data(), kept);
    storage.set_data_ptr(std::move(data));
    storage.set_nbytes(bytes);
}

void register_storage_kernels(torch::Library &aten)
{
    aten.impl("empty.memory_format", TORCH_FN(empty));
    aten.impl("empty_strided", TORCH_FN(empty_strided));
    aten.impl("empty_like", TORCH_FN(empty_like));
    aten.impl("_efficientzerotensor", TORCH_FN(efficient_zeros));
    aten.impl("resize_", TORCH_FN(resize_));
    aten.impl("set_", TORCH_FN(set_empty));
    aten.impl("set_.source_Storage_storage_offset", TORCH_FN(set_storage));
    aten.impl("_unsafe_view", TORCH_FN(unsafe_view));

    // These touch no element, so the CPU's code serves as it is.
    aten.impl(
        "set_.source_Storage",
        TORCH_FN((static_cast<at::Tensor &(*)(at::Tensor &, c10::Storage)>(at::native::set_))));
    aten.impl("set_.source_Tensor", TORCH_FN(at::native::set_tensor_));
    aten.impl("is_set_to", TORCH_FN(at::native::is_set_to));
    aten.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
    aten.impl("view", TORCH_FN(at::native::view));
    aten.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
    aten.impl("unfold", TORCH_FN(at::native::unfold));
    aten.impl("view_as_real", TORCH_FN(at::native::view_as_real));
    aten.impl("view_as_complex", TORCH_FN(at::native::view_as_complex));
}

} // namespace foothill
