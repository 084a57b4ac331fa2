"""Streams and events, on top of torch.Stream and torch.Event."""

from __future__ import annotations

import torch

from foothill import _device
from torch_npu.npu._devices import Device, _get_device_index

_DEVICE_TYPE = int(torch._C._autograd.DeviceType.PrivateUse1.value)


class Stream(torch.Stream):
    """An in-order queue of work on a device. Its priority has no effect."""

    def __new__(cls, device: Device = None, priority: int = 0, **identity: int) -> Stream:
        if identity:
            return super().__new__(cls, **identity)
        return super().__new__(cls, torch.device("npu", _get_device_index(device)))

    # PyTorch's own versions of these two refuse a subclass of torch.Event.
    def wait_event(self, event: torch.Event) -> None:
        """Holds this stream's later work until the event."""
        event.wait(self)

    def record_event(self, event: torch.Event | None = None) -> torch.Event:
        """Records an event, or a new one, after this stream's work so far."""
        event = Event() if event is None else event
        event.record(self)
        return event

    def __repr__(self) -> str:
        return f"<torch.npu.Stream device={self.device} stream_id={self.stream_id}>"


class Event(torch.Event):
    """A point in a stream's work, which the host and other streams can wait for."""

    _has_timing: bool

    def __new__(
        cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> Event:
        if interprocess:
            raise NotImplementedError("Foothill has no events that processes share")
        event = super().__new__(cls, "npu", enable_timing=bool(enable_timing))
        event._has_timing = enable_timing
        return event

    def elapsed_time(self, end_event: torch.Event) -> float:
        """Waits for both events, and returns the milliseconds of host time between them."""
        if not (self._has_timing and getattr(end_event, "_has_timing", True)):
            raise RuntimeError("Both events must be created with enable_timing=True")
        if not (self.event_id and end_event.event_id):
            raise RuntimeError("Both events must be recorded before calculating elapsed time")
        self.synchronize()
        end_event.synchronize()
        return _device.elapsed_ms(self.event_id, end_event.event_id)


def _stream_of(index: int, stream_id: int) -> Stream:
    return Stream(stream_id=stream_id, device_index=index, device_type=_DEVICE_TYPE)


def current_stream(device: Device = None) -> Stream:
    """Returns this thread's stream on a device."""
    index = _get_device_index(device)
    return _stream_of(index, torch._C._accelerator_getStream(index).stream_id)


def default_stream(device: Device = None) -> Stream:
    """Returns the stream that every thread starts with on a device."""
    return _stream_of(_get_device_index(device), 0)


def set_stream(stream: torch.Stream | None) -> None:
    """Makes a stream and its device current. None changes nothing."""
    if stream is not None:
        torch.accelerator.set_stream(stream)


class StreamContext:
    """A context in which a stream and its device are current. None changes nothing."""

    def __init__(self, stream: torch.Stream | None) -> None:
        self.stream = stream
        self._outer: list[tuple[Stream, Stream]] = []

    def __enter__(self) -> None:
        if self.stream is not None:
            self._outer.append((current_stream(self.stream.device), current_stream()))
            set_stream(self.stream)

    def __exit__(self, *_exception: object) -> None:
        if self.stream is not None:
            for outer in self._outer.pop():
                set_stream(outer)


def stream(stream: torch.Stream | None) -> StreamContext:
    """Returns a context in which a stream is current."""
    return StreamContext(stream)
