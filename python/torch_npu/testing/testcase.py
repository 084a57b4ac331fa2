"""The base class of torch_npu's tests, with its own rules of comparison."""

import os
import random
import sys
import unittest
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from numbers import Number
from typing import Any

import expecttest
import numpy as np
import torch

from .common_utils import set_npu_device

SEED = int(os.environ.get("SEED", "666"))

_SCALARS = (Number, np.bool_)
_ARRAYS = (torch.Tensor, np.ndarray, *_SCALARS)


def run_tests() -> None:
    """Runs the calling script's tests. With IN_CI=1, also writes JUnit XML under test-reports/."""
    runner = None
    if os.environ.get("IN_CI") == "1":
        import xmlrunner  # type: ignore[import-untyped]

        runner = xmlrunner.XMLTestRunner(output="test-reports")
    unittest.main(argv=sys.argv, testRunner=runner)


def _on_host(value: Any) -> torch.Tensor:
    if not isinstance(value, torch.Tensor):
        return torch.from_numpy(np.array(value))
    value = value.detach().cpu()
    return value.dequantize() if value.is_quantized else value.to_dense()


def _widened(x: torch.Tensor) -> torch.Tensor:
    return x.to(torch.complex128 if x.is_complex() else torch.float64)


def _distance(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """|x - y| in float64: zero for equal infinities and for two NaNs, infinite for one NaN."""
    wide_x, wide_y = _widened(x), _widened(y)
    distance = (wide_x - wide_y).abs().nan_to_num(nan=torch.inf, posinf=torch.inf)
    if x.dtype == y.dtype and not (x.is_floating_point() or x.is_complex()):
        # float64 cannot tell neighbouring integers apart above 2**53.
        return distance.clamp(min=1) * (x != y)
    return distance.masked_fill((wide_x == wide_y) | (wide_x.isnan() & wide_y.isnan()), 0)


class TestCase(expecttest.TestCase):
    """Selects the device once for the class, and seeds `torch` and `random` for each test."""

    npu_device: str
    precision = 1e-5
    exact_dtype = False

    @classmethod
    def setUpClass(cls) -> None:
        cls.npu_device = set_npu_device()

    def setUp(self) -> None:
        torch.manual_seed(SEED)
        random.seed(SEED)

    def _require(self, condition: Any, reason: str, message: str | None) -> None:
        if not condition:
            self.fail(f"{reason}: {message}" if message else reason)

    def _require_same(self, what: str, x: object, y: object, message: str | None) -> None:
        self._require(x == y, f"{what} differ, {x} != {y}", message)

    def assertRtolEqual(
        self,
        x: Any,
        y: Any,
        prec: float = 1e-4,
        prec16: float = 1e-3,
        auto_trans_dtype: bool = False,
        message: str | None = None,
    ) -> None:
        """Fails if over a fraction p of the elements is off by more than p, both in absolute and
        in relative terms. p is `prec16` for 16-bit floats, and `prec` otherwise.

        A few elements may therefore be arbitrarily wrong: use `torch.equal` to check a copy.
        """
        if isinstance(x, Sequence) and isinstance(y, Sequence):
            self._require_same("lengths", len(x), len(y), message)
            for left, right in zip(x, y, strict=True):
                self.assertRtolEqual(left, right, prec, prec16, auto_trans_dtype, message)
            return
        if isinstance(x, Sequence):
            x, y = y, x
        if isinstance(y, Sequence):
            y = torch.as_tensor(y, dtype=_on_host(x).dtype)
        numbers = isinstance(x, _SCALARS) and isinstance(y, _SCALARS)
        x, y = _on_host(x), _on_host(y)
        if numbers:
            x, y = _widened(x), _widened(y)
        elif auto_trans_dtype:
            x = x.to(y.dtype)
        self._require_same("shapes", x.shape, y.shape, message)
        self._require_same("dtypes", x.dtype, y.dtype, message)
        self._require(not x.is_complex(), f"cannot compare {x.dtype}", message)
        self._require(torch.equal(x.isnan(), y.isnan()), "NaN positions differ", message)

        distance = _distance(x, y)
        p = prec16 if x.dtype in (torch.float16, torch.bfloat16) else prec
        allowed = 0.0
        if x.dtype == torch.bool:
            wrong = int(distance.sum())
        elif x.dtype == torch.bfloat16:
            wrong = int((~torch.isclose(x, y, rtol=p, atol=p, equal_nan=True)).sum())
        else:
            floor = 6e-8 if x.dtype == torch.float16 else 1e-9
            size = torch.maximum(x.double().abs(), y.double().abs()).nan_to_num(nan=0) + floor
            wrong = min(int((distance > p).sum()), int((distance / size > p).sum()))
            allowed = p * x.numel()
        self._require(wrong <= allowed, f"{wrong} of {x.numel()} elements differ", message)

    def assertEqual(
        self,
        x: Any,
        y: Any,
        prec: float | str | None = None,
        message: str = "",
        allow_inf: bool = False,
        exact_dtype: bool | None = None,
    ) -> None:
        """Compares numbers and tensors to the absolute tolerance `prec`, and containers by item."""
        if isinstance(prec, str):
            message = prec
            prec = None
        prec = self.precision if prec is None else prec
        exact_dtype = self.exact_dtype if exact_dtype is None else exact_dtype

        if isinstance(x, _ARRAYS) and isinstance(y, _ARRAYS):
            self._assert_near(x, y, prec, message, allow_inf, exact_dtype)
        elif isinstance(x, Mapping) and isinstance(y, Mapping):
            self._require_same("keys", x.keys(), y.keys(), message)
            for key in x:
                self.assertEqual(x[key], y[key], prec, message, allow_inf, exact_dtype)
        elif all(isinstance(v, Iterable) and not isinstance(v, str | bytes | Set) for v in (x, y)):
            x, y = list(x), list(y)
            self._require_same("lengths", len(x), len(y), message)
            for left, right in zip(x, y, strict=True):
                self.assertEqual(left, right, prec, message, allow_inf, exact_dtype)
        else:
            super().assertEqual(x, y, message or None)

    def _assert_near(
        self, x: Any, y: Any, prec: float, message: str, allow_inf: bool, exact_dtype: bool
    ) -> None:
        if isinstance(x, _SCALARS) or isinstance(y, _SCALARS):
            for value in (x, y):
                if not isinstance(value, _SCALARS):
                    self._require_same("element counts", _on_host(value).numel(), 1, message)
            x, y = (v.item() if hasattr(v, "item") else v for v in (x, y))
            self._require(allow_inf or torch.inf not in (abs(x), abs(y)), "infinite", message)
            near = x == y or abs(x - y) <= prec
            self._require(near, f"{x} and {y} differ by more than {prec}", message)
            return
        x, y = _on_host(x), _on_host(y)
        self._require_same("shapes", x.shape, y.shape, message)
        if exact_dtype:
            self._require_same("dtypes", x.dtype, y.dtype, message)
        self._require(allow_inf or not _widened(x).isinf().any(), "infinite", message)
        worst = _distance(x, y.to(x.dtype)).max().item() if x.numel() else 0
        self._require(worst <= prec, f"elements differ by {worst}, more than {prec}", message)

    def assertNotEqual(
        self, x: Any, y: Any, prec: float | str | None = None, message: str = ""
    ) -> None:
        try:
            self.assertEqual(x, y, prec, allow_inf=True)
        except self.failureException:
            return
        self._require(False, "the values are equal", prec if isinstance(prec, str) else message)

    def assertWarns(self, call_fn: Callable[[], object], msg: str = "") -> None:  # type: ignore[override]
        """Fails unless `call_fn()` warns. Unlike unittest's method, it takes no category."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            call_fn()
        self._require(caught, "no warning was issued", msg)
