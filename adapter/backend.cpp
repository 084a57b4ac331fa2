// Makes PyTorch's PrivateUse1 device the npu, when this library is loaded.
#include "allocator.hpp"
#include "bridge.hpp"
#include "generator.hpp"
#include "kernels.hpp"
#include "storage.hpp"

#include <ATen/Parallel.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <torch/csrc/stable/c/shim.h>

#include <pthread.h>

// Null unless PyTorch has brought an OpenMP runtime.
extern "C" [[gnu::weak]] int omp_pause_resource_all(int kind);

namespace foothill {
namespace {

struct Hooks final : at::PrivateUse1HooksInterface {
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return fh_device_count() > 0; }
    bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }

    c10::DeviceIndex deviceCount() const override
    {
        return static_cast<c10::DeviceIndex>(fh_device_count());
    }

    c10::DeviceIndex getCurrentDevice() const override { return index_of({}); }

    void setCurrentDevice(c10::DeviceIndex device) const override
    {
        call(fh_set_current_device, device);
    }

    const at::Generator &getDefaultGenerator(c10::DeviceIndex device) const override
    {
        return default_generator(device);
    }

    at::Generator getNewGenerator(c10::DeviceIndex device) const override
    {
        return new_generator(device);
    }

    c10::Device getDeviceFromPtr(void *data) const override
    {
        const fh_block *block = fh_block_find(data);
        TORCH_CHECK(block && block->device != FH_PINNED, data, " is not an address on an npu");
        return {kNpu, static_cast<c10::DeviceIndex>(block->device)};
    }

    bool isPinnedPtr(const void *data) const override
    {
        const fh_block *block = fh_block_find(data);
        return block && block->device == FH_PINNED;
    }

    c10::Allocator *getPinnedMemoryAllocator() const override { return pinned_allocator(); }

    void resizePrivateUse1Bytes(const c10::Storage &storage, size_t bytes) const override
    {
        resize_storage(storage, bytes);
    }
};

// A second pool would spin against PyTorch's. The stable C entry point spares us from linking
// whichever OpenMP runtime this PyTorch was built with.
constexpr fh_thread_pool torch_threads = {
    .thread_count = [] { return at::in_parallel_region() ? 1 : at::get_num_threads(); },
    .run = [](int64_t count, fh_range_fn *work,
              void *job) { torch_parallel_for(0, count, 1, work, job); },
};

// A forked child would wait for ever for the threads of its parent's OpenMP team.
void dismiss_torch_threads()
{
    constexpr int omp_pause_soft = 1;
    if (omp_pause_resource_all)
        omp_pause_resource_all(omp_pause_soft);
}

} // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, aten)
{
    c10::register_privateuse1_backend("npu");
    at::RegisterPrivateUse1HooksInterface(new Hooks);
    register_allocators();
    fh_use_thread_pool(&torch_threads);
    pthread_atfork(dismiss_torch_threads, nullptr, nullptr);

    register_storage_kernels(aten);
    register_copy_kernels(aten);
    register_stream_kernels(aten);
    register_unboxed_kernels(aten);
    register_random_kernels(aten);
    register_recurrent_kernels(aten);
    register_accelerator_kernels(aten);
    route_remaining_operators(aten);
}

} // namespace foothill
