// Lends device tensors to one call of a CPU kernel, and takes back what it made or changed.
#pragma once

#include "allocator.hpp"
#include "bridge.hpp"

#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/MaybeOwned.h>
#include <c10/util/SmallVector.h>

#include <unordered_map>

namespace foothill {

// The steps come in this order: require, lend, run, take.
class HostCall {
public:
    // References from lend stay valid up to this many tensors.
    static constexpr size_t kFew = 8;

    HostCall(const char *operator_name, bool is_elementwise)
        : operator_name_(operator_name), is_elementwise_(is_elementwise)
    {
    }

    // The aliases hide the devices from the kernel, so it cannot refuse a mixture itself.
    void require(c10::Device device)
    {
        if (device_ && device != *device_)
            refuse(device);
        device_ = device;
    }

    // A CPU scalar may be read beside any device's tensors.
    void require(const at::Tensor &tensor, Use use)
    {
        if (tensor.defined() && (use == Use::Write || !tensor.is_cpu() || tensor.dim() > 0))
            require(tensor.device());
    }

    c10::Device device() const;

    // A CPU tensor on the same memory or, for a blocked tensor, on a copy of the view's values.
    // Lend the written tensors first. Unless all of it is used, the caller tells the sanitizer.
    at::Tensor &lend(c10::MaybeOwned<at::Tensor> tensor, Use use, bool uses_all = true);

    // Runs the kernel, then carries its writes and resizes over to the device tensors.
    template <class Kernel> void run(const Kernel &kernel)
    {
        if (writes_blocked_)
            restore_overlaps();
        {
            const c10::DeviceIndex index = device().index();
            call(fh_stream_take_turn, fh_current_stream(index));
            const AllocateOnDevice results_and_temporaries(index);
            const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::DispatchKey::AutocastCPU);
            kernel();
        }
        for (const Operand &operand : operands_) {
            if (operand.use == Use::Write)
                carry_back(operand);
        }
    }

    // The device tensor that a result of the kernel stands for.
    at::Tensor take(at::Tensor result);

private:
    struct Operand {
        c10::MaybeOwned<at::Tensor> device;
        at::Tensor staged; // the unblocked copy, if the device tensor is blocked
        at::Tensor host;
        Use use;
        bool shares_image = false;
    };

    // Tensors that share a device storage share its alias, or overlap checks would go blind.
    struct Alias {
        const c10::StorageImpl *device;
        c10::Storage host;
    };

    [[noreturn]] void refuse(c10::Device other) const;
    const c10::Storage &alias_of(const c10::Storage &storage);
    bool overlaps_an_operand(const Operand &written) const;
    void restore_overlaps();
    void carry_back(const Operand &operand);

    const char *operator_name_;
    bool is_elementwise_;
    bool writes_blocked_ = false;
    std::optional<c10::Device> device_;
    c10::SmallVector<Operand, kFew> operands_;
    c10::SmallVector<Alias, kFew> aliases_;
    // Indexes aliases_ past the first few, so that long lists take linear time.
    std::unordered_map<const c10::StorageImpl *, size_t> later_aliases_;
};

} // namespace foothill
