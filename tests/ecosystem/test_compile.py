"""torch.compile on the npu."""

import pytest
import torch
from torch.testing import assert_close

import torch_npu
from ecosystem.models import TOKENS, cast_to_nz, tiny
from fused.checks import integers, normal, on_npu, triangle

pytestmark = pytest.mark.filterwarnings("error::foothill.CardWarning")


def compiled(function, **options):
    return torch.compile(function, **{"backend": "aot_eager", "fullgraph": True} | options)


def test_a_training_step_of_a_model_with_nz_weights():
    reference, model = tiny(num_hidden_layers=1), cast_to_nz(tiny(num_hidden_layers=1).npu())
    results = []
    for module, tokens in [(reference, TOKENS[:1]), (compiled(model), TOKENS[:1].npu())]:
        loss = module(tokens, labels=tokens, use_cache=False).loss
        results.append((loss, torch.autograd.grad(loss, list(module.parameters()))))
    assert results[1][0].is_npu
    assert_close(results[1], results[0], check_device=False)


@pytest.mark.parametrize("mode", [None, "reduce-overhead"])
def test_the_default_backend_reads_and_writes_blocked_tensors(mode):
    def step(x, total):
        total += (x @ x.t()).relu()
        return total.sum(0)

    x, total = normal(20, 30), torch.ones(20, 20)
    blocked = [torch_npu.npu_format_cast(t.npu(), 29) for t in (x, total)]
    assert_close(torch.compile(step, mode=mode)(*blocked).cpu(), step(x, total))
    assert_close(blocked[1].cpu(), total)
    assert torch_npu.get_npu_format(blocked[1]) == 29


def test_the_default_backend_leaves_only_host_graphs_to_inductor(monkeypatch):
    from torch._inductor import compile_fx

    graphs = []
    monkeypatch.setattr(
        compile_fx, "compile_fx", lambda graph, *_, **__: graphs.append(graph) or graph
    )
    assert torch.compile(lambda x: x.to("npu") + 1)(torch.ones(1)).item() == 2
    assert not graphs
    assert torch.compile(lambda x: x + 1)(torch.ones(1)).item() == 2
    assert len(graphs) == 1


def test_fused_layers_and_their_gradients_make_one_graph():
    def layer(x, gamma, mask):
        x = torch_npu.npu_rms_norm(x, gamma)[0]
        x = torch_npu.npu_rotary_mul(x, gamma.cos(), gamma.sin())
        x = torch_npu.npu_fusion_attention(x, x, x, 2, "BSND", atten_mask=mask, sparse_mode=3)[0]
        return torch_npu.npu_swiglu(x)

    function, gamma = compiled(layer), normal(8).npu()
    for length in (5, 7):
        x = normal(2, length, 2, 8).npu().requires_grad_()
        results = [f(x, gamma, triangle()) for f in (function, layer)]
        assert_close(*((y, torch.autograd.grad(y.sum(), x)) for y in results))


def test_inference_operators_make_one_graph():
    def layer(x, weight, scale, cache, slots, table):
        x, per_token = torch_npu.npu_dynamic_quant(x)
        weight = torch_npu.npu_format_cast(weight, 29)
        x = torch_npu.npu_quant_matmul(
            x, weight, scale, pertoken_scale=per_token, output_dtype=torch.float16
        )
        torch_npu.npu_scatter_nd_update_(cache, slots, x)
        return torch_npu.npu_fused_infer_attention_score(
            x[:, None], cache, cache, block_table=table, block_size=4, actual_seq_lengths_kv=[2, 3]
        )[0]

    x, weight, scale = on_npu([normal(2, 32).half(), integers(32, 16), normal(16) / 500])
    slots, table = torch.tensor([[1, 1], [0, 2]]).npu(), torch.tensor([[1], [0]]).int().npu()
    caches = [torch.ones(2, 4, 16).half().npu() for _ in range(2)]
    result = compiled(layer)(x, weight, scale, caches[0], slots, table)
    assert_close(result, layer(x, weight, scale, caches[1], slots, table))
    assert_close(*caches)


@pytest.mark.filterwarnings("error:Dynamo does not know")
def test_values_that_an_operator_reads_are_not_frozen_into_the_graph():
    def experts(x, weight, ends):
        return torch_npu.npu_grouped_matmul([x], [weight], group_list=ends, split_item=2)[0] + 1

    def dropped(x):
        return torch_npu.npu_fusion_attention(x, x, x, 1, "BSH", keep_prob=0.5)[0]

    x, weight = on_npu([normal(5, 4), normal(2, 4, 3)])
    for ends in on_npu([torch.tensor([1, 5]), torch.tensor([4, 5])]):
        assert_close(compiled(experts, fullgraph=False)(x, weight, ends), experts(x, weight, ends))
    function = compiled(dropped, fullgraph=False)
    assert not torch.equal(function(x[None]), function(x[None]))
