"""The formats by pad, reshape and transpose, as their users write them in NumPy."""

import numpy as np

SHAPES = {
    "FRACTAL_NZ": (2, 19, 37),
    "NC1HWC0": (2, 37, 3, 5),
    "FRACTAL_Z": (19, 37, 3, 2),
    "NDC1HWC0": (2, 37, 2, 3, 5),
    "FRACTAL_Z_3D": (19, 37, 2, 3, 2),
    "NDHWC": (2, 7, 2, 3, 5),
}


def sample(shape, dtype):
    return np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)


def _split(values, axis, block):
    widths = [(0, -size % block * (d == axis)) for d, size in enumerate(values.shape)]
    padded = np.pad(values, widths)
    return padded.reshape(*padded.shape[:axis], -1, block, *padded.shape[axis + 1 :])


def reference_pack(values, format, c0=None):
    c0 = c0 or (32 if values.itemsize == 1 else 16)
    if format == "NDHWC":
        return np.moveaxis(values, 1, -1).copy()
    if format == "FRACTAL_NZ":
        tiles = _split(_split(values, values.ndim - 1, c0), values.ndim - 2, 16)
        return np.moveaxis(tiles, -2, -4).copy()
    blocks = np.moveaxis(_split(values, 1, c0), 2, -1)
    if values.ndim == 5:
        blocks = blocks.swapaxes(1, 2)
    if not format.startswith("FRACTAL"):
        return blocks.copy()
    return _split(np.moveaxis(blocks, 0, -2).reshape(-1, len(values), c0), 1, 16)
