// Autocast on the npu, with a card's lists of operators.
#include "bridge.hpp"

#include <torch/library.h>

#include <span>
#include <sstream>

// ATen/autocast_mode.h declares these two, but also every operator: half a minute to compile.
namespace at::autocast {
TORCH_API ScalarType get_autocast_dtype(DeviceType device_type);
TORCH_API Tensor cached_cast(ScalarType to_type, const Tensor &arg, DeviceType device_type);
} // namespace at::autocast

namespace foothill {
namespace {

using Arguments = std::span<c10::IValue>;
using Policy = void (*)(const c10::FunctionSchema &, Arguments);

bool is_eligible(const c10::IValue &value)
{
    if (!value.isTensor() || !value.toTensor().defined())
        return false;
    const at::Tensor &tensor = value.toTensor();
    return tensor.is_privateuseone() && tensor.is_floating_point() && tensor.dtype() != at::kDouble;
}

void cast_all(Arguments arguments, c10::ScalarType type)
{
    for (c10::IValue &value : arguments) {
        if (value.isTensor()) {
            value = at::autocast::cached_cast(type, value.toTensor(), kNpu);
        } else if (value.isTensorList()) {
            std::vector<at::Tensor> tensors = value.toTensorVector();
            for (at::Tensor &tensor : tensors)
                tensor = at::autocast::cached_cast(type, tensor, kNpu);
            value = std::move(tensors);
        }
    }
}

void lower_precision(const c10::FunctionSchema & /*schema*/, Arguments arguments)
{
    cast_all(arguments, at::autocast::get_autocast_dtype(kNpu));
}

void float32(const c10::FunctionSchema & /*schema*/, Arguments arguments)
{
    cast_all(arguments, at::kFloat);
}

// A dtype that the caller chose stands.
void float32_result(const c10::FunctionSchema &schema, Arguments arguments)
{
    c10::IValue &dtype = arguments[schema.argumentIndexWithName("dtype").value()];
    if (dtype.isNone() && is_eligible(arguments[0]))
        dtype = at::kFloat;
}

void widest(const c10::FunctionSchema & /*schema*/, Arguments arguments)
{
    c10::ScalarType type = at::autocast::get_autocast_dtype(kNpu);
    for (const c10::IValue &value : arguments) {
        if (is_eligible(value))
            type = c10::promoteTypes(type, value.toTensor().scalar_type());
    }
    cast_all(arguments, type);
}

void refuse(const c10::FunctionSchema & /*schema*/, Arguments /*arguments*/)
{
    TORCH_CHECK(false,
                "binary_cross_entropy and BCELoss are unsafe to autocast, as their gradients "
                "overflow float16. Use binary_cross_entropy_with_logits or BCEWithLogitsLoss");
}

template <Policy policy> void run_with(const c10::OperatorHandle &op, torch::jit::Stack *stack)
{
    const c10::impl::ExcludeDispatchKeyGuard only_once(c10::DispatchKey::AutocastPrivateUse1);
    policy(op.schema(), Arguments(*stack).last(op.schema().arguments().size()));
    op.callBoxed(stack);
}

template <Policy policy> void apply(torch::Library &aten, const char *names)
{
    std::istringstream words(names);
    for (std::string name; words >> name;)
        aten.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<run_with<policy>>());
}

} // namespace

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, others)
{
    others.fallback(torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, aten)
{
    apply<lower_precision>(aten, R"(
        _convolution _convolution.deprecated conv1d conv2d conv3d conv_tbc conv_transpose1d
        conv_transpose2d.input conv_transpose3d.input convolution prelu
        addbmm addmm addmv addr baddbmm bmm chain_matmul einsum linalg_multi_dot linear matmul mm mv
        _thnn_fused_gru_cell _thnn_fused_lstm_cell gru_cell lstm_cell rnn_relu_cell rnn_tanh_cell
        scaled_dot_product_attention)");
    apply<float32>(aten, R"(
        acos asin cosh erfinv exp expm1 log log10 log1p log2 logsumexp pow.Scalar pow.Tensor_Scalar
        pow.Tensor_Tensor reciprocal rsqrt sinh softplus tan
        cdist cosine_similarity dist frobenius_norm.dim group_norm layer_norm native_layer_norm
        norm.Scalar norm.ScalarOpt_dim nuclear_norm nuclear_norm.dim pdist renorm
        binary_cross_entropy_with_logits cosine_embedding_loss hinge_embedding_loss huber_loss
        kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss
        nll_loss nll_loss2d poisson_nll_loss smooth_l1_loss soft_margin_loss triplet_margin_loss)");
    apply<float32_result>(aten, R"(
        cumprod cumsum linalg_matrix_norm linalg_matrix_norm.str_ord linalg_vector_norm
        log_softmax.int prod prod.dim_int softmax.int sum sum.dim_IntList)");
    apply<widest>(aten, R"(
        addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot)");
    apply<refuse>(aten, "binary_cross_entropy");
}

} // namespace foothill
