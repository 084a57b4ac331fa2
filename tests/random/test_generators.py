"""Seeds, states, and which generator each operator draws from."""

import copy
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from device_support import assert_identical, bytes_of, run_python


def state_of(seed, offset):
    return torch.tensor(list(struct.pack("=Qq", seed, offset)), dtype=torch.uint8)


def test_the_state_is_the_seed_and_the_offset():
    generator = torch.Generator("npu")
    assert generator.initial_seed() == torch.Generator().initial_seed()
    generator.manual_seed(2**63 + 5)
    torch.rand(3, device="npu", generator=generator)
    torch.randn(30000, device="npu", generator=generator)
    assert_identical(generator.get_state(), state_of(2**63 + 5, 24))
    assert generator.get_offset() == 24
    generator.set_state(state_of(9, 8)[:8])
    assert_identical(generator.get_state(), state_of(9, 0))


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (state_of(1, 6), "multiple of 4"),
        (torch.get_rng_state(), "wrong size"),
        (torch.zeros(4), "ByteTensor"),
    ],
)
def test_a_bad_state_is_refused_and_changes_nothing(state, message):
    generator = torch.Generator("npu").set_state(state_of(3, 4))
    with pytest.raises((RuntimeError, TypeError), match=message):
        generator.set_state(state)
    assert_identical(generator.get_state(), state_of(3, 4))


def test_a_stored_state_replays_in_every_release():
    torch.npu.set_rng_state(state_of(2027, 120))
    assert (torch.rand(3, device="npu") * 2**24).tolist() == [15029497, 5930984, 1764719]
    assert torch.randn(3, device="npu").view(torch.int32).tolist() == [
        1055743203,
        -1079584909,
        -1096066494,
    ]
    assert torch.randint(1000, (3,), device="npu").tolist() == [524, 257, 174]
    assert torch.randperm(6, device="npu").tolist() == [0, 2, 4, 5, 3, 1]
    assert F.dropout(torch.ones(8, device="npu")).tolist() == [0, 2, 2, 2, 2, 0, 0, 0]
    assert torch.empty(3, device="npu").geometric_(0.01).tolist() == [209, 152, 45]


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, torch.Generator.clone_state, lambda g: pickle.loads(pickle.dumps(g))],
)
def test_a_copied_generator_goes_on_alike(duplicate):
    generator = torch.Generator("npu:1").set_state(state_of(5, 36))
    twin = duplicate(generator)
    assert twin.device == generator.device
    assert_identical(*(torch.rand(5, device="npu:1", generator=g) for g in (generator, twin)))


def test_each_device_has_its_own_generator():
    torch.manual_seed(11)
    first = torch.rand(9, device="npu:0")
    assert [g.get_offset() for g in torch.npu.default_generators] == [12, 0]
    assert_identical(torch.rand(9, device="npu:1"), first)
    with torch.npu.device(1):
        torch.npu.manual_seed(12)
        assert torch.npu.initial_seed() == 12
    assert torch.npu.initial_seed() == 11
    torch.npu.seed()
    assert [g.initial_seed() in (11, 12) for g in torch.npu.default_generators] == [False, True]
    torch.npu.seed_all()
    assert_identical(*torch.npu.random.get_rng_state_all())


@pytest.mark.parametrize("device", [1, "npu:1", torch.device("npu", 1)])
def test_states_are_saved_and_restored_by_device(device):
    torch.npu.set_rng_state_all([state_of(1, 4), state_of(2, 8).npu()])
    assert_identical(torch.npu.get_rng_state(device), state_of(2, 8))
    torch.npu.set_rng_state(state_of(3, 0), device)
    assert_identical(torch.npu.get_rng_state(), state_of(1, 4))
    assert torch.npu.default_generators[1].initial_seed() == 3


def test_fork_rng_restores_the_devices():
    before = torch.stack(torch.npu.get_rng_state_all())
    with torch.random.fork_rng(devices=[0, 1], device_type="npu"):
        torch.manual_seed(99)
        torch.rand(2, device="npu:1")
    assert_identical(torch.stack(torch.npu.get_rng_state_all()), before)


def test_unseeded_devices_differ_and_seeding_leaves_the_visible_devices_open():
    run_python("""
        import os, torch
        assert len({generator.initial_seed() for generator in torch.npu.default_generators}) == 2
        torch.manual_seed(4)
        os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "1"
        assert len(torch.npu.default_generators) == 1 and torch.npu.initial_seed() == 4
    """)


def test_threads_never_get_the_same_draw():
    with ThreadPoolExecutor(4) as pool:
        draws = list(pool.map(lambda _: bytes_of(torch.rand(4, device="npu")), range(400)))
    assert len(set(draws)) == 400


def attend(x):
    heads = x.cumsum(1)[None, None]
    return F.scaled_dot_product_attention(heads, heads, heads, dropout_p=0.5)


def recur(x):
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        layers = torch.nn.LSTM(8, 8, num_layers=2, dropout=0.5).to(x.device)
    return layers(x)[0]


def drop_nested(x):
    return F.dropout(torch.nested.as_nested_tensor([x, x[1:]])).to_padded_tensor(0)


