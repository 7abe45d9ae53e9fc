import gc
import threading

import pytest
import torch

import gantry
from gantry import blas, dnn

on_a_gpu = pytest.mark.skipif(gantry.platform == "host", reason="PyTorch has no streams on the CPU")


def delay(device):
    if device == "cuda":
        torch.cuda._sleep(100_000_000)


def test_a_given_stream_follows_the_frameworks_and_keeps_freed_arrays(device):
    stream = gantry.Stream(priority="highest")
    with stream:
        delay(device)
    x = torch.full((1 << 16,), 2.0, device=device)
    y = dnn.unary(x, function="square", stream=stream)
    del x
    gc.collect()
    overwritten = [torch.zeros(1 << 16, device=device) for _ in range(4)]
    stream.wait()
    assert y.unique().tolist() == [4]
    assert not any(each.any() for each in overwritten)


@on_a_gpu
def test_work_goes_on_pytorchs_current_stream_and_into_its_graphs(device):
    x, graph = torch.zeros(256, 256, device=device), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        delay(device)
        assert dnn.reduce(x.add_(1), axes=(0, 1)).item() == 256 * 256
    with torch.cuda.graph(graph):
        y = dnn.reduce(dnn.matmul(x, x), axes=(0, 1))
    x.fill_(2)
    graph.replay()
    assert y.item() == 4 * 256**3


def test_a_graph_replays_and_keeps_its_arrays(device):
    total = torch.zeros(4, device=device)
    step = [torch.ones(4, device=device)]
    graph = gantry.capture(lambda: blas.axpy(step.pop(), total, alpha=2))
    assert total.tolist() == [0] * 4
    overwritten = [torch.zeros(4, device=device) for _ in range(4)]
    graph.launch()
    graph.launch()
    del graph
    assert total.tolist() == [4] * 4
    assert not any(each.any() for each in overwritten)


def test_a_capture_that_fails_leaves_its_stream_usable(device):
    stream, x = gantry.Stream(), torch.ones(2, device=device)
    with pytest.raises(ZeroDivisionError):
        gantry.capture(lambda: 1 / 0, stream)
    with pytest.raises(gantry.Error, match="captur"):
        gantry.capture(stream.wait, stream)
    with stream:
        assert dnn.unary(x, function="negate").tolist() == [-1, -1]


def test_scopes_report_and_end(device):
    table = torch.ones(1 << 18, device=device)
    with (
        gantry.l2_reservation(table) as reserved,
        gantry.stream_defaults(priority="highest", access_window=table) as report,
    ):
        total = table.sum() + dnn.reduce(table, axes=0)
    assert total.item() == 2 << 18
    assert set(report.outcomes) == {"priority", "access_window"}
    assert report.outcomes["access_window"] == ("applied" if reserved == 1 << 20 else "dropped")
    assert "priority" in str(report)
    with pytest.raises(gantry.InvalidArgument, match="cluster"), gantry.stream_defaults(cluster=2):
        pass


def test_a_partition_takes_pytorchs_work_too(device):
    small, rest = gantry.split_device(1)
    assert small.multiprocessor_count + rest.multiprocessor_count == gantry.capabilities()["multiprocessors"]
    x = torch.ones(64, 64, device=device)
    with gantry.Stream(small) as stream:
        assert device == "cpu" or torch.cuda.current_stream().cuda_stream == stream.handle
        assert (dnn.matmul(x, x) + 1).unique().tolist() == [65]


def test_events_time_a_stream(device):
    start, stop, x = gantry.Event(), gantry.Event(), torch.ones(256, 256, device=device)
    start.record()
    dnn.matmul(x, x)
    stop.record()
    assert start.milliseconds_to(stop) > 0
    assert stop.is_reached()


def test_threads_may_call_at_once(device):
    results = {}

    def work(i):
        with gantry.Stream():
            results[i] = [dnn.reduce(torch.full((999,), float(i), device=device), axes=0).item() for _ in range(20)]

    threads = [threading.Thread(target=work, args=[i]) for i in range(4)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert results == {i: [999 * i] * 20 for i in range(4)}


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"grid": (1, 2, 3, 4)}, "one to three integers"),
        ({"priority": "high"}, "priority = 'high'"),
        ({"sync_policy": "sleep"}, "'automatic', 'spin', 'yield' or 'blocking'"),
        ({"completion_event": 1}, "not a gantry.Event"),
        ({"access_window": 1}, "must be an array"),
        ({"clusters": 2}, "clusters"),
    ],
)
def test_a_config_names_its_mistake(options, text):
    with pytest.raises((TypeError, ValueError), match=text):
        gantry.Config(**options)
