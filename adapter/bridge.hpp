// Translates between PyTorch's types and libfoothill's.
#pragma once

#include <foothill/foothill.h>

#include <ATen/core/Tensor.h>

namespace foothill {

inline constexpr c10::DeviceType kNpu = c10::DeviceType::PrivateUse1;

[[noreturn]] void raise(fh_status status, const fh_error &error);

// Calls a libfoothill function with an fh_error as its last argument, and throws if it fails.
template <class Function, class... Args> void call(Function function, Args... args)
{
    fh_error error;
    if (const fh_status status = function(args..., &error); status != FH_OK)
        raise(status, error);
}

// The index of an npu device, checked. Without one, the current device's.
c10::DeviceIndex index_of(std::optional<c10::Device> device);

inline fh_stream stream_of(c10::Stream stream)
{
    return {stream.device_index(), static_cast<int32_t>(stream.id())};
}

fh_dtype dtype_of(c10::ScalarType type);

// False for sparse, nested and quantized tensors.
inline bool is_array(const at::Tensor &tensor)
{
    return tensor.key_set().has(c10::DispatchKey::Dense);
}

enum class Use : bool { Read, Write };

// The view borrows the tensor's sizes and strides.
fh_view view_of(const at::Tensor &tensor, Use use);

// With 1 for each dimension that only repeats its elements.
at::DimVector unexpanded_sizes(const at::Tensor &tensor);

inline void transfer(const at::Tensor &dst, const at::Tensor &src, bool non_blocking = false)
{
    const fh_view to = view_of(dst, Use::Write);
    const fh_view from = view_of(src, Use::Read);
    call(fh_transfer, &to, &from, non_blocking);
}

// The view with the layout of the block that it starts in.
inline fh_tensor tensor_at(const fh_view &view)
{
    const fh_block *block = fh_block_find(view.data);
    return {view, block ? block->data : nullptr,
            block && block->is_blocked ? block->layout : nullptr};
}

// The layout of a device storage. Without one, the storage is a flat array in ND.
inline const fh_layout *layout_of(const c10::Storage &storage)
{
    const fh_block *block = fh_block_find(storage.data());
    return block ? block->layout : nullptr;
}

// Null unless the storage is in a blocked format.
inline const fh_layout *blocked_layout_of(const c10::Storage &storage)
{
    const fh_block *block = fh_block_find(storage.data());
    return block && block->is_blocked ? block->layout : nullptr;
}

inline bool is_blocked(const at::Tensor &tensor)
{
    return tensor.is_privateuseone() && blocked_layout_of(tensor.storage());
}

// Waits until an operator may touch the tensor's memory directly. Given the operator's name, it
// also tells the sanitizer.
void begin_access(const char *operator_name, const at::Tensor &tensor, Use use);

// Issues a CardWarning, unless the text is null. It throws where the user made warnings errors.
C10_EXPORT void warn_card(const char *text);

inline void warn_card(fh_card_limit limit)
{
    warn_card(fh_card_warning(limit));
}

// Warns if a card's operators would not take this tensor.
inline void check_card_operand(const at::Tensor &tensor)
{
    if (tensor.dim() > FH_CARD_MAX_RANK)
        warn_card(FH_LIMIT_HIGH_RANK);
    if (tensor.scalar_type() == at::kBFloat16)
        warn_card(FH_LIMIT_BFLOAT16);
}

// Replaces PyTorch's own warning mechanism, which has no categories.
C10_EXPORT void set_card_warning_handler(void (*handler)(const char *text));

} // namespace foothill
