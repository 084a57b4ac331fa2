"""Tiny transformers models with random weights, which need no download."""

import torch
import transformers

import torch_npu

SIZES = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
    "pad_token_id": 0,
}
KINDS = {"llama": {}, "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2}}
# A batch whose second prompt is padded on the left.
TOKENS = torch.tensor([[5, 9, 33, 7, 61, 18], [0, 0, 44, 12, 80, 3]])


def tiny(kind="llama", dtype=torch.float32, **sizes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES | KINDS[kind] | sizes)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def batch(device, tokens=TOKENS):
    return {"input_ids": tokens.to(device), "attention_mask": tokens.ne(0).long().to(device)}


def generate(model, tokens=TOKENS, **options):
    inputs = batch(model.device, tokens)
    return model.generate(**inputs, max_new_tokens=6, do_sample=False, **options).cpu()


def cast_to_nz(model):
    for weight in model.parameters():
        if weight.dim() >= 2:
            weight.data = torch_npu.npu_format_cast(weight.data, 29)
    return model
