"""The foothill command, on the files and mistakes that its users bring."""

import fcntl
import json
import os
import pty
import resource
import shlex
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import foothill
from foothill import cli
from host.layouts import SHAPES, reference_pack, sample

MATRIX = sample((45, 70), np.float16)
PACKED = reference_pack(MATRIX, "FRACTAL_NZ")
COMMAND = [sys.executable, "-m", "foothill"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # pytest keeps its own handlers
    np.save("matrix.npy", MATRIX)
    np.save("packed.npy", PACKED)
    PACKED.tofile("packed.bin")
    save_file(checkpoint(), "model.safetensors", {"format": "pt"})


def checkpoint():
    values = torch.from_numpy(sample((19, 37, 3, 2), np.float32))
    return {
        "conv.weight": values,
        "linear.weight": values[:, :, 0, 0].bfloat16(),
        "linear.bias": values[:, 0, 0, 0].clone(),
        "权重 fp8": values[:, :, 1, 1].to(torch.float8_e4m3fn),
        "ids": torch.arange(70000, 70006).reshape(2, 3),
        "step": torch.tensor(3.0),
        "empty": torch.zeros(0, 5),
        "fp4": torch.arange(6, dtype=torch.uint8).reshape(2, 3).view(torch.float4_e2m1fn_x2),
    }


def run(line):
    assert cli.main(shlex.split(line)) == 0


def header_of(path):
    data = Path(path).read_bytes()
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])


def snapshot():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize(("format", "shape"), SHAPES.items())
def test_npy_goes_to_each_format_and_back(format, shape):
    values = sample(shape, np.float32)
    np.save("in.npy", values)
    run(f"convert in.npy mid.npy --to {format} --c0 8".removesuffix("--c0 8" * (format == "NDHWC")))
    np.testing.assert_array_equal(np.load("mid.npy"), reference_pack(values, format, 8))
    run(f"convert mid.npy out.npy --from {format} --shape '{shape}'")
    assert Path("out.npy").read_bytes() == Path("in.npy").read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        "--from FRACTAL_NZ --shape 45,70 --dtype float16",
        "--from nz --shape 45x70 --dtype FP16",
        "--from 29 --shape '[45, 70]' --dtype torch.float16",
        "--from Fractal_Nz --shape 'torch.Size([45, 70])' --dtype half",
        "--from NZ --shape '45\N{FULLWIDTH COMMA}70' --dtype float16 --to NCHW",
    ],
)
def test_a_raw_dump_is_read_however_it_is_described(options):
    run(f"convert packed.bin out.npy {options}")
    np.testing.assert_array_equal(np.load("out.npy"), MATRIX, strict=True)


@pytest.mark.parametrize("dtype", ["<f2", ">f2"])
@pytest.mark.parametrize("order", "CF")
def test_byte_order_and_fortran_order_make_no_difference(dtype, order):
    np.save("输入 a.npy", MATRIX.astype(dtype, order))
    np.save("b.npy", PACKED.astype(dtype, order))
    run("convert '输入 a.npy' 'выход b.BIN' --to NZ")
    run("convert '输入 a.npy' plain.bin")
    run("convert b.npy back.bin --from NZ --shape 45,70 --dtype float16")
    assert Path("выход b.BIN").read_bytes() == PACKED.tobytes()
    assert Path("plain.bin").read_bytes() == Path("back.bin").read_bytes() == MATRIX.tobytes()


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2"])
def test_extension_dtypes_travel_as_void_items(name):
    expected = MATRIX.astype(getattr(ml_dtypes, name))
    run(f"convert matrix.npy mid.npy --to NZ --cast {name}")
    assert np.load("mid.npy").dtype == f"V{expected.itemsize}"
    run("convert mid.npy void.npy --from NZ --shape 45,70")
    assert np.load("void.npy").tobytes() == expected.tobytes()
    run(f"convert mid.npy out.npy --from NZ --shape 45,70 --dtype {name} --cast float32")
    np.testing.assert_array_equal(np.load("out.npy"), expected.astype(np.float32), strict=True)


def test_one_blocked_format_goes_to_another():
    run("convert packed.npy out.npy --from NZ --shape 45,70 --to NZ --c0 4")
    np.testing.assert_array_equal(np.load("out.npy"), reference_pack(MATRIX, "FRACTAL_NZ", 4))


def test_a_checkpoint_goes_through_formats_and_comes_back_byte_for_byte():
    run("convert model.safetensors nz.safetensors --to NZ")
    packed, original = load_file("nz.safetensors"), checkpoint()
    for name in ("conv.weight", "linear.weight", "权重 fp8", "ids"):
        bits = original[name].view(getattr(torch, f"int{8 * original[name].itemsize}"))
        expected = reference_pack(bits.numpy(), "FRACTAL_NZ")
        np.testing.assert_array_equal(packed[name].view(bits.dtype), expected, strict=True)
    assert torch.equal(packed["linear.bias"], original["linear.bias"])
    with safe_open("nz.safetensors", "pt") as file:
        assert file.metadata()["format"] == "pt"

    run("convert nz.safetensors mixed.safetensors --to FRACTAL_Z --c0 8")
    shapes = {name: [*tensor.shape] for name, tensor in load_file("mixed.safetensors").items()}
    assert shapes["conv.weight"] == [30, 2, 16, 8]
    assert shapes["linear.weight"] == [3, 2, 16, 16]
    run("convert mixed.safetensors mixed.safetensors --force")
    assert Path("mixed.safetensors").read_bytes() == Path("model.safetensors").read_bytes()


