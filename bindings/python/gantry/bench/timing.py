"""Times two functions in turns, by the method of gantry-bench."""

import functools
import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch

import gantry

Work = Callable[[], object]
Timer = Callable[[], float]  # Runs the work once, and returns microseconds.

DEVICE = "cpu" if gantry.platform == "host" else "cuda"
HOST_BATCH = 256


@dataclass(frozen=True)
class Timing:
    microseconds: float
    vs_peer: float
    rounds: int


def drain() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def host_timer(work: Work, calls: int = HOST_BATCH) -> Timer:
    def measure() -> float:
        drain()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - start) * 1e6 / calls

    return measure


@functools.cache
def flushed_bytes() -> torch.Tensor:
    return torch.empty(2, 2 * gantry.capabilities()["l2_bytes"], dtype=torch.uint8, device=DEVICE)


def on_own_stream() -> AbstractContextManager[object]:
    """The default stream cannot be captured, and a backward runs on the stream of its forward."""
    return nullcontext() if DEVICE == "cpu" else torch.cuda.stream(torch.cuda.Stream())


def device_timer(work: Work) -> Timer:
    """It replays a graph, so that Python's own cost is left out. On the CPU there is only the time of the call."""
    if DEVICE == "cpu":
        return host_timer(work, 1)
    work()  # Libraries search and allocate on their first call.
    graph, flushed = torch.cuda.CUDAGraph(), flushed_bytes()
    # This first frees what earlier rows have left in PyTorch's cache, which nothing may do during the capture.
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        work()
    start, stop = gantry.Event(), gantry.Event()

    def measure() -> float:
        nonlocal work  # The graph reads the tensors that it holds.
        torch.cuda._sleep(200_000)  # The stream is held until all is enqueued.
        flushed[0].copy_(flushed[1])
        start.record()
        graph.replay()
        stop.record()
        return 1e3 * start.milliseconds_to(stop)

    return measure


def compare(ours: Timer, peer: Timer, rounds: int) -> Timing:
    """In each round both run once, and they take turns to go first."""
    ours(), peer()
    pairs = [(ours(), peer()) if turn % 2 else (peer(), ours())[::-1] for turn in range(rounds)]
    return Timing(
        statistics.fmean(own for own, _ in pairs), statistics.median(other / own for own, other in pairs), rounds
    )
