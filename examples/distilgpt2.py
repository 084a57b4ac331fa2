"""Generates text with distilgpt2 on the npu, from FRACTAL_NZ weights, and checks it on the CPU.

Needs `pip install transformers`, and downloads 350 MB from Hugging Face on its first run.
"""

import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import torch_npu

CHECKPOINT = "distilbert/distilgpt2"

tokenizer = AutoTokenizer.from_pretrained(CHECKPOINT)
model = AutoModelForCausalLM.from_pretrained(CHECKPOINT)
prompt = tokenizer(" ".join(sys.argv[1:]) or "The path up the mountain", return_tensors="pt")
options = {"max_new_tokens": 24, "do_sample": False, "pad_token_id": tokenizer.eos_token_id}
expected = model.generate(**prompt, **options)

model.npu()
matrices = [weight for weight in model.parameters() if weight.dim() == 2]
for weight in matrices:
    weight.data = torch_npu.npu_format_cast(weight.data, torch_npu.Format.FRACTAL_NZ)
tokens = model.generate(**prompt.to("npu"), **options)

formats = {str(torch_npu.get_npu_format(weight)) for weight in matrices}
print(f"{len(matrices)} weights in {', '.join(formats)} on {torch.npu.get_device_name()}")
print(tokenizer.decode(tokens[0]))
if not torch.equal(tokens.cpu(), expected):
    sys.exit(f"The CPU generates other tokens: {tokenizer.decode(expected[0])}")
print("The CPU generates the same tokens.")