def write_version_1(record):
    entry = {"dtype": "U8", "shape": [2, 1, 16, 2], "data_offsets": [0, 64]}
    header = json.dumps({"__metadata__": {"foothill": record}, "w": entry}).encode()
    data = b"\1\2\4\5".ljust(32, b"\0") + b"\3\0\6\0".ljust(32, b"\0")
    Path("old.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)


VERSION_1 = '{"version":1,"tensors":{"w":{"format":"FRACTAL_NZ","c0":2,"shape":[2,3]}}}'


def test_version_1_of_the_packed_format_is_pinned():
    write_version_1(VERSION_1)
    run("convert old.safetensors w.npy")
    assert np.load("w.npy").tolist() == [[1, 2, 3], [4, 5, 6]]
    run("convert w.npy new.safetensors --to NZ --c0 2")
    assert header_of("new.safetensors") == header_of("old.safetensors")


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ('"version":1', '"version":2', "it has version 2"),
        ("[2,3]", "[2,5]", "is stored as [3, 1, 16, 2], but w is [2, 1, 16, 2]"),
        ('"w"', '"v"', "'v' is missing"),
        ("}}}", "", "cannot use its record"),
    ],
)
def test_a_bad_record_is_refused(old, new, text, capsys):
    write_version_1(VERSION_1.replace(old, new))
    check_refused("convert old.safetensors out.safetensors", text, capsys)


def test_only_and_cast_choose_what_changes():
    run("convert model.safetensors out.safetensors --to NZ --only 'lin*' --only ids --cast fp16")
    found = {name: (t.dtype, t.dim()) for name, t in load_file("out.safetensors").items()}
    assert found["linear.weight"] == (torch.float16, 4)
    assert found["linear.bias"] == (torch.float16, 1)
    assert found["ids"] == (torch.int64, 4)
    assert found["step"] == (torch.float32, 0)
    run("convert out.safetensors weight.npy --only linear.weight")
    np.testing.assert_array_equal(np.load("weight.npy"), checkpoint()["linear.weight"].half())


