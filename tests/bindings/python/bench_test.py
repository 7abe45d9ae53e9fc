import json
import subprocess
import sys

import pytest


def bench(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "gantry.bench", *arguments], capture_output=True, text=True, check=False
    )


def test_writes_the_benchmarks_json(tmp_path):
    cases = ["python/call", "torch/softmax/bf16/4x64", "torch/attention/f16/1x2x8x64", "torch/conv/f32/1x8x4x4"]
    done = bench(*(f"--case={each}" for each in cases), f"--benchmark_out={tmp_path}/run.json")
    assert done.returncode == 0, done.stdout + done.stderr
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["context"].keys() >= {"card", "driver", "peers", "commit", "gantry_results_version"}
    assert [row["name"] for row in run["benchmarks"]] == [f"{each}/manual_time" for each in cases]
    assert all(row["vs_peer"] > 0 and row["rounds"] == 30 for row in run["benchmarks"])


@pytest.mark.parametrize(
    ("argument", "text"),
    [("--case=torch/softmax/bf16/4", "there is no case"), ("--benchmark_out=/", "cannot be written")],
)
def test_refuses_a_bad_flag(argument, text):
    done = bench(argument)
    assert (done.returncode, text in done.stderr) == (2, True)
