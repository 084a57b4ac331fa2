"""transformers, peft and safetensors, unmodified, on the npu and on the CPU."""

import copy
import os
import subprocess
import sys

import peft
import pytest
import safetensors.torch
import torch
import transformers
from torch.testing import assert_close

import torch_npu
from ecosystem.models import KINDS, TOKENS, batch, cast_to_nz, generate, tiny

pytestmark = pytest.mark.filterwarnings("error::foothill.CardWarning")
each_kind = pytest.mark.parametrize("kind", KINDS)


def loss_and_gradients(model, tokens=TOKENS):
    labels = tokens.masked_fill(tokens.roll(1, 1) * tokens == 0, -100)
    loss = model(**batch(model.device, tokens), labels=labels.to(model.device)).loss
    loss.backward()
    trained = {name: p.grad.cpu() for name, p in model.named_parameters() if p.requires_grad}
    return loss.cpu(), trained


@each_kind
def test_generate_with_sdpa(kind):
    model = tiny(kind)
    expected, beams = generate(model), generate(model, num_beams=2)
    assert torch.equal(generate(model.npu()), expected)
    assert torch.equal(generate(model, num_beams=2), beams)
    assert torch.equal(generate(cast_to_nz(model)), expected)


def test_sampling_follows_the_seed():
    model = tiny().npu()

    def sample(seed):
        transformers.set_seed(seed)
        return model.generate(**batch("npu"), max_new_tokens=6, do_sample=True, top_p=0.9).tolist()

    assert sample(1) == sample(1) != sample(2)


@each_kind
@pytest.mark.parametrize("tokens", [TOKENS, TOKENS[:1]], ids=["padded", "unpadded"])
def test_flash_attention_2(kind, tokens, tmp_path):
    reference = tiny(kind, torch.float16)
    reference.save_pretrained(tmp_path)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        tmp_path, attn_implementation="flash_attention_2", device_map="npu"
    )
    with torch.autograd.profiler.profile() as profile:
        assert torch.equal(generate(model, tokens), generate(reference, tokens))
    assert "npu::npu_fusion_attention" in {event.key for event in profile.key_averages()}
    assert_close(
        loss_and_gradients(model, tokens), loss_and_gradients(reference, tokens), rtol=0, atol=1e-2
    )


def train(folder, resume=None, dropout=0.0, **options):
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=4,
        save_steps=2,
        logging_steps=1,
        per_device_train_batch_size=2,
        learning_rate=1e-2,
        bf16=True,
        gradient_checkpointing=True,
        disable_tqdm=True,
        **options,
    )
    model = tiny(attention_dropout=dropout)
    examples = [{"input_ids": row, "labels": row} for row in torch.randint(1, 96, (8, 10))]
    trainer = transformers.Trainer(model, arguments, train_dataset=examples)
    trainer.train(resume)
    return model, [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def test_trainer_in_bfloat16_with_gradient_checkpointing(tmp_path):
    _, expected = train(tmp_path / "cpu", use_cpu=True)
    model, losses = train(tmp_path / "npu", skip_memory_metrics=False)
    assert model.device.type == "npu"
    assert losses == pytest.approx(expected, rel=1e-2)


def test_a_resumed_trainer_repeats_the_run_with_its_dropout(tmp_path):
    whole, losses = train(tmp_path, dropout=0.3)
    resumed, same_losses = train(tmp_path / "again", str(tmp_path / "checkpoint-2"), dropout=0.3)
    assert same_losses == losses
    assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_lora_step_on_frozen_nz_weights(tmp_path):
    config = peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    reference = peft.get_peft_model(tiny(), config)
    model = cast_to_nz(copy.deepcopy(reference).npu())
    assert_close(loss_and_gradients(model), loss_and_gradients(reference))
    for trained in (model, reference):
        torch.optim.SGD(trained.parameters(), 0.1).step()
    model.save_pretrained(tmp_path)
    reloaded = peft.PeftModel.from_pretrained(tiny().npu(), tmp_path).merge_and_unload()
    logits = reloaded(**batch("npu", TOKENS[:1])).logits
    assert_close(logits.cpu(), reference(**batch("cpu", TOKENS[:1])).logits)


def test_safetensors_go_straight_to_and_from_the_npu(tmp_path):
    tensors = {"a": torch.randn(20, 30).bfloat16(), "b": torch.arange(5)}
    safetensors.torch.save_file(tensors, tmp_path / "host")
    loaded = safetensors.torch.load_file(tmp_path / "host", device="npu:1")
    assert {str(x.device) for x in loaded.values()} == {"npu:1"}
    assert_close(loaded, tensors, check_device=False, rtol=0, atol=0)
    loaded["a"] = torch_npu.npu_format_cast(loaded["a"].clone(), 29)
    safetensors.torch.save_file(loaded, tmp_path / "device")
    assert (tmp_path / "device").read_bytes() == (tmp_path / "host").read_bytes()


def test_a_model_with_nz_weights_is_saved_as_its_values(tmp_path):
    reference = tiny(tie_word_embeddings=True, vocab_size=99)
    cast_to_nz(copy.deepcopy(reference).npu()).save_pretrained(tmp_path)
    saved = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    assert_close(saved.state_dict(), reference.state_dict(), rtol=0, atol=0)


def test_device_map_auto_spreads_a_model_that_one_device_cannot_hold(tmp_path):
    model = tiny(hidden_size=256, intermediate_size=1024, num_hidden_layers=10)
    assert model.get_memory_footprint() > 32 << 20
    model.save_pretrained(tmp_path)
    script = f"""if True:
        import torch, transformers
        model = transformers.AutoModelForCausalLM.from_pretrained(".", device_map="auto")
        print(sorted({{str(p.device) for p in model.parameters()}}))
        tokens = torch.tensor({TOKENS[:1].tolist()}).npu()
        print(model.generate(tokens, max_new_tokens=6, do_sample=False).tolist())
    """
    env = os.environ | {"FOOTHILL_MEMORY": "32M"}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, text=True
    )
    assert output.splitlines() == ["['npu:0', 'npu:1']", str(generate(model, TOKENS[:1]).tolist())]
