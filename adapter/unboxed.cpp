// The cheapest and commonest operators reach the CPU's kernels without being boxed.
//
// Boxing takes a reference to each tensor, which for one that Python owns means taking the GIL
// twice. On a small tensor that costs as much as the kernel.
#include "host_call.hpp"
#include "kernels.hpp"

#include <ATen/ops/_softmax_ops.h>
#include <ATen/ops/gelu_ops.h>
#include <ATen/ops/silu_ops.h>

namespace foothill {
namespace {

using Borrowed = c10::MaybeOwned<at::Tensor>;

template <class Argument> constexpr bool is_written = std::is_same_v<Argument, at::Tensor &>;
template <class Argument> constexpr bool is_read = std::is_same_v<Argument, const at::Tensor &>;

template <class Argument> void require(HostCall &host, Argument &argument)
{
    if constexpr (is_written<Argument> || is_read<Argument>)
        host.require(argument, is_written<Argument> ? Use::Write : Use::Read);
}

template <class Argument>
Argument lend_if_read(HostCall &host, Argument argument, at::Tensor *written)
{
    if constexpr (is_written<Argument>)
        return *written;
    else if constexpr (is_read<Argument>)
        return argument.is_privateuseone() ? host.lend(Borrowed::borrowed(argument), Use::Read)
                                           : argument;
    else
        return argument;
}

// For operators on single tensors that return one new tensor, or the one that they write.
template <class Op, class Schema = typename Op::schema> struct Unboxed;

template <class Op, class Result, class... Arguments> struct Unboxed<Op, Result(Arguments...)> {
    static_assert(sizeof...(Arguments) <= HostCall::kFew);
    static inline bool is_elementwise = false;

    static Result kernel(Arguments... arguments)
    {
        constexpr c10::DispatchKeySet cpu(c10::DispatchKey::CPU);
        HostCall host(Op::name, is_elementwise);
        (require<Arguments>(host, arguments), ...);

        if constexpr (is_written<Result>) {
            at::Tensor &target = std::get<at::Tensor &>(std::tuple<Arguments...>(arguments...));
            at::Tensor *written = &host.lend(Borrowed::borrowed(target), Use::Write);
            const std::tuple<Arguments...> lent{
                lend_if_read<Arguments>(host, arguments, written)...};
            host.run([&] { std::apply(Op::redispatch, std::tuple_cat(std::tuple(cpu), lent)); });
            return target;
        } else {
            const std::tuple<Arguments...> lent{
                lend_if_read<Arguments>(host, arguments, nullptr)...};
            at::Tensor result;
            host.run([&] {
                result = std::apply(Op::redispatch, std::tuple_cat(std::tuple(cpu), lent));
            });
            return host.take(std::move(result));
        }
    }

    static void add_to(torch::Library &aten)
    {
        const c10::OperatorHandle op =
            c10::Dispatcher::singleton().findSchemaOrThrow(Op::name, Op::overload_name);
        is_elementwise = op.hasTag(at::Tag::pointwise);
        aten.impl(c10::toString(op.operator_name()).c_str(), TORCH_FN(kernel));
    }
};

template <class... Ops> void add_all(torch::Library &aten)
{
    (Unboxed<Ops>::add_to(aten), ...);
}

} // namespace

void register_unboxed_kernels(torch::Library &aten)
{
    namespace ops = at::_ops;
    add_all<ops::add__Tensor, ops::sub__Tensor, ops::mul__Tensor, ops::div__Tensor, ops::relu_,
            ops::addcmul_, ops::addcdiv_, ops::lerp__Scalar, ops::add_out, ops::mul_out>(aten);
    add_all<ops::add_Tensor, ops::sub_Tensor, ops::mul_Tensor, ops::div_Tensor, ops::neg, ops::abs,
            ops::exp, ops::sqrt, ops::tanh, ops::relu, ops::sigmoid, ops::gelu, ops::silu,
            ops::eq_Tensor, ops::lt_Tensor, ops::gt_Tensor, ops::where_self>(aten);
    add_all<ops::mm, ops::bmm, ops::addmm, ops::_softmax, ops::sum_dim_IntList>(aten);
}

} // namespace foothill
