"""`torch.npu.config`."""


class Config:
    """Process-wide switches."""

    __slots__ = ()

    @property
    def allow_internal_format(self) -> bool:
        """Whether `clone`, `empty_like` and `unsafe_empty_with_format` give blocked formats."""
        from .._C import _adapter

        return _adapter.internal_formats_allowed()

    @allow_internal_format.setter
    def allow_internal_format(self, allowed: bool) -> None:
        from .._C import _adapter

        _adapter.allow_internal_formats(allowed)


config = Config()
