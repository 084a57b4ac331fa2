"""A long, threaded run must not grow the process."""

from device_support import run_python

SOAK = """
    import random, resource, threading, warnings
    import torch, torch_npu

    def resident_mb():
        with open("/proc/self/statm") as statm:
            return int(statm.read().split()[1]) * resource.getpagesize() / 2**20

    def work(seed, count):
        rng = random.Random(seed)
        device = f"npu:{seed % 2}"
        with torch.npu.device(device), torch.npu.stream(torch.npu.Stream()):
            x = torch.ones(4, 4, device=device)
            operations = [
                lambda: torch.randn(rng.randint(1, 90), rng.randint(1, 90), device=device),
                lambda: torch_npu.npu_format_cast(x.clone(), 29),
                lambda: x.T.contiguous(),
                lambda: x.half().float(),
                lambda: x.tanh(),
                lambda: x.to("cpu", non_blocking=True).to(device, non_blocking=True),
                lambda: torch._foreach_copy_([x], [x.cpu()]) and x,
                lambda: torch.autograd.grad((y := x.detach().requires_grad_()).sin().sum(), y)[0],
                lambda: torch.npu.current_stream().record_event().synchronize() or x,
            ]
            for _ in range(count):
                x = rng.choice(operations)()
        finished.append(seed)

    def run(count):
        threads = [threading.Thread(target=work, args=(seed, count)) for seed in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        for device in range(2):
            torch.npu.synchronize(device)
        return resident_mb()

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    finished = []
    warm = run(3_000)
    print(run(25_000) - warm, torch.npu.memory_allocated(0) + torch.npu.memory_allocated(1))
    assert len(finished) == 8
"""


def test_a_hundred_thousand_operations_leave_memory_flat():
    growth_mb, still_allocated = map(float, run_python(SOAK).stdout.split())
    assert still_allocated == 0
    assert growth_mb < 8
