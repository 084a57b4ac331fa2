// libfoothill's caching allocator behind PyTorch's allocator interfaces.
#pragma once

#include <c10/core/Allocator.h>

namespace foothill {

c10::Allocator *device_allocator(c10::DeviceIndex device);
c10::Allocator *pinned_allocator();

// A block of its own, even for zero bytes.
c10::DataPtr allocate_block(c10::DeviceIndex device, size_t bytes);

// While it lives, this thread's CPU allocations are blocks of the device. What a CPU kernel
// returns then becomes a device tensor without a copy, and its temporaries come from the cache.
class AllocateOnDevice {
public:
    explicit AllocateOnDevice(c10::DeviceIndex device);
    ~AllocateOnDevice();
    AllocateOnDevice(const AllocateOnDevice &) = delete;
    AllocateOnDevice &operator=(const AllocateOnDevice &) = delete;

private:
    c10::DeviceIndex outer_;
};

void register_allocators();

} // namespace foothill