def check_refused(line, text, capsys):
    before = snapshot()
    try:
        status = cli.main(shlex.split(line))
    except SystemExit as stop:
        status = stop.code
    message = capsys.readouterr().err
    assert status != 0
    assert text in message
    assert message.count("\n") == 1
    assert snapshot() == before


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("matrix.npy packed.npy", "packed.npy exists; use --force"),
        ("absent.npy out.npy", "absent.npy: No such file"),
        ("matrix.npy absent/out.npy", "absent/out.npy: No such file"),
        ("matrix.npy out.txt", "must end in .npy, .bin or .safetensors"),
        ("matrix.npy out.npy --to NX", "unknown format 'NX'"),
        ("matrix.npy out.npy --to NDC1HWC0", "needs rank 5"),
        ("matrix.npy out.npy --c0 8", "--c0 needs a format with blocks"),
        ("matrix.npy out.npy --to NZ --c0 0", "C0 is 0"),
        ("matrix.npy out.npy --dtype int16", "holds float16, not int16"),
        ("matrix.npy out.npy --cast f16", "'f16' names no"),
        ("matrix.npy out.npy --cast float8_e3m4", "matrix: there is no cast from float16 to"),
        ("matrix.npy out.npy --to NHWC", "NHWC is only a label"),
        ("matrix.npy out.safetensors --cast complex128", "cannot hold complex128"),
        ("packed.npy out.npy --shape 48,80", "name its format with --from"),
        ("packed.npy out.npy --from NZ", "needs --shape"),
        ("packed.npy out.npy --from NZ --shape 70,45", "stored as [3, 5, 16, 16]"),
        ("packed.npy out.npy --from NZ --shape 45,70 --c0 8", "stored as [9, 3, 16, 8]"),
        ("packed.npy out.npy --from NZ --shape 45.70", "'45.70' is not a shape"),
        ("packed.bin out.npy --from NZ --shape 45,70", "needs --shape and --dtype"),
        ("packed.bin out.npy --shape 45,70 --dtype fp16", "7680 bytes, but float16 [45, 70] in ND"),
        ("model.safetensors out.npy", "one tensor, not 8"),
        ("model.safetensors out.safetensors --only 'x*'", "matches 'x*'"),
        ("model.safetensors out.safetensors --from NZ", "describes itself"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(line, text, capsys):
    check_refused(f"convert {line}", text, capsys)


@pytest.mark.parametrize("name", ["matrix.npy", "model.safetensors"])
@pytest.mark.parametrize("kept", [0, 5, 40, -1])
def test_a_truncated_file_is_named_as_such(name, kept, capsys):
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    check_refused(f"convert {name} out.safetensors", f"{name} is truncated", capsys)


def test_pickles_and_invalid_checkpoints_are_refused(capsys):
    np.save("objects.npy", np.array([{}, []], object))
    check_refused("convert objects.npy out.npy", "pickled", capsys)
    path = Path("model.safetensors")
    path.write_bytes(path.read_bytes().replace(b"[19,37]", b"[19,38]"))
    check_refused("info model.safetensors", "not a valid safetensors file", capsys)


def test_a_tensor_cannot_take_the_name_of_the_metadata(capsys):
    np.save("__metadata__.npy", MATRIX)
    check_refused("convert __metadata__.npy out.safetensors", "named __metadata__", capsys)


def test_float8_e5m2_is_read_as_numpy_saves_it():
    values = MATRIX.astype(ml_dtypes.float8_e5m2)
    np.save("e5m2.npy", values)
    run("convert e5m2.npy out.npy --dtype float8_e5m2 --cast float32")
    np.testing.assert_array_equal(np.load("out.npy"), values.astype(np.float32))


def test_replacing_a_file_keeps_its_permissions():
    os.chmod("packed.npy", 0o600)
    run("convert matrix.npy packed.npy --force")
    assert os.stat("packed.npy").st_mode & 0o777 == 0o600
    np.testing.assert_array_equal(np.load("packed.npy"), MATRIX)


def test_running_out_of_room_loses_nothing():
    before = snapshot()
    result = subprocess.run(
        [*COMMAND, "convert", "matrix.npy", "packed.npy", "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (1, "foothill: packed.npy: File too large\n")
    assert snapshot() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT])
def test_an_interrupt_while_writing_loses_nothing(number):
    code = f"""
import signal, sys
from foothill import _host, cli
signal.signal({number}, signal.SIG_DFL)
_host.pack = lambda *arguments, out: signal.raise_signal({number})
sys.exit(cli.main("convert matrix.npy packed.npy --to NZ --force".split()))
"""
    before = snapshot()
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (128 + number, "foothill: interrupted\n")
    assert snapshot() == before


def test_a_terminal_gets_a_progress_bar():
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([*COMMAND, "convert", "matrix.npy", "out.npy"], stderr=terminal, check=True)
    os.close(terminal)
    assert b"0%|" in os.read(reader, 4096)
    os.close(reader)


@pytest.mark.parametrize("line", ["--help", "info", "convert model.safetensors out.safetensors"])
def test_the_installed_command_makes_no_slow_import(line):
    result = subprocess.run(
        [Path(sys.executable).with_name("foothill"), *line.split()],
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {entry.split("|")[-1].strip() for entry in result.stderr.splitlines()}
    assert "foothill.cli" in imported
    assert not imported & {"torch", "ml_dtypes"}


def test_info_shows_the_settings():
    settings = {"FOOTHILL_SOC": "Ascend310P3", "FOOTHILL_DEVICES": "3", "FOOTHILL_ISA": "generic"}
    text = subprocess.check_output([*COMMAND, "info"], env=os.environ | settings, text=True)
    facts = dict(line.replace(",", "").split()[:2] for line in text.splitlines())
    expected = {"version": foothill.__version__, "chip": "Ascend310P3", "devices": "3"}
    assert facts.items() >= (expected | {"ISA": "generic"}).items()


def test_info_lists_tensors_and_keeps_their_names_as_text(capsys):
    save_file({"a\n\x1b[2J": torch.zeros(15, 17)}, "odd.safetensors")
    run("convert odd.safetensors nz.safetensors --to NZ")
    run("info nz.safetensors")
    row = " ".join(capsys.readouterr().out.splitlines()[1].split())
    assert row == r"a\n\x1b[2J float32 FRACTAL_NZ 16 [15, 17] [2, 1, 16, 16] 2048 1028 (50.2%)"


def test_layout_draws_the_tiles(capsys):
    run("layout nz 20x36 --dtype float16")
    facts, picture = capsys.readouterr().out.split("\n\n")
    assert "storage shape  [3, 2, 16, 16]\nbytes          3072\npadding        1632" in facts
    assert picture.splitlines()[-5:] == [
        "       +--------+--------+--------+",
        "16-19  |512     |1536    |2560    |",
        "       |########|########|##......|",
        "       |........|........|........|",
        "       +--------+--------+--------+",
    ]


@pytest.mark.parametrize(
    ("format", "shape"), [*SHAPES.items(), ("NZ", (10**9, 10**9)), ("NZ", (0, 1)), ("3", (5,))]
)
def test_every_picture_fits_a_terminal(format, shape, capsys):
    run(f"layout {format} '{shape}' --dtype int8")
    lines = capsys.readouterr().out.splitlines()
    assert 7 < len(lines) <= 30
    assert max(map(len, lines)) <= 80
