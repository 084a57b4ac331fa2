"""Draws how a layout cuts the plane of its rows and channels into tiles."""

import math

from .. import _host
from .tensors import Layout, base_format

_TILE_ROWS = 16
_LINES_PER_TILE = 2
_MOST_TILES_DOWN = 4
_COLUMNS = 80


def _shown(size: int, step: int, most: int) -> list[range | None]:
    """The indices in each tile that is drawn, with None for the tiles left out."""
    starts = range(0, size, step)
    kept = [*starts] if len(starts) <= most else [*starts[: most - 2], None, starts[-1]]
    return [None if start is None else range(start, min(start + step, size)) for start in kept]


def _label(indices: range | None) -> str:
    if indices is None:
        return "~"
    return f"{indices[0]}-{indices[-1]}" if len(indices) > 1 else str(indices[0])


def _filled(used: int, whole: int, cells: int) -> int:
    """Scales used down, so that both data and padding stay visible."""
    return cells if used == whole else min(math.ceil(used * cells / whole), cells - 1)


def picture(layout: Layout) -> list[str]:
    if not layout.storage_bytes:
        return ["The tensor is empty."]
    if layout.c0 is None:
        order = "row-major order" if layout.format == "ND" else "the order N, D, H, W, C"
        return [f"There are no tiles: the elements lie in {order}."]
    rank, c0 = len(layout.shape), layout.c0
    is_matrix = base_format(layout.format) == "ND"
    row_dim, column_dim = (rank - 2, rank - 1) if is_matrix else (0, 1) if rank > 3 else (None, 0)
    height = _TILE_ROWS if layout.format.startswith("FRACTAL") else 1
    down = _shown(1 if row_dim is None else layout.shape[row_dim], height, _MOST_TILES_DOWN)
    margin = len(_label(down[-1])) + 2
    width = max(8, len(str(layout.storage_bytes)), 2 * len(str(layout.shape[column_dim])) + 1)
    across = _shown(layout.shape[column_dim], c0, max(2, (_COLUMNS - margin - 1) // (width + 1)))

    def tile(rows: range | None, columns: range | None) -> list[str]:
        if rows is None or columns is None:
            return ["~".center(width)] * (1 + _LINES_PER_TILE)
        index = [rows[0] if d == row_dim else columns[0] * (d == column_dim) for d in range(rank)]
        offset = _host.offset_of(layout.format, layout.shape, layout.dtype.size, c0, index)
        data = ("#" * _filled(len(columns), c0, width)).ljust(width, ".")
        full_lines = _filled(len(rows), height, _LINES_PER_TILE)
        padding = ["." * width] * (_LINES_PER_TILE - full_lines)
        return [str(offset).ljust(width), *[data] * full_lines, *padding]

    rule = " " * margin + "+" + "+".join(["-" * width] * len(across)) + "+"
    heading = " ".join(_label(columns).center(width) for columns in across)
    lines = [(" " * (margin + 1) + heading).rstrip(), rule]
    for rows in down:
        cells = list(zip(*(tile(rows, columns) for columns in across), strict=True))
        for number, parts in enumerate(cells[:1] if rows is None else cells):
            label = "" if number else _label(rows)
            lines.append(f"{label.ljust(margin)}|{'|'.join(parts)}|")
        lines.append(rule)
    axes = "Rows go down and columns across" if is_matrix else "N goes down and C across"
    others = ", with the other indices at 0" if rank > 2 - (row_dim is None) else ""
    legend = f"Each {height} x {c0} tile shows its byte offset; # is data and . is padding."
    return [f"{axes}{others}.", legend, *lines]
