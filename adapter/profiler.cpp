// Gives PyTorch's profiler the time that operators take on a stream, and the device's memory.
#include "bridge.hpp"

#include <c10/util/ApproximateClock.h>
#include <torch/csrc/profiler/stubs/base.h>

namespace foothill {
namespace {

using torch::profiler::impl::ProfilerVoidEventStub;

struct StreamTimer final : torch::profiler::impl::ProfilerStubs {
    bool enabled() const override { return true; }

    void record(c10::DeviceIndex *device, ProfilerVoidEventStub *stub,
                int64_t *cpu_ns) const override
    {
        const c10::DeviceIndex current = index_of({});
        if (device)
            *device = current;
        if (cpu_ns)
            *cpu_ns = c10::getTime();
        fh_event *event = nullptr;
        call(fh_event_create, &event);
        *stub = std::shared_ptr<fh_event>(event, fh_event_destroy);
        call(fh_event_record, event, fh_current_stream(current));
    }

    // In microseconds.
    float elapsed(const ProfilerVoidEventStub *from, const ProfilerVoidEventStub *to) const override
    {
        const auto *start = static_cast<fh_event *>(from->get());
        const auto *end = static_cast<fh_event *>(to->get());
        call(fh_event_synchronize, start);
        call(fh_event_synchronize, end);
        double ms = 0;
        call(fh_event_elapsed_ms, start, end, &ms);
        return static_cast<float>(ms * 1000);
    }

    void onEachDevice(std::function<void(int)> visit) const override
    {
        for (int device = 0; device < fh_device_count(); device++)
            visit(device);
    }

    void synchronize() const override { call(fh_device_synchronize, index_of({})); }

    // These three feed a vendor's own tracer.
    void mark(const char * /*name*/) const override {}
    void rangePush(const char * /*name*/) const override {}
    void rangePop() const override {}
};

void report_memory(const fh_block *block, int64_t change)
{
    fh_memory_stats stats;
    if (!c10::memoryProfilingEnabled() || block->device == FH_PINNED ||
        fh_memory_get_stats(block->device, &stats, nullptr) != FH_OK)
        return;
    const int64_t allocated = stats.allocated_bytes.current + std::min<int64_t>(change, 0);
    c10::reportMemoryUsageToProfiler(block->data, change, allocated, stats.reserved_bytes.current,
                                     {kNpu, static_cast<c10::DeviceIndex>(block->device)});
}

[[maybe_unused]] const bool is_registered = [] {
    torch::profiler::impl::registerPrivateUse1Methods(new StreamTimer);
    fh_memory_set_observer(report_memory);
    return true;
}();

} // namespace
} // namespace foothill
