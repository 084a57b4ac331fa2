"""What `cmake --install` gives, used as a program outside the project would use it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import foothill

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "c"
EXPECTED = "7680 bytes of FRACTAL_NZ; row 0 runs from 0 to 69\n"


def run(*command, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | variables
    return subprocess.check_output(command, text=True, env=environment)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    build = ROOT / "build" / "c"  # shared with the C tests, so that nothing compiles twice
    installed = tmp_path_factory.mktemp("installed")
    run("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", "-DCMAKE_INSTALL_LIBDIR=lib")
    run("cmake", "--build", build, "--target", "foothill", "foothill_static")
    run("cmake", "--install", build, "--prefix", installed)
    return installed.rename(installed.with_name("moved"))


def test_find_package(prefix, tmp_path):
    run("cmake", "-S", EXAMPLE, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "pack_weights") == run(tmp_path / "pack_weights_static") == EXPECTED
    assert "[libfoothill.so.0.1]" in run("readelf", "-d", tmp_path / "pack_weights")
    assert "libfoothill" not in run("readelf", "-d", tmp_path / "pack_weights_static")


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="needs pkg-config")
def test_pkg_config(prefix, tmp_path):
    query = ["pkg-config", "--cflags", "--libs", "foothill"]
    flags = run(*query, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig").split()
    strict = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    run("cc", *strict, EXAMPLE / "pack_weights.c", *flags, "-o", tmp_path / "program")
    assert run(tmp_path / "program", LD_LIBRARY_PATH=f"{prefix}/lib") == EXPECTED


def test_each_header_stands_alone_in_c_and_cpp(prefix):
    headers = sorted((prefix / "include" / "foothill").glob("*.h"))
    assert len(headers) == len([*(ROOT / "include" / "foothill").iterdir()])
    for language in ("c", "c++"):
        run("cc", "-fsyntax-only", "-Werror", f"-I{prefix}/include", "-x", language, *headers)


@pytest.mark.parametrize(("name", "table"), [("libfoothill.so", "-D"), ("libfoothill.a", "-g")])
def test_only_fh_symbols_are_exported(prefix, name, table):
    lines = run("nm", table, "--defined-only", prefix / "lib" / name).splitlines()
    symbols = [line.split()[2] for line in lines if len(line.split()) == 3]
    assert "fh_copy" in symbols
    assert [symbol for symbol in symbols if not symbol.startswith("fh_")] == []


def test_the_wheel_holds_one_library_and_the_headers(tmp_path):
    package = Path(foothill.__file__).parent
    assert [path.name for path in (package / "lib").iterdir()] == ["libfoothill.so"]
    flags = [f"-I{package}/include", f"-L{package}/lib", "-lfoothill"]
    run("cc", EXAMPLE / "pack_weights.c", *flags, "-o", tmp_path / "program")
    assert run(tmp_path / "program", LD_LIBRARY_PATH=f"{package}/lib") == EXPECTED
