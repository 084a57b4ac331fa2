// Lends device tensors to one call of a CPU kernel, and takes back what it made or changed.
#pragma once

#include "bridge.hpp"

#include <c10/util/SmallVector.h>

#include <unordered_map>

namespace foothill {

class HostCall {
public:
    HostCall(const char *operator_name, c10::DeviceIndex device)
        : operator_name_(operator_name), device_(device)
    {
    }

    // A CPU tensor on the same memory or, for a blocked tensor, on a copy of the view's values.
    // Lend the written tensors first.
    at::Tensor lend(at::Tensor tensor, Use use);

    // After the kernel: carries its writes and resizes over to the device tensors.
    void finish();

    // After finish: the device tensor that a result of the kernel stands for.
    at::Tensor take(at::Tensor result);

private:
    struct Operand {
        at::Tensor device;
        at::Tensor staged; // the unblocked copy, if the device tensor is blocked
        at::Tensor host;
        Use use;
    };

    // Tensors that share a device storage share its alias, or overlap checks would go blind.
    struct Alias {
        const c10::StorageImpl *device;
        c10::Storage host;
    };

    const c10::Storage &alias_of(const c10::Storage &storage);
    void carry_back(const Operand &operand);

    static constexpr size_t kFew = 8;
    const char *operator_name_;
    c10::DeviceIndex device_;
    c10::SmallVector<Operand, kFew> operands_;
    c10::SmallVector<Alias, kFew> aliases_;
    // Indexes aliases_ past the first few, so that long lists take linear time.
    std::unordered_map<const c10::StorageImpl *, size_t> later_aliases_;
};

} // namespace foothill
