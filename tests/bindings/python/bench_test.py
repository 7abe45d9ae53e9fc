import json
import subprocess
import sys
from statistics import geometric_mean

import pytest

from gantry.bench import sweep


def bench(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "gantry.bench", *arguments], capture_output=True, text=True, check=False
    )


def test_writes_the_benchmarks_json(tmp_path):
    cases = ["python/call", "torch/softmax/bf16/4x64", "torch/attention/f16/1x2x8x64", "torch/conv/f32/1x8x4x4"]
    cases += ["torch/grouped_matmul/bf16/3x40x16x32", "torch/top_p/f32/3x100"]
    done = bench(*(f"--case={each}" for each in cases), f"--benchmark_out={tmp_path}/run.json")
    assert done.returncode == 0, done.stdout + done.stderr
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["context"].keys() >= {"card", "driver", "peers", "commit", "gantry_results_version"}
    assert [row["name"] for row in run["benchmarks"]] == [f"{each}/manual_time" for each in cases]
    assert all(row["vs_peer"] > 0 and row["rounds"] == 30 for row in run["benchmarks"])


def test_the_sweep_draws_its_cases_from_the_seed():
    first, again, other = (bench("--sweep", "--benchmark_list_tests", f"--seed={seed}").stdout for seed in (1, 1, 2))
    assert first == again != other
    for part in ("conv_backward_data/", "channels_first", "transposed", "sliced", "/bf16+f32/", "/f32/"):
        assert part in first


def test_the_sweep_sums_up_each_family(tmp_path):
    done = bench("--sweep", "--benchmark_filter=/(tanh|tanh_backward|max)/", f"--benchmark_out={tmp_path}/run.json")
    assert done.returncode == 0, done.stdout + done.stderr
    *cases, mean, worst = json.loads((tmp_path / "run.json").read_text())["benchmarks"]
    families = [[row["vs_peer"] for row in cases if each in row["name"]] for each in ("tanh/", "backward/", "max/")]
    assert mean["vs_peer"] == pytest.approx(geometric_mean(map(geometric_mean, families)))
    assert worst["vs_peer"] == min(row["vs_peer"] for row in cases)
    assert "element-wise, backward" in done.stdout


def test_the_sweeps_mean_says_what_it_leaves_out():
    measured = {"name": "torch/tanh/f32/4x8/manual_time", "vs_peer": 2.0, "real_time": 1.0}
    failed = {"name": "torch/tanh/f16/4x8/manual_time", "error_message": "failed: wrong result"}
    assert "without 1 of 2 cases" in sweep.summary([measured, failed])
    assert "without" not in sweep.summary([measured])


@pytest.mark.parametrize(
    ("argument", "text"),
    [
        ("--case=torch/softmax/bf16/4", "there is no case"),
        ("--case=torch/conv/bf16/1x8x4x4/z3", "there is no case"),
        ("--benchmark_filter=(", "no regular expression"),
        ("--benchmark_filter=nothing", "no row matches"),
        ("--benchmark_out=/", "cannot be written"),
    ],
)
def test_refuses_a_bad_flag(argument, text):
    done = bench(argument)
    assert (done.returncode, text in done.stderr) == (2, True)
