#include "allocator.hpp"

#include "bridge.hpp"

#include <ATen/core/CachingHostAllocator.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>

#include <cstring>

namespace foothill {
namespace {

constexpr c10::DeviceIndex kNoDevice = -1;

c10::DataPtr allocate_as(c10::Device shown_as, int device, size_t bytes)
{
    void *data = nullptr;
    call(fh_malloc, device, bytes, &data);
    return {data, data, fh_free, shown_as};
}

c10::CachingAllocator::Stat stat_of(const fh_counter &counter)
{
    return {counter.current, counter.peak, counter.added, counter.removed};
}

// A storage keeps its device's instance, so it grows there whichever device is current.
struct DeviceAllocator final : c10::DeviceAllocator {
    c10::DeviceIndex own_device = kNoDevice;

    c10::DataPtr allocate(size_t bytes) override
    {
        const c10::DeviceIndex device = own_device == kNoDevice ? index_of({}) : own_device;
        return bytes ? allocate_block(device, bytes) : c10::DataPtr(nullptr, {kNpu, device});
    }

    c10::DeleterFnPtr raw_deleter() const override { return fh_free; }

    void copy_data(void *dst, const void *src, size_t bytes) const override
    {
        const auto size = static_cast<int64_t>(bytes);
        const fh_view to{dst, FH_UINT8, 1, &size, nullptr, 0};
        const fh_view from{const_cast<void *>(src), FH_UINT8, 1, &size, nullptr, 0};
        call(fh_transfer, &to, &from, false);
    }

    bool initialized() override { return true; }

    void emptyCache(c10::MempoolId_t /*pool*/) override
    {
        for (int device = 0; device < fh_device_count(); device++)
            call(fh_memory_empty_cache, device);
    }

    void recordStream(const c10::DataPtr &data, c10::Stream stream) override
    {
        if (const fh_block *block = fh_block_find(data.get()))
            call(fh_block_record_stream, block, stream_of(stream));
    }

    c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override
    {
        fh_memory_stats ours;
        call(fh_memory_get_stats, device, &ours);
        constexpr auto all = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
        c10::CachingDeviceAllocator::DeviceStats stats;
        stats.allocation[all] = stats.active[all] = stat_of(ours.allocations);
        stats.allocated_bytes[all] = stats.active_bytes[all] = stat_of(ours.allocated_bytes);
        stats.requested_bytes[all] = stat_of(ours.requested_bytes);
        stats.segment[all] = stat_of(ours.segments);
        stats.reserved_bytes[all] = stat_of(ours.reserved_bytes);
        stats.num_alloc_retries = ours.retries;
        stats.num_ooms = ours.failures;
        return stats;
    }

    void resetAccumulatedStats(c10::DeviceIndex device) override
    {
        call(fh_memory_reset_totals, device);
    }

    void resetPeakStats(c10::DeviceIndex device) override { call(fh_memory_reset_peaks, device); }

    std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex device) override
    {
        fh_memory_stats stats;
        call(fh_memory_get_stats, device, &stats);
        return {stats.capacity_bytes - stats.reserved_bytes.current, stats.capacity_bytes};
    }
};

template <class Interface> struct OnHost : Interface {
    void copy_data(void *dst, const void *src, size_t bytes) const override
    {
        std::memcpy(dst, src, bytes);
    }
};

struct PinnedAllocator final : OnHost<at::HostAllocator> {
    c10::DataPtr allocate(size_t bytes) override { return allocate_as(at::kCPU, FH_PINNED, bytes); }
    c10::DeleterFnPtr raw_deleter() const override { return fh_free; }

    // A queued copy holds its blocks itself.
    bool record_event(void *data, void * /*context*/, c10::Stream /*stream*/) override
    {
        const fh_block *block = fh_block_find(data);
        return block && block->device == FH_PINNED;
    }

    at::HostStats get_stats() override
    {
        fh_memory_stats ours;
        call(fh_memory_get_stats, FH_PINNED, &ours);
        at::HostStats stats;
        stats.active_requests = stat_of(ours.allocations);
        stats.active_bytes = stat_of(ours.allocated_bytes);
        stats.allocations = stat_of(ours.segments);
        stats.allocated_bytes = stat_of(ours.reserved_bytes);
        return stats;
    }

    void empty_cache() override { call(fh_memory_empty_cache, FH_PINNED); }
    void reset_accumulated_stats() override { call(fh_memory_reset_totals, FH_PINNED); }
    void reset_peak_stats() override { call(fh_memory_reset_peaks, FH_PINNED); }
};

thread_local c10::DeviceIndex serving_device = kNoDevice;
c10::Allocator *ordinary_cpu_allocator = nullptr;

// Stands in for the CPU's allocator, and defers to it outside AllocateOnDevice.
struct RedirectingAllocator final : OnHost<c10::Allocator> {
    c10::DataPtr allocate(size_t bytes) override
    {
        if (serving_device == kNoDevice || bytes == 0)
            return ordinary_cpu_allocator->allocate(bytes);
        return allocate_as(at::kCPU, serving_device, bytes);
    }

    // oneDNN's buffers come back as bare pointers.
    c10::DeleterFnPtr raw_deleter() const override
    {
        return [](void *data) {
            if (fh_block_find(data))
                fh_free(data);
            else
                ordinary_cpu_allocator->raw_deallocate(data);
        };
    }
};

} // namespace

// Allocators are never destroyed: tensors may outlive every static object.
c10::Allocator *device_allocator(c10::DeviceIndex device)
{
    static DeviceAllocator *const allocators = [] {
        auto *all = new DeviceAllocator[FH_MAX_DEVICES];
        for (c10::DeviceIndex index = 0; index < FH_MAX_DEVICES; index++)
            all[index].own_device = index;
        return all;
    }();
    return &allocators[device];
}

c10::Allocator *pinned_allocator()
{
    return at::getHostAllocator(kNpu);
}

c10::DataPtr allocate_block(c10::DeviceIndex device, size_t bytes)
{
    return allocate_as({kNpu, device}, device, bytes);
}

AllocateOnDevice::AllocateOnDevice(c10::DeviceIndex device)
    : outer_(std::exchange(serving_device, device))
{
}

AllocateOnDevice::~AllocateOnDevice()
{
    serving_device = outer_;
}

void register_allocators()
{
    c10::SetAllocator(kNpu, new DeviceAllocator);
    at::setHostAllocator(kNpu, new PinnedAllocator);
    ordinary_cpu_allocator = c10::GetCPUAllocator();
    c10::SetCPUAllocator(new RedirectingAllocator);
}

} // namespace foothill
