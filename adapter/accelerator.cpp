// What PyTorch does for its built-in accelerators, but neither for a new device nor on the CPU.
#include "bridge.hpp"
#include "kernels.hpp"

#include <ATen/ops/histc.h>

namespace foothill {
namespace {

// Module.to() moves a parameter in place only if this holds. Otherwise it makes a new one for each
// module, which unties shared weights and leaves an optimizer with the old ones.
bool can_exchange_data(const at::Tensor &self, const at::Tensor &from)
{
    const auto is_ours = [](const at::Tensor &tensor) {
        const c10::BackendComponent backend = tensor.key_set().highestBackendKey();
        return is_array(tensor) && (backend == c10::BackendComponent::CPUBit ||
                                    backend == c10::BackendComponent::PrivateUse1Bit);
    };
    return (is_ours(self) && is_ours(from)) ||
           self.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(from.key_set());
}

// The CPU's kernel refuses integers, and mixture-of-experts models count their tokens with them.
at::Tensor histc(const at::Tensor &self, int64_t bins, const at::Scalar &min, const at::Scalar &max)
{
    const bool integers = at::isIntegralType(self.scalar_type(), false);
    const at::Tensor values = integers ? self.to(self.device(), at::kDouble) : self;
    at::Tensor counts = values.new_empty({0});
    return at::histc_out(counts, values, bins, min, max).to(self.options());
}

} // namespace

void register_accelerator_kernels(torch::Library &aten)
{
    aten.impl("_has_compatible_shallow_copy_type", TORCH_FN(can_exchange_data));
    aten.impl("histc", TORCH_FN(histc));
}

// PyTorch's own kernel answers at this key too, before a tensor subclass could see the call.
TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, aten)
{
    aten.impl("_has_compatible_shallow_copy_type", TORCH_FN(can_exchange_data));
}

} // namespace foothill
