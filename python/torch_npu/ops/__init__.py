"""The fused operators, composed from PyTorch's own. Each is also in `torch.ops.npu`."""

from .attention import npu_fusion_attention, npu_fusion_attention_grad
from .decoding import npu_fused_infer_attention_score
from .layers import (
    npu_add_rms_norm,
    npu_confusion_transpose,
    npu_fast_gelu,
    npu_geglu,
    npu_rms_norm,
    npu_rotary_mul,
    npu_swiglu,
)
from .products import npu_grouped_matmul, npu_quant_matmul, npu_weight_quant_batchmatmul
from .quantization import (
    npu_convert_weight_to_int4pack,
    npu_dynamic_quant,
    npu_quantize,
    npu_trans_quant_param,
)
from .routing import (
    npu_moe_gating_top_k_softmax,
    npu_moe_token_permute,
    npu_moe_token_unpermute,
    npu_scatter_nd_update_,
)

__all__ = [
    "npu_add_rms_norm",
    "npu_confusion_transpose",
    "npu_convert_weight_to_int4pack",
    "npu_dynamic_quant",
    "npu_fast_gelu",
    "npu_fused_infer_attention_score",
    "npu_fusion_attention",
    "npu_fusion_attention_grad",
    "npu_geglu",
    "npu_grouped_matmul",
    "npu_moe_gating_top_k_softmax",
    "npu_moe_token_permute",
    "npu_moe_token_unpermute",
    "npu_quant_matmul",
    "npu_quantize",
    "npu_rms_norm",
    "npu_rotary_mul",
    "npu_scatter_nd_update_",
    "npu_swiglu",
    "npu_trans_quant_param",
    "npu_weight_quant_batchmatmul",
]
