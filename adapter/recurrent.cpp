// Off the CPU, PyTorch's LSTM and GRU call fused cells that have no CPU kernel.
#include "kernels.hpp"

#include <ATen/core/Tensor.h>

namespace foothill {
namespace {

using Bias = const std::optional<at::Tensor> &;

at::Tensor biased(const at::Tensor &gates, Bias bias)
{
    return bias && bias->defined() ? gates.add(*bias) : gates;
}

// The last result is a workspace for a fused backward, which autograd's own makes needless.
std::tuple<at::Tensor, at::Tensor, at::Tensor> lstm_cell(const at::Tensor &input_gates,
                                                         const at::Tensor &hidden_gates,
                                                         const at::Tensor &cell, Bias input_bias,
                                                         Bias hidden_bias)
{
    const auto gates =
        biased(input_gates, input_bias).add(biased(hidden_gates, hidden_bias)).chunk(4, 1);
    const at::Tensor next_cell =
        gates[1].sigmoid().mul(cell).add(gates[0].sigmoid().mul(gates[2].tanh()));
    return {gates[3].sigmoid().mul(next_cell.tanh()), next_cell, cell.new_empty({0})};
}

std::tuple<at::Tensor, at::Tensor> gru_cell(const at::Tensor &input_gates,
                                            const at::Tensor &hidden_gates,
                                            const at::Tensor &hidden, Bias input_bias,
                                            Bias hidden_bias)
{
    const auto from_input = biased(input_gates, input_bias).chunk(3, 1);
    const auto from_hidden = biased(hidden_gates, hidden_bias).chunk(3, 1);
    const at::Tensor reset = from_hidden[0].add(from_input[0]).sigmoid();
    const at::Tensor update = from_hidden[1].add(from_input[1]).sigmoid();
    const at::Tensor candidate = from_input[2].add(from_hidden[2].mul(reset)).tanh();
    return {hidden.sub(candidate).mul(update).add(candidate), hidden.new_empty({0})};
}

} // namespace

void register_recurrent_kernels(torch::Library &aten)
{
    aten.impl("_thnn_fused_lstm_cell", TORCH_FN(lstm_cell));
    aten.impl("_thnn_fused_gru_cell", TORCH_FN(gru_cell));
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, aten)
{
    register_recurrent_kernels(aten);
}

} // namespace foothill
