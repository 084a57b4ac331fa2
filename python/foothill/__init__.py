"""Moves tensors between strides, dtypes and Ascend storage formats, without PyTorch."""


class CardWarning(UserWarning):
    """An Ascend card would refuse, or silently degrade, what Foothill has just done right."""
