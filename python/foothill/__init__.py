"""Moves tensors between strides, dtypes and Ascend storage formats, without PyTorch."""

from ._host import __version__, copy, pack, set_thread_count, unpack

__all__ = ["CardWarning", "__version__", "copy", "pack", "set_thread_count", "unpack"]


class CardWarning(UserWarning):
    """An Ascend card would refuse, or silently degrade, what Foothill has just done right."""
