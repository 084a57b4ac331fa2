"""The foothill command: its arguments, and how it ends."""

import argparse
import os
import re
import signal
import sys
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from .. import _host

_T = TypeVar("_T")
_FILES = ".npy, raw .bin or .safetensors"


def printable(text: str) -> str:
    """Keeps a name from a file on one line, and from steering the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _shape(text: str) -> tuple[int, ...]:
    # NFKC turns the full-width commas and brackets of a Chinese keyboard into ASCII.
    sizes = unicodedata.normalize("NFKC", text).strip().removeprefix("torch.Size").strip("[]() ")
    separator = r"\s*[,xX*\N{MULTIPLICATION SIGN}]\s*|\s+"
    if not re.fullmatch(rf"(\d+(({separator})\d+)*,?)?", sizes):
        raise ValueError(f"'{text}' is not a shape; write it as 45,70 or 45x70 or [45, 70]")
    return tuple(int(size) for size in re.findall(r"\d+", sizes))


def _format(text: str) -> str:
    return _host.format_names(text.strip())[0]


def _dtype(text: str) -> Any:
    from .tensors import Element

    return Element.named(text)


def _explained(parse: Callable[[str], _T]) -> Callable[[str], _T]:
    """Has argparse show the parser's own message."""

    def convert(text: str) -> _T:
        try:
            return parse(text)
        except (TypeError, ValueError) as error:
            raise argparse.ArgumentTypeError(error) from None

    return convert


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}\n")


def _build_parser() -> argparse.ArgumentParser:
    shape, format_, dtype = _explained(_shape), _explained(_format), _explained(_dtype)
    c0_help = "elements in a block (default: 32 for 1-byte dtypes, otherwise 16)"
    parser = _Parser(
        prog="foothill",
        description="Converts tensors to and from Ascend storage formats.",
        epilog="A FORMAT is a name in any letter case, such as ND, NZ, NC1HWC0 or FRACTAL_Z, or "
        "an id. A SHAPE is written 45,70 or 45x70 or [45, 70].",
    )
    parser.add_argument("--version", action="version", version=f"foothill {_host.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "pack or unpack a tensor or a checkpoint"
    add = commands.add_parser(
        "convert", help=summary, description=summary, epilog=parser.epilog
    ).add_argument
    add("input", metavar="IN", type=Path, help=_FILES)
    add("output", metavar="OUT", type=Path, help=_FILES)
    add("--to", metavar="FORMAT", type=format_, default="ND", help="OUT's format (default: ND)")
    add("--from", metavar="FORMAT", type=format_, dest="source", help="a .npy or .bin's format")
    add("--shape", type=shape, help="the tensor's shape when unpacked")
    add("--dtype", type=dtype, help="what a raw file, or a .npy of void items, holds")
    add("--c0", metavar="N", type=int, help=c0_help)
    add("--cast", metavar="DTYPE", type=dtype, help="convert the values to this dtype")
    add("--only", metavar="GLOB", action="append", help="convert only tensors with such names")
    add("--force", action="store_true", help="replace OUT if it exists")

    summary = "show the version, chip, devices and ISA, or a file's tensors"
    add = commands.add_parser("info", help=summary, description=summary).add_argument
    add("file", metavar="FILE", type=Path, nargs="?", help=_FILES)

    summary = "show how a tensor lies in storage"
    add = commands.add_parser(
        "layout", help=summary, description=summary, epilog=parser.epilog
    ).add_argument
    add("format", metavar="FORMAT", type=format_)
    add("shape", metavar="SHAPE", type=shape)
    add("--dtype", type=dtype, default="float16", help="default: float16")
    add("--c0", metavar="N", type=int, help=c0_help)
    return parser


def _run(options: argparse.Namespace) -> None:
    # These import NumPy, which --help can do without.
    if options.command == "convert":
        from .convert import convert

        convert(options)
        return
    from . import report

    if options.command == "layout":
        lines = report.layout(options.format, options.shape, options.dtype, options.c0)
    else:
        lines = report.file(options.file) if options.file else report.installation()
    text = "\n".join(map(printable, lines))
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


class _Interrupted(BaseException):
    pass


def _interrupt(number: int, _frame: object) -> NoReturn:
    raise _Interrupted(number)


def _fail(message: object, status: int = 1) -> int:
    print(f"foothill: {printable(str(message))}", file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)
    try:
        _run(_build_parser().parse_args(arguments))
    except _Interrupted as interrupt:
        return _fail("interrupted", 128 + interrupt.args[0])
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # exit flushes again
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except (ValueError, TypeError, OverflowError, MemoryError, RuntimeError) as error:
        return _fail(str(error) or "out of memory")
    return 0
