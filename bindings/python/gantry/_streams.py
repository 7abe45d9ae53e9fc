"""Streams, the scopes that change them, and graphs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Literal, Self

from gantry import _native
from gantry._config import Config, Window
from gantry._frameworks import AnyStream, Array, frameworks_with_streams, stream_handle


class Entered(threading.local):
    def __init__(self) -> None:
        self.streams: list[tuple[Stream, ExitStack]] = []
        self.stand_ins: dict[int, Stream] = {}  # For each device's default stream. Allocators keep a cache for each.


entered = Entered()


class Stream(_native.Stream):
    """A stream of the current device, or of a partition of it.

    Inside `with stream:`, the work of Gantry, PyTorch and CuPy goes on it, after what was enqueued before. The end of
    the `with` waits for nothing, so wait for the stream before you use its results elsewhere.
    """

    def __init__(
        self, partition: _native.Partition | None = None, *, priority: int | Literal["highest", "lowest"] = 0
    ) -> None:
        super().__init__(partition, Config(priority=priority)._built)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    def __enter__(self) -> Self:
        self.wait_for(None)
        with ExitStack() as scopes:
            for framework in frameworks_with_streams():
                scopes.enter_context(framework.using(self))
            entered.streams.append((self, scopes.pop_all()))
        _native.enter_stream(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _, scopes = entered.streams.pop()
        _native.enter_stream(entered.streams[-1][0] if entered.streams else None)
        scopes.close()


@contextmanager
def stream_defaults(stream: AnyStream | None = None, **hints: Any) -> Iterator[_native.Report]:
    """Gives every kernel on a stream these attributes, other libraries' too, and yields what became of each.

    They may be priority, access_window, mem_sync_domain, mem_sync_domain_map, sync_policy and strict. Without a stream
    it takes the current one. In place of the default stream it uses another, which the work that follows waits for.
    """
    config = Config(**hints)
    with ExitStack() as scopes:
        if stream is None and not entered.streams and stream_handle(None) == 0:
            new = Stream()
            stream = entered.stand_ins.setdefault(new.device, new)
            scopes.callback(stream.precede, None)
            scopes.enter_context(stream)
        scope, report = _native.stream_defaults(stream, config._built)
        with closing(scope):
            yield report


@contextmanager
def l2_reservation(size: int | Window | Array) -> Iterator[int]:
    """Sets aside that many bytes of L2 for persisting windows, or what a window needs. It yields how many it got."""
    scope, reserved = _native.reserve_l2(size if isinstance(size, int | Window) else Window(size))
    with closing(scope):
        yield reserved


def capture(enqueue: Callable[[], object], stream: Stream | None = None) -> _native.Graph:
    """Calls `enqueue`, and records what it puts on the stream in place of running it."""
    with stream or Stream() as recorded:
        return _native.capture(recorded, enqueue)
