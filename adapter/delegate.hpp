// Runs any operator's CPU kernel for the device, guided by the operator's schema.
#pragma once

#include "indexing.hpp"

#include <ATen/core/dispatch/Dispatcher.h>

#include <vector>

namespace foothill {

class HostCall;

inline c10::DispatchKey cpu_key_for(c10::DispatchKeySet keys)
{
    return keys.has(c10::DispatchKey::NestedTensor) ? c10::DispatchKey::NestedTensorCPU
                                                    : c10::DispatchKey::CPU;
}

class Delegate final : public c10::OperatorKernel {
public:
    explicit Delegate(const c10::OperatorHandle &op);

    void operator()(const c10::OperatorHandle &op, c10::DispatchKeySet keys,
                    torch::jit::Stack *stack) const;

private:
    enum class Role : uint8_t {
        Written,
        // Batch normalisation updates these, although its schema does not say so.
        RunningStatistic,
        Read,
        // An accelerator also takes these on the CPU.
        ReadAnywhere,
        Device,
        Generator,
    };

    struct Argument {
        size_t index;
        Role role;
    };

    static std::optional<Role> role_of(const c10::Argument &argument);
    void check_devices(HostCall &host, const c10::IValue *values) const;

    bool lend_arguments(HostCall &host, c10::IValue *values, bool is_training) const;

    const char *name_;
    std::vector<Argument> arguments_; // the written ones first
    size_t argument_count_;
    std::optional<size_t> training_index_;
    std::optional<size_t> output_size_index_;
    Indexing indexing_;
    bool takes_cpu_scalars_;
    bool is_elementwise_;
    bool synchronizes_;
};

} // namespace foothill
