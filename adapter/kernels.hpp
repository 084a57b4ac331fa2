// Each file's ATen kernels for the device. backend.cpp registers them, in this order.
#pragma once

#include <torch/library.h>

namespace foothill {

void register_storage_kernels(torch::Library &aten);
void register_copy_kernels(torch::Library &aten);
void register_stream_kernels(torch::Library &aten);
void register_unboxed_kernels(torch::Library &aten);
void register_random_kernels(torch::Library &aten);
void register_recurrent_kernels(torch::Library &aten);
void register_accelerator_kernels(torch::Library &aten);

// Sends what has no kernel by now to the CPU's.
void route_remaining_operators(torch::Library &aten);

} // namespace foothill
