// Random fills, dropout and the Hann window on libfoothill. Other operators that draw are
// delegated, with a generator from generator.cpp.
#include "generator.hpp"
#include "kernels.hpp"
#include "storage.hpp"

#include <ATen/TensorIterator.h>
#include <ATen/native/UnaryOps.h>
#include <ATen/ops/bernoulli_native.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/native_dropout_backward_native.h>
#include <ATen/ops/native_dropout_native.h>
#include <ATen/ops/normal_native.h>
#include <ATen/ops/random_native.h>
#include <ATen/ops/uniform_native.h>

namespace foothill {
namespace {

using Generator = std::optional<at::Generator>;

// Calls one of libfoothill's fills, whose first argument is the destination.
template <class Function, class... Args>
void fill(const char *name, const at::Tensor &dst, Function function, Args... args)
{
    check_card_operand(dst);
    const at::Tensor plain =
        is_blocked(dst) ? empty_plain(dst.sizes(), dst.scalar_type(), dst.device().index()) : dst;
    begin_access(name, plain, Use::Write);
    const fh_view view = view_of(plain, Use::Write);
    call(function, &view, args...);
    if (!plain.is_same(dst))
        transfer(dst, plain);
}

// PyTorch's own operators check their arguments, and then call these through its stubs.

void fill_uniform(at::TensorIteratorBase &iter, double low, double high, Generator generator)
{
    fill("aten::uniform_", iter.tensor(0), fh_random_uniform, low, high,
         next_draw(generator, iter.device()));
}

void fill_normal(const at::TensorBase &dst, double mean, double deviation, Generator generator)
{
    fill("aten::normal_", at::Tensor(dst), fh_random_normal, mean, deviation,
         next_draw(generator, dst.device()));
}

void fill_integers(at::TensorIteratorBase &iter, uint64_t range, int64_t low, Generator generator)
{
    fill("aten::random_", iter.tensor(0), fh_random_integers, low, range - 1,
         next_draw(generator, iter.device()));
}

void fill_all_64_bits(at::TensorIteratorBase &iter, Generator generator)
{
    // A range of 0 stands for 2^64.
    fill_integers(iter, 0, iter.dtype() == at::kUInt64 ? 0 : INT64_MIN, std::move(generator));
}

void fill_bernoulli(const at::TensorBase &dst, double probability, Generator generator)
{
    fill("aten::bernoulli_", at::Tensor(dst), fh_random_bernoulli, probability,
         next_draw(generator, dst.device()));
}

void fill_bernoulli_each(const at::TensorBase &dst, const at::TensorBase &p, Generator generator)
{
    TORCH_CHECK(p.is_floating_point(), "bernoulli expects floating probabilities, but got ",
                p.scalar_type());
    const at::Tensor listed = empty_plain(dst.sizes(), at::kFloat, dst.device().index());
    listed.copy_(at::Tensor(p));
    begin_access("aten::bernoulli_", listed, Use::Read);
    fill("aten::bernoulli_", at::Tensor(dst), fh_random_bernoulli_each,
         listed.const_data_ptr<float>(), next_draw(generator, dst.device()));
}

at::Tensor &random_over_dtype(at::Tensor &self, Generator generator)
{
    return at::native::random_(self, 0, std::nullopt, std::move(generator));
}

at::Tensor &randperm_out(int64_t n, Generator generator, at::Tensor &out)
{
    TORCH_CHECK(n >= 0, "n must be non-negative, got ", n);
    const fh_rng draw = next_draw(generator, out.device());
    out.resize_({n});
    fill("aten::randperm", out, fh_random_permutation, draw);
    return out;
}

at::Tensor hann_window(int64_t length, bool periodic, std::optional<c10::ScalarType> dtype,
                       std::optional<c10::Layout> layout, std::optional<c10::Device> device,
                       std::optional<bool> pinned)
{
    TORCH_CHECK(length >= 0,
                "hann_window requires non-negative window_length, got window_length=", length);
    TORCH_CHECK(!dtype || c10::isFloatingType(*dtype),
                "hann_window expects floating point dtypes, got: ", *dtype);
    at::Tensor window = at::empty({length}, dtype, layout, device, pinned, std::nullopt);
    fill("aten::hann_window", window, fh_hann_window, periodic);
    return window;
}

at::Tensor periodic_hann_window(int64_t length, std::optional<c10::ScalarType> dtype,
                                std::optional<c10::Layout> layout,
                                std::optional<c10::Device> device, std::optional<bool> pinned)
{
    return hann_window(length, true, dtype, layout, device, pinned);
}

// The tensor's values with the strides of model, which is dense. Usually the tensor itself.
at::Tensor laid_out_like(const at::Tensor &model, const at::Tensor &tensor)
{
    if (tensor.strides() == model.strides() && !tensor.is_neg() && !is_blocked(tensor))
        return tensor;
    at::Tensor copy = at::empty_like(model, tensor.scalar_type());
    transfer(copy, tensor);
    return copy;
}

at::Tensor masked(const char *name, const at::Tensor &input, const at::Tensor &mask, double scale)
{
    check_card_operand(input);
    at::Tensor output = at::empty_like(input);
    const at::Tensor values = laid_out_like(output, input), flags = laid_out_like(output, mask);
    begin_access(name, values, Use::Read);
    begin_access(name, flags, Use::Read);
    begin_access(name, output, Use::Write);
    call(fh_apply_mask, output.mutable_data_ptr(), values.const_data_ptr(),
         flags.const_data_ptr<bool>(), output.numel(), dtype_of(output.scalar_type()), scale);
    return output;
}

// In both of these, the rare cases go to PyTorch's version, which is written for any device.

std::tuple<at::Tensor, at::Tensor> dropout(const at::Tensor &input, double p,
                                           std::optional<bool> train)
{
    const BaseFormatsOnly scope;
    if (!train.value_or(true) || !input.is_floating_point() || input.numel() == 0)
        return at::native::native_dropout_cpu(input, p, train);
    const char *name = "aten::native_dropout";
    at::Tensor mask = at::empty_like(input, at::kBool);
    fill(name, mask, fh_random_bernoulli, 1 - p, next_draw({}, input.device()));
    return {masked(name, input, mask, p == 1 ? 0 : 1 / (1 - p)), mask};
}

at::Tensor dropout_backward(const at::Tensor &gradient, const at::Tensor &mask, double scale)
{
    const BaseFormatsOnly scope;
    if (!gradient.is_floating_point() || mask.scalar_type() != at::kBool ||
        mask.sizes() != gradient.sizes() || mask.device() != gradient.device())
        return at::native::native_dropout_backward(gradient, mask, scale);
    return masked("aten::native_dropout_backward", gradient, mask, scale);
}

} // namespace

void register_random_kernels(torch::Library &aten)
{
    namespace native = at::native;
    native::uniform_stub.set_privateuse1_dispatch_ptr(fill_uniform);
    native::normal_stub.set_privateuse1_dispatch_ptr(fill_normal);
    native::random_from_to_stub.set_privateuse1_dispatch_ptr(fill_integers);
    native::random_full_64_bits_range_stub.set_privateuse1_dispatch_ptr(fill_all_64_bits);
    native::bernoulli_scalar_stub.set_privateuse1_dispatch_ptr(fill_bernoulli);
    native::bernoulli_tensor_stub.set_privateuse1_dispatch_ptr(fill_bernoulli_each);

    using at::Tensor;
    using FromTo = Tensor &(*)(Tensor &, int64_t, std::optional<int64_t>, Generator);
    using To = Tensor &(*)(Tensor &, int64_t, Generator);
    using WithScalar = Tensor &(*)(Tensor &, double, Generator);
    using WithTensor = Tensor &(*)(Tensor &, const Tensor &, Generator);
    aten.impl("uniform_", native::uniform_);
    aten.impl("normal_", native::normal_);
    aten.impl("random_", random_over_dtype);
    aten.impl("random_.from", FromTo{native::random_});
    aten.impl("random_.to", To{native::random_});
    aten.impl("bernoulli_.float", WithScalar{native::bernoulli_});
    aten.impl("bernoulli_.Tensor", WithTensor{native::bernoulli_});
    aten.impl("bernoulli.out", native::bernoulli_out);
    aten.impl("randperm.generator_out", randperm_out);
    aten.impl("hann_window", periodic_hann_window);
    aten.impl("hann_window.periodic", hann_window);
    aten.impl("native_dropout", dropout);
    aten.impl("native_dropout_backward", dropout_backward);
}

} // namespace foothill
