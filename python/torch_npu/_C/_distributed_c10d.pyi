from datetime import timedelta

from torch._C._distributed_c10d import Backend, Store

class ProcessGroupHCCL(Backend):
    class Options:
        _timeout: timedelta

    def __init__(self, store: Store, rank: int, size: int, options: Options) -> None: ...