# Each takes a tensor of halves. Those in the first table also take a generator.
TAKES_GENERATOR = {
    "uniform_": lambda x, **g: x.uniform_(**g),
    "normal_": lambda x, **g: x.normal_(**g),
    "random_": lambda x, **g: x.random_(**g),
    "bernoulli_": lambda x, **g: x.bernoulli_(0.5, **g),
    "bernoulli": lambda x, **g: torch.bernoulli(x, **g),
    "bernoulli out": lambda x, **g: torch.bernoulli(x, out=x.new_empty(0), **g),
    "rand_like": lambda x, **g: torch.rand_like(x, **g),
    "randn_like": lambda x, **g: torch.randn_like(x, **g),
    "randint_like": lambda x, **g: torch.randint_like(x, 9, **g),
    "rand out": lambda x, **g: torch.rand(x.shape, out=x, **g),
    "randn out": lambda x, **g: torch.randn(x.shape, out=x, **g),
    "randint out": lambda x, **g: torch.randint(9, x.shape, out=x, **g),
    "randperm": lambda x, **g: torch.randperm(30, device=x.device, **g),
    "normal": lambda x, **g: torch.normal(x, x, **g),
    "multinomial": lambda x, **g: torch.multinomial(x, 4, **g),
    "multinomial with replacement": lambda x, **g: torch.multinomial(x, 4, True, **g),
    "exponential_": lambda x, **g: x.exponential_(**g),
    "geometric_": lambda x, **g: x.geometric_(0.2, **g),
    "cauchy_": lambda x, **g: x.cauchy_(**g),
    "log_normal_": lambda x, **g: x.log_normal_(**g),
    "poisson": lambda x, **g: torch.poisson(x, **g),
    "binomial": lambda x, **g: torch.binomial(x * 20, x, **g),
    "gamma": lambda x, **g: torch._standard_gamma(x, **g),
    "dirichlet": lambda x, **g: torch._sample_dirichlet(x, **g),
    "rrelu": lambda x, **g: torch.rrelu(-x, training=True, **g),
    "trunc_normal_": lambda x, **g: torch.nn.init.trunc_normal_(x, **g),
}
TAKES_NONE = {
    "dropout": F.dropout,
    "dropout in place": lambda x: F.dropout(x, inplace=True),
    "dropout1d": lambda x: F.dropout1d(x.reshape(64, 1)),
    "alpha_dropout": lambda x: F.alpha_dropout(x, training=True),
    "nested dropout": drop_nested,
    "gumbel_softmax": F.gumbel_softmax,
    "fractional_max_pool2d": lambda x: F.fractional_max_pool2d(
        x.cumsum(1).view(4, 1, 16).mT.expand(4, 16, 16), 2, 6
    ),
    "attention": attend,
    "lstm": recur,
}


def halves():
    return torch.full((8, 8), 0.5, device="npu:1")


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("name", [*TAKES_GENERATOR, *TAKES_NONE])
def test_an_operator_draws_from_its_devices_generator_alone(name):
    draw = (TAKES_GENERATOR | TAKES_NONE)[name]
    torch.manual_seed(1)
    others = torch.cat([torch.get_rng_state(), torch.npu.get_rng_state(0)])
    first, second = draw(halves()), draw(halves())
    assert first.device == torch.device("npu:1")
    assert bytes_of(first) != bytes_of(second)
    assert_identical(torch.cat([torch.get_rng_state(), torch.npu.get_rng_state(0)]), others)
    torch.npu.manual_seed_all(1)
    assert_identical(draw(halves()), first)
    torch.npu.manual_seed_all(1 + 2**32)
    assert bytes_of(draw(halves())) != bytes_of(first)


@pytest.mark.parametrize("name", TAKES_GENERATOR)
def test_an_operator_takes_only_a_generator_of_its_device(name):
    draw = TAKES_GENERATOR[name]
    torch.manual_seed(1)
    found = [draw(halves(), generator=torch.Generator(d).manual_seed(1)) for d in ("npu", "npu:1")]
    assert torch.npu.default_generators[1].get_offset() == 0
    assert_identical(*found)
    assert_identical(found[0], draw(halves()))
    with pytest.raises(RuntimeError, match="Expected a 'npu' device type for generator"):
        draw(halves(), generator=torch.Generator())
    with pytest.raises(RuntimeError, match="generator for npu:1 but found one for npu:0"):
        draw(halves(), generator=torch.Generator("npu:0"))


def test_the_cpu_refuses_a_device_generator():
    with pytest.raises(RuntimeError, match="Expected a 'cpu' device type for generator"):
        torch.rand(2, generator=torch.Generator("npu"))


def test_every_cpu_kernel_that_draws_can_be_given_a_generator():
    """A kernel that cannot would draw from the CPU's, so it needs one of our own."""
    handled = {
        "aten::native_dropout",
        # These two never draw: with dropout, attention takes its composite form.
        "aten::_fused_sdp_choice",
        "aten::_scaled_dot_product_flash_attention_for_cpu",
    }
    unreachable = set()
    for name in torch._C._dispatch_get_registrations_for_dispatch_key("CPU"):
        if name.startswith("aten::"):
            packet, _, overload = name.removeprefix("aten::").partition(".")
            op = getattr(getattr(torch.ops.aten, packet), overload or "default")
            if torch.Tag.nondeterministic_seeded in op.tags and "Generator" not in str(op._schema):
                unreachable.add(name)
    assert unreachable == handled


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing_replays_exactly(reentrant):
    def block(x):
        return F.dropout(attend(F.dropout(x))) * torch.empty_like(x).exponential_()

    gradients = []
    for run in block, lambda x: checkpoint(block, x, use_reentrant=reentrant):
        torch.manual_seed(3)
        x = torch.randn(8, 8, device="npu:1", requires_grad=True)
        loss = run(x).square().sum()
        torch.rand(1, device="npu:1")
        loss.backward()
        gradients.append(x.grad)
    assert_identical(*gradients)
