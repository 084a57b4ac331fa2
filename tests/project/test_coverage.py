"""docs/coverage.md is true, and complete."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest
import torch

import torch_npu
from device_support import run_python

PAGE = (Path(__file__).parents[2] / "docs" / "coverage.md").read_text()


def names_under(heading):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(.+?)` \|.*\|(.*)\|$", section, re.MULTILINE)
    assert rows
    return [f"{owner}.{name}" for owner, names in rows for name in re.findall("`(.+?)`", names)]


def test_provided_names_exist():
    # In a process of its own, since importing some of them changes PyTorch.
    code = "import pkgutil, sys; print(len([*map(pkgutil.resolve_name, sys.argv[1:])]))"
    names = names_under("Provided")
    assert run_python(code, *names).stdout == f"{len(names)}\n"


@pytest.mark.parametrize("name", names_under("Raising NotImplementedError"))
def test_unimplemented_names_say_so(name):
    with pytest.raises(NotImplementedError, match=name):
        pkgutil.resolve_name(name)()


@pytest.mark.parametrize("name", names_under("Absent"))
def test_absent_names_are_absent(name):
    with pytest.raises(AttributeError, match=name.rpartition(".")[2]):
        pkgutil.resolve_name(name)


@pytest.mark.parametrize(("prefix", "module"), [("torch_npu", torch_npu), ("torch.npu", torch.npu)])
def test_every_public_name_is_listed(prefix, module):
    listed = names_under("Provided") + names_under("Raising NotImplementedError")
    covered = {name.removeprefix(f"{prefix}.").partition(".")[0] for name in listed}
    public = {n for n, v in vars(module).items() if n[0] != "_" and not inspect.ismodule(v)}
    assert public - covered == set()
