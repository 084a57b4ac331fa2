// Devices, streams and events, as PyTorch's guards and torch.accelerator reach them.
#include "bridge.hpp"
#include "kernels.hpp"

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace foothill {
namespace {

c10::Stream to_torch(fh_stream stream)
{
    const c10::Device device(kNpu, static_cast<c10::DeviceIndex>(stream.device));
    return c10::Stream(c10::Stream::UNSAFE, device, stream.id);
}

fh_event *event_of(void *handle)
{
    return static_cast<fh_event *>(handle);
}

struct Guard final : c10::impl::DeviceGuardImplInterface {
    c10::DeviceType type() const override { return kNpu; }

    c10::DeviceIndex deviceCount() const noexcept override
    {
        return static_cast<c10::DeviceIndex>(fh_device_count());
    }

    c10::Device getDevice() const override
    {
        return {kNpu, static_cast<c10::DeviceIndex>(fh_current_device())};
    }

    void setDevice(c10::Device device) const override
    {
        call(fh_set_current_device, index_of(device));
    }

    void uncheckedSetDevice(c10::Device device) const noexcept override
    {
        std::ignore = fh_set_current_device(device.index(), nullptr);
    }

    c10::Device exchangeDevice(c10::Device device) const override
    {
        const c10::Device previous = getDevice();
        if (device != previous)
            setDevice(device);
        return previous;
    }

    c10::DeviceCapability getDeviceCapability(c10::Device /*device*/) const override
    {
        c10::DeviceCapability all;
        auto &types = all.capability_data.supported_scalar_types;
        types.has_BFloat16 = fh_current_chip()->has_bfloat16;
        types.has_QInt8 = types.has_QUInt8 = types.has_QInt32 = false;
        types.has_QUInt4x2 = types.has_QUInt2x4 = false;
        return all;
    }

    void synchronizeDevice(c10::DeviceIndex device) const override
    {
        call(fh_device_synchronize, index_of(c10::Device(kNpu, device)));
    }

    c10::Stream getStream(c10::Device device) const override
    {
        return to_torch(fh_current_stream(index_of(device)));
    }

    c10::Stream getDefaultStream(c10::Device device) const override
    {
        return to_torch({index_of(device), 0});
    }

    c10::Stream getNewStream(c10::Device device, int /*priority*/) const override
    {
        fh_stream stream;
        call(fh_stream_from_pool, index_of(device), &stream);
        return to_torch(stream);
    }

    c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*urgent*/) const override
    {
        return getNewStream(device, 0);
    }

    c10::Stream exchangeStream(c10::Stream stream) const override
    {
        const c10::Stream previous = getStream(stream.device());
        call(fh_set_current_stream, stream_of(stream));
        return previous;
    }

    bool queryStream(const c10::Stream &stream) const override
    {
        bool done = false;
        call(fh_stream_query, stream_of(stream), &done);
        return done;
    }

    void synchronizeStream(const c10::Stream &stream) const override
    {
        call(fh_stream_synchronize, stream_of(stream));
    }

    void recordDataPtrOnStream(const c10::DataPtr &data, const c10::Stream &stream) const override
    {
        c10::getDeviceAllocator(kNpu)->recordStream(data, stream);
    }

    void record(void **event, const c10::Stream &stream, c10::DeviceIndex /*device*/,
                c10::EventFlag /*flag*/) const override
    {
        if (!*event) {
            fh_event *created = nullptr;
            call(fh_event_create, &created);
            *event = created;
        }
        call(fh_event_record, event_of(*event), stream_of(stream));
    }

    void destroyEvent(void *event, c10::DeviceIndex /*device*/) const noexcept override
    {
        if (event)
            fh_event_destroy(event_of(event));
    }

    void block(void *event, const c10::Stream &stream) const override
    {
        if (event)
            call(fh_stream_wait_event, stream_of(stream), event_of(event));
    }

    bool queryEvent(void *event) const override
    {
        bool done = true;
        if (event)
            call(fh_event_query, event_of(event), &done);
        return done;
    }

    void synchronizeEvent(void *event) const override
    {
        if (event)
            call(fh_event_synchronize, event_of(event));
    }

    double elapsedTime(void *start, void *end, c10::DeviceIndex /*device*/) const override
    {
        double ms = 0;
        call(fh_event_elapsed_ms, event_of(start), event_of(end), &ms);
        return ms;
    }
};

void record_stream(at::Tensor &self, c10::Stream stream)
{
    TORCH_CHECK(stream.device_type() == kNpu, "Expected an npu stream, but got ", stream);
    Guard().recordDataPtrOnStream(self.storage().data_ptr(), stream);
}

} // namespace

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

void register_stream_kernels(torch::Library &aten)
{
    aten.impl("record_stream", TORCH_FN(record_stream));
}

} // namespace foothill
