#include "generator.hpp"

#include "bridge.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>

#include <cstring>
#include <mutex>
#include <vector>

namespace foothill {
namespace {

// The stored state is the struct as it lies in memory, which is also torch_npu's layout.
static_assert(sizeof(fh_rng) == 16 && offsetof(fh_rng, offset) == 8);

class DeviceGenerator final : public c10::GeneratorImpl {
public:
    DeviceGenerator(c10::DeviceIndex device, fh_rng state)
        : GeneratorImpl({kNpu, device}, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
          state_(state)
    {
    }

    fh_rng next()
    {
        const std::scoped_lock lock(mutex_);
        return fh_rng_next(&state_);
    }

    void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
    uint64_t current_seed() const override { return state_.seed; }
    uint64_t get_offset() const override { return state_.offset; }

    void set_offset(uint64_t offset) override
    {
        TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4, but is ", offset);
        state_.offset = offset;
    }

    uint64_t seed() override
    {
        set_current_seed(c10::detail::getNonDeterministicRandom(true));
        return state_.seed;
    }

    c10::intrusive_ptr<c10::TensorImpl> get_state() const override
    {
        const at::TensorBase bytes = at::detail::empty_cpu({sizeof state_}, at::kByte);
        std::memcpy(bytes.mutable_data_ptr(), &state_, sizeof state_);
        return bytes.getIntrusivePtr();
    }

    void set_state(const c10::TensorImpl &bytes) override
    {
        at::detail::check_rng_state(bytes);
        const auto size = static_cast<size_t>(bytes.numel());
        TORCH_CHECK(size == sizeof state_ || size == sizeof state_.seed,
                    "RNG state is wrong size: an npu generator takes 16 bytes, or 8 for a seed "
                    "alone, but got ",
                    size);
        fh_rng state{};
        std::memcpy(&state, bytes.data(), size);
        set_offset(state.offset);
        state_.seed = state.seed;
    }

private:
    DeviceGenerator *clone_impl() const override
    {
        return new DeviceGenerator(device_.index(), state_);
    }

    fh_rng state_;
};

// Seeding does not count as using a device, after which the visible ones could no longer change.
void check_index(c10::DeviceIndex device)
{
    if (device < 0 || device >= fh_device_count())
        call(fh_device_check, device);
}

std::vector<at::Generator> make_default_generators()
{
    std::vector<at::Generator> generators;
    for (c10::DeviceIndex device = 0; device < FH_MAX_DEVICES; device++) {
        generators.push_back(at::make_generator<DeviceGenerator>(device, fh_rng{}));
        generators.back().seed();
    }
    return generators;
}

} // namespace

const at::Generator &default_generator(c10::DeviceIndex device)
{
    // Never destroyed: other threads may still draw while the process exits.
    static const auto &generators = *new std::vector(make_default_generators());
    if (device == -1)
        device = static_cast<c10::DeviceIndex>(fh_current_device());
    check_index(device);
    return generators[device];
}

at::Generator new_generator(c10::DeviceIndex device)
{
    if (device != -1)
        check_index(device);
    return at::make_generator<DeviceGenerator>(device, fh_rng{c10::default_rng_seed_val, 0});
}

fh_rng next_draw(const std::optional<at::Generator> &given, c10::Device device)
{
    if (!given || !given->defined())
        return default_generator(device.index()).get<DeviceGenerator>()->next();
    const c10::Device own = given->device();
    TORCH_CHECK(own.type() == device.type(), "Expected a '", device.type(),
                "' device type for generator but found '", own.type(), "'");
    TORCH_CHECK(!own.has_index() || !device.has_index() || own == device,
                "Expected a generator for ", device, " but found one for ", own);
    return given->get<DeviceGenerator>()->next();
}

at::Generator host_generator_for(const std::optional<at::Generator> &given, c10::Device device)
{
    // Seeding the Mersenne Twister would keep only 32 bits, and so repeat draws in a long run.
    const fh_rng draw = next_draw(given, device);
    at::Generator host = at::detail::createCPUGenerator(draw.seed);
    at::mt19937 engine = host.get<at::CPUGeneratorImpl>()->engine();
    at::mt19937_data_pod data = engine.data();
    fh_random_bits(data.state_.data(), data.state_.size(), draw);
    engine.set_data(data);
    host.get<at::CPUGeneratorImpl>()->set_engine(engine);
    return host;
}

} // namespace foothill
