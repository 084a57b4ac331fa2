"""Helpers for test files written against torch_npu.

Importing the package points PyTorch's device-generic tests at the NPU.
"""

import os

from torch.testing._internal import common_device_type as _device_tests

os.environ["PYTORCH_TESTING_DEVICE_FOR_CUSTOM"] = "privateuse1"
os.environ["PYTORCH_TESTING_DEVICE_EXCEPT_FOR"] = "cuda,cpu"
_device_tests.onlyCUDA = _device_tests.onlyPRIVATEUSE1
