"""Times two functions in turns, by the method of gantry-bench."""

import statistics
import time
from collections.abc import Callable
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


def device_timer(work: Work) -> Timer:
    """It replays a graph, so that Python's own cost is left out. On the CPU there is only the time of the call."""
    if DEVICE == "cpu":
        return host_timer(work, 1)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    drain()
    with torch.cuda.stream(stream):
        for _ in range(3):  # Libraries search and allocate on their first calls.
            work()
    with torch.cuda.graph(graph, stream=stream):
        work()
    flushed = torch.empty(2, 2 * gantry.capabilities()["l2_bytes"], dtype=torch.uint8, device=DEVICE)
    start, stop = gantry.Event(), gantry.Event()

    def measure() -> float:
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
