"""The manual's snippets and the examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets():
    for page in PAGES:
        blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        for number, code in enumerate(blocks, 1):
            yield pytest.param(code, id=f"{page.name}-{number}")


def run_script(path, folder):
    done = subprocess.run(
        [sys.executable, path], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("code", list(snippets()))
def test_snippet_runs(code, tmp_path):
    (tmp_path / "snippet.py").write_text(code)
    run_script("snippet.py", tmp_path)


def test_demo_runs(tmp_path):
    output = run_script(ROOT / "examples" / "demo.py", tmp_path)
    assert "FRACTAL_NZ, 14400 bytes stored in 20480" in output
    assert "matches the CPU's" in output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
