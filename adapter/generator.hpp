// The devices' random generators.
#pragma once

#include <ATen/core/Generator.h>
#include <foothill/random.h>

#include <optional>

namespace foothill {

// An index of -1 means the current device.
const at::Generator &default_generator(c10::DeviceIndex device);

// With an index of -1 the generator serves every device.
at::Generator new_generator(c10::DeviceIndex device);

// Advances the given generator, or else the device's own. Refuses a generator of another device.
fh_rng next_draw(const std::optional<at::Generator> &given, c10::Device device);

// A CPU generator, for one call of a CPU kernel, whose whole state comes from the next draw.
at::Generator host_generator_for(const std::optional<at::Generator> &given, c10::Device device);

} // namespace foothill
