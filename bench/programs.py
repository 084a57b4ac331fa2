"""Ordinary PyTorch programs. Each sets itself up on a device and returns its step."""

import importlib
from collections.abc import Callable
from functools import partial

import torch
from torch import nn

Step = Callable[[], torch.Tensor]

OPERATORS: dict[str, Callable[[torch.Tensor, torch.Tensor], Step]] = {
    "a + b": lambda a, b: lambda: a + b,
    "a * 2": lambda a, b: lambda: a * 2,
    "a.add_(b)": lambda a, b: lambda: a.add_(b),
    "a.relu()": lambda a, b: lambda: a.relu(),
    "a @ b": lambda a, b: lambda: a @ b,
    "a.sum()": lambda a, b: lambda: a.sum(),
    "a.softmax(-1)": lambda a, b: lambda: a.softmax(-1),
    "cat([a, b])": lambda a, b: lambda: torch.cat([a, b]),
    "a.t().contiguous()": lambda a, b: lambda: a.t().contiguous(),
}


def operator(name: str, device: str) -> Step:
    return OPERATORS[name](torch.randn(8, 8).to(device), torch.randn(8, 8).to(device))


def training(model: nn.Module, inputs: torch.Tensor, labels: torch.Tensor, device: str) -> Step:
    model, inputs, labels = model.to(device), inputs.to(device), labels.to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs).flatten(0, -2), labels)
        loss.backward()
        optimizer.step()
        return loss

    return step


def transformer(width: int, tokens: int, dropout: float, device: str) -> Step:
    batch, vocabulary = 4, 4 * width
    layer = partial(nn.TransformerEncoderLayer, width, 4, 4 * width, dropout, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(vocabulary, width), layer(), layer(), nn.Linear(width, vocabulary)
    )
    text = torch.randint(vocabulary, (batch, tokens))
    return training(model, text, text.flatten(), device)


def convolutional_net(device: str) -> Step:
    model = nn.Sequential()
    for narrow, wide in (3, 32), (32, 64), (64, 128):
        model += nn.Sequential(
            nn.Conv2d(narrow, wide, 3, padding=1), nn.BatchNorm2d(wide), nn.ReLU(), nn.MaxPool2d(2)
        )
    model += nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10))
    return training(model, torch.randn(16, 3, 64, 64), torch.randint(10, (16,)), device)


def checkpoint(name: str, nz_weights: bool, device: str) -> Step:
    transformers = importlib.import_module("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(name).to(device).eval()
    if nz_weights and device == "npu":
        for weight in model.parameters():
            if weight.dim() >= 2:
                blocked = 29 if weight.dim() == 2 else 4  # FRACTAL_NZ, or FRACTAL_Z for a filter
                weight.data = importlib.import_module("torch_npu").npu_format_cast(
                    weight.data, blocked
                )
    takes_images = model.main_input_name == "pixel_values"
    inputs = torch.randn(2, 3, 224, 224) if takes_images else torch.randint(30000, (2, 64))
    inputs = inputs.to(device)
    return torch.no_grad()(lambda: model(inputs).last_hidden_state)
