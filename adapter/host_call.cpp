#include "host_call.hpp"

#include "storage.hpp"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/record_function.h>
#include <c10/core/CPUAllocator.h>

#include <algorithm>
#include <cstring>

namespace foothill {
namespace {

constexpr c10::DispatchKeySet lazy_bits({c10::DispatchKey::Conjugate, c10::DispatchKey::Negative,
                                         c10::DispatchKey::ZeroTensor});

at::Tensor same_view_of(c10::Storage storage, c10::DispatchKey key, const at::Tensor &like)
{
    const c10::DispatchKeySet keys = c10::DispatchKeySet(key) | (like.key_set() & lazy_bits);
    at::Tensor view =
        at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, like.dtype());
    view.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(),
                                                      like.storage_offset());
    return view;
}

void release_storage(void *storage)
{
    c10::raw::intrusive_ptr::decref(static_cast<c10::StorageImpl *>(storage));
}

// It holds the storage, in case a custom kernel keeps its argument.
c10::DataPtr host_pointer_to(const c10::Storage &storage)
{
    c10::StorageImpl *impl = storage.unsafeGetStorageImpl();
    c10::raw::intrusive_ptr::incref(impl);
    return {const_cast<void *>(storage.data()), impl, release_storage, at::kCPU};
}

// The device storage that a CPU storage is an alias of, or null.
c10::StorageImpl *lender_of(const c10::Storage &host)
{
    return host.data_ptr().cast_context<c10::StorageImpl>(release_storage);
}

// False if the kernel allocated it on another thread, or not through PyTorch.
bool is_block_of(const c10::Storage &host, c10::DeviceIndex device)
{
    return host.data_ptr().get_deleter() == fh_free && fh_block_find(host.data())->device == device;
}

// Gives owner the bytes of a CPU storage. A block changes hands and leaves an alias behind.
void hand_over(const c10::Storage &host, const c10::Storage &owner)
{
    owner.set_nbytes(host.nbytes());
    if (is_block_of(host, owner.device().index())) {
        c10::DataPtr data = std::move(host.mutable_data_ptr());
        data.unsafe_set_device(owner.device());
        owner.set_data_ptr_noswap(std::move(data));
        host.set_data_ptr_noswap(host_pointer_to(owner));
    } else if (host.nbytes() > 0) {
        owner.set_data_ptr_noswap(owner.allocator()->allocate(host.nbytes()));
        std::memcpy(owner.mutable_data(), host.data(), host.nbytes());
    }
}

c10::Storage device_storage_for(const c10::Storage &host, c10::DeviceIndex device)
{
    if (c10::StorageImpl *lender = lender_of(host))
        return {c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(lender)};
    c10::Storage fresh({}, 0, device_allocator(device), /*resizable=*/true);
    hand_over(host, fresh);
    return fresh;
}

// The usual result, which nothing else refers to, only has to change its device.
void adopt(const at::Tensor &result, c10::Device device)
{
    c10::StorageImpl *storage = result.storage().unsafeGetStorageImpl();
    storage->mutable_data_ptr().unsafe_set_device(device);
    storage->set_allocator(device_allocator(device.index()));
    c10::TensorImpl *impl = result.unsafeGetTensorImpl();
    impl->_change_backend_component_keys(device);
    impl->set_storage_keep_dtype(result.storage());
}

// Part of an operator, whose turn it is and whose accesses the sanitizer already knows.
void move_unseen(const fh_view &dst, const fh_view &src)
{
    const fh_tensor to = tensor_at(dst), from = tensor_at(src);
    call(fh_tensor_copy, &to, &from);
}

// Dense and in the view's order of dimensions, so that results get the strides they would on the
// CPU.
at::Tensor unblocked_copy(const at::Tensor &tensor)
{
    RECORD_FUNCTION("npu::unblock", {});
    const at::Tensor copy = at::detail::empty_strided_generic(
        tensor.sizes(),
        tensor.is_non_overlapping_and_dense()
            ? tensor.strides().vec()
            : at::infer_dense_strides(tensor.sizes(), tensor.strides()),
        device_allocator(tensor.device().index()),
        c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), tensor.scalar_type());
    move_unseen(view_of(copy, Use::Write), view_of(tensor, Use::Read));
    return copy;
}

} // namespace

void HostCall::refuse(c10::Device other) const
{
    TORCH_CHECK(false,
                "Expected all tensors to be on the same device, but found at least two "
                "devices, ",
                device_.value_or(other), " and ", other, "! (when checking the arguments of ",
                operator_name_, ")");
}

c10::Device HostCall::device() const
{
    TORCH_CHECK(device_ && device_->type() == kNpu, operator_name_,
                ": indices should be either on cpu or on the same device as the indexed tensor");
    return *device_;
}

const c10::Storage &HostCall::alias_of(const c10::Storage &storage)
{
    for (size_t i = 0; i < std::min(aliases_.size(), kFew); i++) {
        if (aliases_[i].device == storage.unsafeGetStorageImpl())
            return aliases_[i].host;
    }
    if (aliases_.size() >= kFew) {
        const auto [entry, is_new] =
            later_aliases_.try_emplace(storage.unsafeGetStorageImpl(), aliases_.size());
        if (!is_new)
            return aliases_[entry->second].host;
    }
    aliases_.push_back({storage.unsafeGetStorageImpl(),
                        c10::Storage({}, storage.nbytes(), host_pointer_to(storage),
                                     c10::GetCPUAllocator(), storage.resizable())});
    return aliases_.back().host;
}

