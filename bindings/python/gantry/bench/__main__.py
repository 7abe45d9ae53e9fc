"""Times Gantry beside PyTorch, and writes the same JSON as gantry-bench."""

import argparse
import datetime
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import gantry
from gantry._build import COMMIT
from gantry.bench import models, sweep
from gantry.bench.cases import Case, SkippedError, WrongResultError, case_named
from gantry.bench.names import NAMES
from gantry.bench.timing import DEVICE, compare, on_own_stream

LEAST_ROUNDS = 30

# An operation's extents on a GPU, and on the CPU.
HEADLINE = {
    "matmul": ("4096x4096x4096", "32x32x32"),
    "softmax": ("32768x4096", "8x256"),
    "layer_norm": ("32768x4096", "8x256"),
    "rms_norm": ("32768x4096", "8x256"),
    "gelu": ("32768x4096", "8x256"),
    "sum": ("32768x4096", "8x256"),
    "conv": ("64x256x56x56", "1x8x8x8"),
    "max_pool": ("64x256x112x112", "1x8x8x8"),
    "attention": ("4x16x8192x128", "1x2x32x64"),
}


def row_of(name: str, make: Callable[[], Case], rounds: int) -> dict[str, Any]:
    row: dict[str, Any] = {"name": f"{name}/manual_time", "run_name": f"{name}/manual_time", "run_type": "iteration"}
    torch.manual_seed(0)
    try:
        case = make()
        timing = compare(case.ours, case.peer, rounds)
    except (SkippedError, torch.OutOfMemoryError) as reason:
        return row | {"error_occurred": True, "error_message": f"skipped: {reason}"}
    except (WrongResultError, RuntimeError, ValueError) as failure:
        return row | {"error_occurred": True, "error_message": f"failed: {failure}"}
    times = {"real_time": timing.microseconds, "cpu_time": timing.microseconds, "time_unit": "us"}
    return (
        row
        | times
        | case.counters
        | {"iterations": rounds, "rounds": rounds, "vs_peer": timing.vs_peer, "label": case.label}
    )


def context() -> dict[str, str]:
    return {
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "executable": "python -m gantry.bench",
        "card": gantry.capabilities()["name"],
        "commit": COMMIT,
        "driver": "none" if DEVICE == "cpu" else f"for CUDA {torch.version.cuda}" if torch.version.cuda else "for ROCm",
        "gantry_results_version": "1",
        "peers": f"PyTorch {torch.__version__}",
    }


def arguments() -> tuple[argparse.Namespace, dict[str, Callable[[], Case]]]:
    parser = argparse.ArgumentParser("python -m gantry.bench", description=__doc__, epilog="Cases: " + ", ".join(NAMES))
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--case", action="append", metavar="NAME", help="runs this row; it may be repeated")
    rows.add_argument("--sweep", action="store_true", help="runs every operation over many shapes, types and layouts")
    parser.add_argument("--seed", type=int, default=0, help="draws the sweep's odd shapes, types and layouts")
    parser.add_argument("--benchmark_filter", default="", metavar="REGEX", help="runs only the rows that match")
    parser.add_argument("--benchmark_list_tests", action="store_true", help="lists the rows, and runs none")
    parser.add_argument("--rounds", type=int, default=LEAST_ROUNDS, help=f"at least {LEAST_ROUNDS}")
    parser.add_argument("--benchmark_out", type=Path, metavar="FILE", help="writes the rows as JSON")
    given = parser.parse_args()

    headline = [f"torch/{name}/bf16/{extents[DEVICE == 'cpu']}" for name, extents in HEADLINE.items()]
    if DEVICE != "cpu":
        headline += [f"torch/resnet50_train/bf16/128{layout}" for layout in ("", "/channels_first")]
        headline += models.HEADLINE
    names = sweep.names(given.seed) if given.sweep else given.case or ["python/launch", "python/call", *headline]
    try:
        cases = {
            name: models.case_named(name) or case_named(name)
            for name in names
            if re.search(given.benchmark_filter, name)
        }
    except ValueError as error:
        parser.error(str(error))
    except re.error as error:
        parser.error(f"--benchmark_filter is no regular expression: {error}")
    if not cases:
        parser.error(f"no row matches {given.benchmark_filter!r}")
    if given.rounds < LEAST_ROUNDS:
        parser.error(f"--rounds is {given.rounds}, and a ratio needs at least {LEAST_ROUNDS}")
    if given.benchmark_out and (given.benchmark_out.is_dir() or not given.benchmark_out.parent.is_dir()):
        parser.error(f"{given.benchmark_out} cannot be written: it is a folder, or its folder does not exist")
    return given, cases


def main() -> int:
    given, cases = arguments()
    if given.benchmark_list_tests:
        print(*cases, sep="\n")
        return 0

    torch.backends.cudnn.benchmark = True
    rows, width = [], max(map(len, cases)) + 2
    with on_own_stream():
        for name, make in cases.items():
            rows.append(row := row_of(name, make, given.rounds))
            outcome = row.get("error_message") or "{real_time:10.2f} us  vs_peer={vs_peer:.3f}  {label}".format(**row)
            print(f"{name:{width}}{outcome}", flush=True)
    if given.sweep:
        rows = [row | {"family": sweep.family_of(row["name"])} for row in rows]
        print(f"\n{sweep.summary(rows)}")
        rows += sweep.summary_rows(rows)
    if given.benchmark_out:
        run = {"context": context() | ({"seed": str(given.seed)} if given.sweep else {}), "benchmarks": rows}
        given.benchmark_out.write_text(json.dumps(run, indent=2) + "\n")
    return int(any(row.get("error_message", "").startswith("failed") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
