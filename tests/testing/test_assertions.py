"""The rules of comparison of torch_npu.testing.testcase.TestCase."""

import math
import os
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from torch_npu.testing import testcase

case = testcase.TestCase()
t = torch.tensor


def spoiled(count, size=20_000):
    x = torch.ones(size)
    x[:count] = 5
    return x


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (t([1.0, math.nan, math.inf]), t([1.00005, math.nan, math.inf])),
        (t([1e6]), t([1e6 + 50])),
        (t([1.0]).half(), t([1.0009]).half()),
        (np.arange(6)[::-1], np.arange(6)[::-1]),
        (np.ones(2, np.uint16), np.ones(2, np.uint16)),
        (1, 1.00001),
        (t([1.0, 2.0]), [1, 2]),
        ([t([True]), (t(1.0).bfloat16(),)], ([t([True]), [t(1.0).bfloat16()]])),
        (spoiled(2), spoiled(0)),
        (torch.empty(0, 3), torch.empty(0, 3)),
    ],
)
def test_rtol_equal_accepts(x, y):
    case.assertRtolEqual(x, y)


@pytest.mark.parametrize(
    ("x", "y", "reason"),
    [
        (t([1.0]), t([1.0009]), "1 of 1 elements"),
        (t([1.0]), t([math.inf]), "1 of 1 elements"),
        (t([-math.inf]), t([math.inf]), "1 of 1 elements"),
        (spoiled(3), spoiled(0), "3 of 20000 elements"),
        (spoiled(1).bfloat16(), spoiled(0).bfloat16(), "1 of 20000 elements"),
        (spoiled(1) > 1, spoiled(0) > 1, "1 of 20000 elements"),
        (t([0], dtype=torch.uint8), t([255], dtype=torch.uint8), "1 of 1 elements"),
        (t([math.nan]), t([1.0]), "NaN positions"),
        (t([1.0]), t([[1.0]]), "shapes"),
        (t([1.0]), t([1]), "dtypes"),
        (t([1j]), t([1j]), "cannot compare"),
        ([t(1.0)], [t(1.0), t(2.0)], "lengths"),
    ],
)
def test_rtol_equal_rejects(x, y, reason):
    with pytest.raises(AssertionError, match=f"{reason}.*: note"):
        case.assertRtolEqual(x, y, message="note")


def test_rtol_equal_options():
    case.assertRtolEqual(t([1.0]), t([1]), auto_trans_dtype=True)
    case.assertRtolEqual(t([1.0]), t([1.05]), 0.1)
    case.assertRtolEqual(t([1.0]).half(), t([1.05]).half(), prec16=0.1)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (t([1.0, math.nan]), t([1.000001, math.nan], dtype=torch.float64)),
        (t([[2]]), 2),
        (1.0, 1.000001),
        (torch.Size([2, 3]), [2, 3]),
        (t([1, 2]), [1, 2]),
        (t([1.0]).to(torch.float8_e4m3fn), t([1.0])),
        (np.ones(2), torch.ones(2)),
        ({"a": (t(1j), None)}, {"a": [t(1j), None]}),
        ({1, 2}, {2, 1}),
        (torch.float32, torch.float32),
        (torch.empty(0), torch.empty(0)),
    ],
)
def test_equal_accepts(x, y):
    case.assertEqual(x, y)
    with pytest.raises(AssertionError, match="are equal: note"):
        case.assertNotEqual(x, y, "note")


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (t([1e6]), t([1e6 + 1])),
        (t([2**60]), t([2**60 + 1])),
        (2**60, 2**60 + 1),
        (t([math.nan]), t([0.0])),
        (t([1.0]), t([math.inf])),
        (t([1j]), t([-1j])),
        (t([1, 1]), 1),
        (t([1]), t([[1]])),
        ((1, 2), (1, 2, 3)),
        ({"a": 1}, {"b": 1}),
        ("ab", ["a", "b"]),
    ],
)
def test_equal_rejects(x, y):
    with pytest.raises(AssertionError, match="note"):
        case.assertEqual(x, y, "note")
    case.assertNotEqual(x, y)


def test_equal_options():
    case.assertEqual([t(1.0)], [t(1.05)], 0.1)
    for infinite in (math.inf, t([math.inf])):
        case.assertEqual(infinite, infinite, allow_inf=True)
        with pytest.raises(AssertionError, match="infinite"):
            case.assertEqual(infinite, infinite)
    with pytest.raises(AssertionError, match="dtypes"):
        case.assertEqual([t(1.0)], [t(1)], exact_dtype=True)


def test_assert_warns_takes_a_callable():
    case.assertWarns(lambda: warnings.warn("careful", stacklevel=1))
    with pytest.raises(AssertionError, match="no warning"):
        case.assertWarns(lambda: None)


def test_run_tests_reports_a_failure_in_its_status_and_in_xml(tmp_path):
    script = """if True:
        import unittest
        from torch_npu.testing.testcase import run_tests

        class Sample(unittest.TestCase):
            def test_passes(self): pass
            def test_fails(self): self.fail()

        run_tests()
    """
    env = os.environ | {"IN_CI": "1"}
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True)
    assert run.returncode == 1
    (report,) = tmp_path.glob("test-reports/*.xml")
    suite = ElementTree.parse(report).getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
