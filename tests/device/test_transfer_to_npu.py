"""A script written for CUDA runs on the device. The import needs a process of its own."""

from device_support import run_python

CUDA_SCRIPT = """
import io, pickle, sys, torch
from torch_npu.contrib import transfer_to_npu

assert torch.cuda.is_available() and torch.cuda.device_count() == 2
device = torch.device("cuda:1")
torch.cuda.set_device(device)
assert torch.cuda.get_device_name(device) == "Ascend910B3"
torch.cuda.manual_seed_all(1)

model = torch.nn.Sequential(torch.nn.Linear(4, 8, device="cuda"), torch.nn.Linear(8, 1).cuda())
model.to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.05)
scaler = torch.amp.GradScaler("cuda", init_scale=4.0)
x = torch.randn(16, 4, device=device, generator=torch.Generator(device="cuda"))
losses = []
for _ in range(20):
    optimizer.zero_grad()
    with torch.autocast(device_type="cuda"):
        output = model(x)
    loss = output.float().pow(2).mean()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    losses.append(loss.item())
assert output.dtype == torch.float16 and output.is_cuda and losses[-1] < losses[0]
with torch.cuda.amp.autocast():
    assert model(x).dtype == torch.float16
assert torch.cuda.amp.GradScaler().scale(loss).device.type == "npu"

side = torch.cuda.Stream(device)
with torch.cuda.device("cuda:1"), torch.cuda.stream(side):
    uploaded = torch.ones(3).pin_memory().cuda(non_blocking=True)
torch.cuda.current_stream().wait_stream(side)
with torch.device("cuda"):
    implicit = torch.ones(1)
saved = io.BytesIO()
torch.save(torch.ones(1), saved)
saved.seek(0)
for tensor in (
    uploaded,
    implicit,
    torch.load(saved, map_location="cuda:1"),
    torch.cuda.FloatTensor([1]),
    torch.ones(1).type("torch.cuda.HalfTensor"),
    torch.ones(1).new_zeros(2, device="cuda"),
    torch.ones(1).to(1),
    torch.ones(1, device=1),
    torch.fft.rfftfreq(4, device="cuda"),
    torch.ones(1).untyped_storage().cuda(),
):
    assert tensor.device == torch.device("npu:1")
assert pickle.loads(pickle.dumps(torch.zeros)) is torch.zeros
assert torch.cuda.max_memory_allocated(device) > 0 and not torch.ones(1).is_cuda

kinds = torch.profiler.ProfilerActivity
with torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA]) as profile:
    x.cpu()
assert "npu::device_to_host" in {row.key for row in profile.key_averages()}
assert torch.jit.script(torch.nn.GRUCell(4, 2).cuda())(x).is_cuda

torch.distributed.init_process_group("nccl", f"file://{sys.argv[1]}", rank=0, world_size=1)
assert torch.distributed.get_backend() == "hccl"
torch.distributed.all_reduce(uploaded)
torch.distributed.destroy_process_group()
"""


def test_a_cuda_script_runs_on_the_npu(tmp_path):
    run_python(CUDA_SCRIPT, tmp_path / "rendezvous")
