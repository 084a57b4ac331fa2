"""Describes the environment, for bug reports: python -m torch_npu.utils.collect_env."""

import torch
import torch.utils.collect_env

import foothill
import torch_npu


def get_cann_version(module: str = "CANN") -> str:
    """Returns the version of CANN whose behaviour is emulated. All its modules share it."""
    return torch_npu.npu.CANN_VERSION


def get_pretty_env_info() -> str:
    """Returns PyTorch's own report, and what is emulated."""
    names = [torch_npu.npu.get_device_name(i) for i in range(torch_npu.npu.device_count())]
    return (
        f"{torch.utils.collect_env.get_pretty_env_info()}\n\n"
        f"torch_npu version: {torch_npu.__version__} (Foothill {foothill.__version__})\n"
        f"CANN version: {get_cann_version()} (emulated)\n"
        f"NPUs: {', '.join(names) or 'none'}"
    )


def main() -> None:
    print(get_pretty_env_info())


if __name__ == "__main__":
    main()
