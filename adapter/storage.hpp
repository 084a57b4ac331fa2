// Creating device tensors, and keeping their storages' layouts true.
#pragma once

#include "bridge.hpp"

namespace foothill {

// Uninitialised and contiguous, in a base format.
at::Tensor empty_plain(c10::IntArrayRef sizes, c10::ScalarType dtype, c10::DeviceIndex device);

// Contiguous with the layout's shape. Its padding is not yet zero.
at::Tensor empty_in_layout(const fh_layout &layout, c10::ScalarType dtype, c10::DeviceIndex device);

// The same, with zero padding.
at::Tensor empty_padded(const fh_layout &layout, c10::ScalarType dtype, c10::DeviceIndex device);

// Holds the values of src, which has the layout's shape, on src's device.
at::Tensor packed(const fh_layout &layout, const at::Tensor &src);

// Writes the layout that a clone of the tensor keeps, if it keeps a blocked one.
bool inherited_layout(fh_layout &layout, const at::Tensor &tensor,
                      std::optional<c10::MemoryFormat> memory_format);

// While it lives, this thread's clone and empty_like give base formats.
class BaseFormatsOnly {
public:
    BaseFormatsOnly();
    ~BaseFormatsOnly();
    BaseFormatsOnly(const BaseFormatsOnly &) = delete;
    BaseFormatsOnly &operator=(const BaseFormatsOnly &) = delete;
};

// Labels the tensor's plain storage as that of a new tensor of these sizes.
void label_as_fresh(const at::Tensor &tensor);

// Moves the storage's image into another layout, for every tensor that shares it.
void change_layout(const c10::Storage &storage, const fh_layout &layout);

// Does that with the base format, if the storage is blocked.
void unblock(const c10::Storage &storage);

void resize_storage(const c10::Storage &storage, size_t bytes);

inline void check_card_memory_format(std::optional<c10::MemoryFormat> format)
{
    if (format == c10::MemoryFormat::ChannelsLast || format == c10::MemoryFormat::ChannelsLast3d)
        warn_card(FH_LIMIT_CHANNELS_LAST);
}

} // namespace foothill
