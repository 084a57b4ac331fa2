"""Real checkpoints, which Hugging Face must supply, with plain and with blocked weights."""

import subprocess
import sys

import pytest
import torch
import transformers

from ecosystem.models import batch, cast_to_nz

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::foothill.CardWarning")]


@pytest.mark.parametrize(
    "name",
    ["distilbert/distilgpt2", "sentence-transformers/all-MiniLM-L6-v2", "microsoft/resnet-50"],
)
@torch.no_grad()
def test_outputs_are_the_cpus(name):
    model = transformers.AutoModel.from_pretrained(name)
    inputs = {"pixel_values": torch.randn(1, 3, 224, 224)} if "resnet" in name else batch("cpu")
    seen = inputs["attention_mask"].bool() if "attention_mask" in inputs else ...
    expected = model(**inputs).last_hidden_state[seen]
    inputs = {key: value.npu() for key, value in inputs.items()}
    for prepare in (torch.nn.Module.npu, cast_to_nz):
        actual = prepare(model)(**inputs).last_hidden_state
        assert actual.is_npu
        torch.testing.assert_close(actual.cpu()[seen], expected, rtol=1e-4, atol=1e-4)


def test_the_distilgpt2_example(pytestconfig):
    script = pytestconfig.rootpath / "examples/distilgpt2.py"
    output = subprocess.check_output([sys.executable, script], text=True)
    assert "26 weights in FRACTAL_NZ" in output
    assert "The CPU generates the same tokens." in output
