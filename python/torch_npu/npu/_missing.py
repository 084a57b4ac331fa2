"""Names that projects mention at import time, in annotations or base classes, but cannot use."""

from typing import Any, NoReturn

__all__ = [
    "MemPool",
    "NPUGraph",
    "NPUPluggableAllocator",
    "change_current_allocator",
    "graph",
    "graph_pool_handle",
    "is_current_stream_capturing",
    "make_graphed_callables",
]


def _missing(name: str, feature: str) -> Any:
    def refuse(*_args: object, **_kwargs: object) -> NoReturn:
        raise NotImplementedError(f"torch.npu.{name}: Foothill has no {feature}")

    return type(name, (), {"__new__": refuse, "__module__": "torch_npu.npu"})


NPUGraph = _missing("NPUGraph", "graph capture")
graph = _missing("graph", "graph capture")
graph_pool_handle = _missing("graph_pool_handle", "graph capture")
make_graphed_callables = _missing("make_graphed_callables", "graph capture")
MemPool = _missing("MemPool", "pluggable allocator")
NPUPluggableAllocator = _missing("NPUPluggableAllocator", "pluggable allocator")
change_current_allocator = _missing("change_current_allocator", "pluggable allocator")


def is_current_stream_capturing() -> bool:
    """Returns False: no capture can have begun."""
    return False
