"""Every way of installing gives a working product, in a new environment outside the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def manual_block(language):
    page = (ROOT / "docs" / "extensions.md").read_text()
    return re.search(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The wheel is built from the sdist, and both from what is committed."""
    folder = tmp_path_factory.mktemp("sources")
    run("git", "clone", ROOT, "clone", cwd=folder)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, "clone", cwd=folder)
    return {
        "git": f"git+{ROOT.as_uri()}",
        "sdist": next(folder.glob("*.tar.gz")),
        "wheel": next(folder.glob("*.whl")),
    }


@pytest.mark.parametrize("source", ["git", "sdist", "wheel"])
def test_installed_product_works_and_leaves_a_real_torch_npu_alone(sources, source, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    scripts = tmp_path / "env" / "bin"

    def python(*arguments):
        return run(scripts / "python", *arguments, cwd=tmp_path)

    python("-m", "pip", "install", "--no-compile", sources[source])
    assert "matches the CPU's" in python(ROOT / "examples" / "demo.py")
    assert "Ascend910B3" in run(scripts / "foothill", "info", cwd=tmp_path)

    (tmp_path / "setup.py").write_text(manual_block("py"))
    (tmp_path / "noise.cpp").write_text(manual_block("cpp"))
    python("setup.py", "build_ext", "--inplace")
    use = "import torch; torch.ops.load_library('noise.abi3.so'); print(torch.ops.example.noise(3))"
    assert "device='npu:0'" in python("-c", use)

    packages = Path(python("-c", "import site; print(site.getsitepackages()[0], end='')"))
    assert not (packages / "torch_npu").exists()
    (packages / "torch_npu").mkdir()
    (packages / "torch_npu" / "__init__.py").write_text("REAL = True")
    probe = "import torch, torch_npu; print(torch_npu.REAL, hasattr(torch, 'npu'))"
    assert python("-c", probe) == "True False\n"
    python("-m", "pip", "uninstall", "--yes", "foothill")
    assert python("-c", probe) == "True False\n"
    # pip leaves an empty folder behind.
    left = [*packages.glob("foothill*"), *packages.glob("foothill*/**/*")]
    assert [path for path in left if path.is_file()] == []
