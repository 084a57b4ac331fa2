"""Trains a small transformer on npu, casts its weights to FRACTAL_NZ and checks it against the CPU.

This is ordinary torch_npu code: nothing in it is particular to Foothill.
"""

import copy

import torch
from torch import nn

import torch_npu

VOCABULARY = 50
LENGTH = 12
WIDTH = 72


class Reverser(nn.Module):
    """Learns to write a sequence of tokens backwards."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Parameter(torch.randn(LENGTH, WIDTH))
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, dropout=0.0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, num_layers=2)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(self.tokens(tokens) + self.positions))


def train(model: nn.Module, steps: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    for step in range(1, steps + 1):
        tokens = torch.randint(VOCABULARY, (32, LENGTH), device="npu")
        loss = nn.functional.cross_entropy(model(tokens).transpose(1, 2), tokens.flip(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step:3}  loss {loss.item():.3f}  on {loss.device}")


def cast_weights_to_nz(model: nn.Module) -> None:
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Linear):
            weight = torch_npu.npu_format_cast(layer.weight.data, torch_npu.Format.FRACTAL_NZ)
            layer.weight.data = weight
            print(
                f"{name:36} {tuple(weight.shape)!s:10} {torch_npu.get_npu_format(weight)!s}, "
                f"{weight.nbytes} bytes stored in {weight.untyped_storage().nbytes()}"
            )


def main() -> None:
    torch.manual_seed(0)
    print(f"{torch.npu.device_count()} x {torch.npu.get_device_name()}")
    model = Reverser().npu()
    train(model, steps=100)

    model.eval()
    on_cpu = copy.deepcopy(model).cpu()
    cast_weights_to_nz(model)

    tokens = torch.randint(VOCABULARY, (8, LENGTH))
    with torch.no_grad():
        logits = model(tokens.npu()).cpu()
        torch.testing.assert_close(logits, on_cpu(tokens))
    print(f"input  {tokens[0].tolist()}\noutput {logits[0].argmax(-1).tolist()}")
    print("The output on npu, with FRACTAL_NZ weights, matches the CPU's.")


if __name__ == "__main__":
    main()