at::Tensor &HostCall::lend(c10::MaybeOwned<at::Tensor> tensor, Use use, bool uses_all)
{
    // Kernels do not resize an out= argument that is also an input, if they can see that it is.
    for (size_t i = 0; i < std::min(operands_.size(), kFew); i++) {
        if (operands_[i].device->is_same(*tensor))
            return operands_[i].host;
    }

    check_card_operand(*tensor);
    if (!tensor->_is_zerotensor())
        begin_access(uses_all ? operator_name_ : nullptr, *tensor, use);
    at::Tensor staged;
    if (blocked_layout_of(tensor->storage())) {
        if (is_elementwise_)
            warn_card(FH_LIMIT_BLOCKED_OPERAND);
        staged = unblocked_copy(*tensor);
        writes_blocked_ |= use == Use::Write;
    }
    const at::Tensor &plain = staged.defined() ? staged : *tensor;
    at::Tensor host = same_view_of(alias_of(plain.storage()), c10::DispatchKey::CPU, plain);
    return operands_
        .emplace_back(Operand{std::move(tensor), std::move(staged), std::move(host), use})
        .host;
}

bool HostCall::overlaps_an_operand(const Operand &written) const
{
    const fh_view view = view_of(*written.device, Use::Read);
    return fh_view_overlaps_itself(&view) ||
           std::ranges::any_of(operands_, [&](const Operand &other) {
               if (&other == &written || !other.device->is_alias_of(*written.device))
                   return false;
               const fh_view other_view = view_of(*other.device, Use::Read);
               return fh_views_overlap(&view, &other_view);
           });
}

// Separate copies would hide an overlap from the kernel, and undo each other's writes. So such
// views are lent again, with their own strides, over one copy of the whole image.
void HostCall::restore_overlaps()
{
    for (const Operand &written : operands_) {
        const bool is_separate_copy = written.staged.defined() && !written.shares_image;
        if (written.use != Use::Write || !is_separate_copy || !overlaps_an_operand(written))
            continue;
        const c10::Storage &blocked = written.device->storage();
        const at::Tensor bytes = written.device->new_empty({0}, at::kByte).set_(blocked);
        const c10::Storage image = unblocked_copy(bytes).storage();
        for (Operand &operand : operands_) {
            const at::Tensor &view = *operand.device;
            if (!view.storage().is_alias_of(blocked))
                continue;
            operand.staged = same_view_of(image, c10::DispatchKey::PrivateUse1, view);
            operand.shares_image = true;
            c10::TensorImpl *host = operand.host.unsafeGetTensorImpl();
            host->set_storage_keep_dtype(alias_of(image));
            host->set_sizes_and_strides(view.sizes(), view.strides(), view.storage_offset());
            host->_set_conj(view.is_conj());
            host->_set_neg(view.is_neg());
        }
    }
}

void HostCall::carry_back(const Operand &operand)
{
    const at::Tensor &host = operand.host;
    const at::Tensor &plain = operand.staged.defined() ? operand.staged : *operand.device;
    const c10::Storage &alias = alias_of(plain.storage());
    if (!lender_of(alias))
        hand_over(alias, plain.storage()); // The kernel has grown it.

    if (!host.storage().is_alias_of(alias) || host.sizes() != plain.sizes() ||
        host.strides() != plain.strides() || host.storage_offset() != plain.storage_offset()) {
        c10::TensorImpl *impl = plain.unsafeGetTensorImpl();
        impl->set_storage_keep_dtype(device_storage_for(host.storage(), device().index()));
        impl->set_sizes_and_strides(host.sizes(), host.strides(), host.storage_offset());
        label_as_fresh(plain);
    }
    plain._set_conj(host.is_conj());
    if (!host.is_inference() && host._version() > 0)
        operand.device->unsafeGetTensorImpl()->bump_version();

    if (operand.staged.defined()) {
        RECORD_FUNCTION("npu::reblock", {});
        if (operand.device->sizes() != plain.sizes())
            operand.device->resize_(plain.sizes());
        const at::DimVector sizes = unexpanded_sizes(*operand.device);
        fh_view to = view_of(*operand.device, Use::Write), from = view_of(plain, Use::Read);
        to.shape = from.shape = sizes.data();
        move_unseen(to, from);
    }
}

at::Tensor HostCall::take(at::Tensor result)
{
    if (!result.defined())
        return result;
    TORCH_CHECK_NOT_IMPLEMENTED(is_array(result), operator_name_, " gives a ", result.toString(),
                                ", but the npu has no sparse or quantized tensors");

    if (result.use_count() == 1 && result.storage().unique() &&
        is_block_of(result.storage(), device().index())) {
        adopt(result, device());
    } else {
        for (const Operand &operand : operands_) {
            if (operand.host.is_same(result))
                return *operand.device;
        }
        const bool is_view_of_operand = lender_of(result.storage()) != nullptr;
        result = same_view_of(device_storage_for(result.storage(), device().index()),
                              c10::DispatchKey::PrivateUse1, result);
        if (is_view_of_operand)
            return result;
    }
    label_as_fresh(result);
    begin_access(operator_name_, result, Use::Write);
    return result;
}

} // namespace foothill
