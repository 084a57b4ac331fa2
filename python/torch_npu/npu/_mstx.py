"""torch.npu.mstx: marks and ranges, which appear in the profiler's trace."""

import itertools
from typing import Any

from torch.autograd.profiler import record_function

_open_ranges: dict[int, record_function] = {}
_range_ids = itertools.count(1)


class mstx:
    """Streams and domains are accepted, and do not show in the trace."""

    @staticmethod
    def mark(message: str, stream: Any = None, domain: str = "default") -> None:
        """Marks an instant."""
        mstx.range_end(mstx.range_start(message))

    @staticmethod
    def range_start(message: str, stream: Any = None, domain: str = "default") -> int:
        """Opens a range, and returns its id."""
        range_id = next(_range_ids)
        _open_ranges[range_id] = record_function(message).__enter__()
        return range_id

    @staticmethod
    def range_end(range_id: int, domain: str = "default") -> None:
        """Closes a range."""
        if range_id not in _open_ranges:
            raise ValueError(f"{range_id!r} is not the id of an open range")
        _open_ranges.pop(range_id).__exit__(None, None, None)

    @staticmethod
    def mstx_range(msg: str, stream: Any = None, domain: str = "default") -> record_function:
        """Returns a decorator that makes each call a range."""
        return record_function(msg)
