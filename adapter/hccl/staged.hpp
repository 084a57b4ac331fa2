// Gloo ignores strides, knows no blocked format and refuses several dtypes. So it sees only flat
// host copies of the operands' values, and sees them as bytes unless it has to add them up.
#pragma once

#include "../bridge.hpp"

#include <ATen/ops/empty.h>

namespace foothill {

using Tensors = std::vector<at::Tensor>;

// Device tensors laid end to end in one host tensor. An undefined one takes no room.
class Staged {
public:
    Staged(const Tensors &tensors, at::ScalarType type)
    {
        int64_t count = 0;
        for (const at::Tensor &tensor : tensors) {
            TORCH_CHECK(!tensor.defined() || (tensor.is_privateuseone() && is_array(tensor)),
                        "hccl takes only dense tensors on the npu, not ", tensor.toString());
            // An alias has no Python object, so Gloo's threads can drop it without the GIL.
            parts_.push_back(tensor.defined() ? tensor.tensor_data() : tensor);
            const int64_t elements = tensor.defined() ? tensor.numel() : 0;
            count += elements;
            byte_counts_.push_back(elements * static_cast<int64_t>(at::elementSize(type)));
        }
        host_ = at::empty({count}, at::dtype(type).device(at::kCPU));
    }

    Staged &download()
    {
        each_part([](const at::Tensor &host, const at::Tensor &part, size_t) { host.copy_(part); });
        return *this;
    }

    void upload(size_t index, const at::Tensor &target) const
    {
        each_part([&](const at::Tensor &host, const at::Tensor &, size_t i) {
            if (i == index)
                target.copy_(host.view(target.sizes()));
        });
    }

    void upload() const
    {
        each_part([](const at::Tensor &host, const at::Tensor &part, size_t) { part.copy_(host); });
    }

    const at::Tensor &host() const { return host_; }
    at::Tensor bytes() const { return host_.view(at::kByte); }
    std::vector<int64_t> byte_counts() const { return byte_counts_; }

private:
    template <class Visit> void each_part(Visit visit) const
    {
        const at::AutoDispatchBelowADInplaceOrView no_autograd;
        int64_t start = 0;
        for (size_t i = 0; i < parts_.size(); i++) {
            if (!parts_[i].defined())
                continue;
            visit(host_.narrow(0, start, parts_[i].numel()).view(parts_[i].sizes()), parts_[i], i);
            start += parts_[i].numel();
        }
    }

    Tensors parts_;
    std::vector<int64_t> byte_counts_;
    at::Tensor host_;
};

} // namespace foothill
