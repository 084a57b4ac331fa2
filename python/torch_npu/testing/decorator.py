"""Turns one test method into one for each dtype and format."""

import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any

import torch

from .common_utils import Test


def _vary(word: str, values: tuple[object, ...]) -> Callable[[Test], Test]:
    if not values:
        raise ValueError(f"name at least one {word}")

    def mark(test: Test) -> Test:
        vars(test).setdefault("_variants", {})[word] = values
        return test

    return mark


def Dtypes(*dtypes: torch.dtype) -> Callable[[Test], Test]:
    """Gives the values of the method's parameter that has "dtype" in its name."""
    return _vary("dtype", dtypes)


def Formats(*formats: int) -> Callable[[Test], Test]:
    """Gives the values of the method's parameter that has "format" in its name."""
    return _vary("format", formats)


def _parameter(test: Test, word: str) -> str:
    names = [name for name in inspect.signature(test).parameters if word in name]
    if len(names) != 1:
        raise TypeError(f"{test.__name__} needs one parameter named like {word!r}, not {names}")
    return names[0]


def _bind(test: Test, arguments: dict[str, Any]) -> Test:
    return functools.wraps(test)(lambda self: test(self, **arguments))


def instantiate_tests(cls: type) -> type:
    """Replaces each method marked with Dtypes or Formats by ones named like test_add_float32_29."""
    for name, test in list(vars(cls).items()):
        variants = dict(sorted(getattr(test, "_variants", {}).items()))
        if not variants:
            continue
        delattr(cls, name)
        parameters = [_parameter(test, word) for word in variants]
        device = {"device": "npu"} if "device" in inspect.signature(test).parameters else {}
        for values in itertools.product(*variants.values()):
            suffix = "".join(f"_{value}".replace("torch.", "") for value in values)
            arguments = dict(zip(parameters, values, strict=True)) | device
            setattr(cls, name + suffix, _bind(test, arguments))
    return cls
