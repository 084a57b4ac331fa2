"""Switches that choose between a card's kernels. They are kept, and change no result here."""

from types import SimpleNamespace

matmul = SimpleNamespace(allow_hf32=False)
conv = SimpleNamespace(allow_hf32=True)
_compiler = SimpleNamespace(jit_compile=False)


def set_compile_mode(jit_compile: bool = False) -> None:
    """Chooses between operators compiled on demand and prebuilt ones."""
    _compiler.jit_compile = jit_compile


def is_jit_compile_false() -> bool:
    """Returns whether prebuilt operators are chosen."""
    return not _compiler.jit_compile


def set_option(option: dict[str, object]) -> None:
    """Takes options for a card's operator compiler, which does not run here."""
    if not isinstance(option, dict):
        raise TypeError(f"option must be a dict, not {type(option).__name__}")
