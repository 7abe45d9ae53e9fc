"""Reads a run of gantry-bench."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RESULTS_VERSION = "1"
MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}


class ReportError(Exception):
    """A file cannot be used, and the message says why."""


@dataclass(frozen=True)
class Row:
    name: str
    note: str
    microseconds: float | None  # None where it failed or was skipped.
    counters: dict[str, float]
    family: str = ""  # Only the sweep against PyTorch names its own.


@dataclass(frozen=True)
class Run:
    name: str
    card: str
    caption: str
    rows: list[Row]


def row_of(entry: dict[str, Any]) -> Row:
    name = re.sub(r"/iterations:\d+|/manual_time|/repeats:\d+", "", entry["name"])
    family = str(entry.get("family", ""))
    if entry.get("error_occurred"):
        return Row(name, str(entry["error_message"]), None, {}, family)
    counters = {key: value for key, value in entry.items() if isinstance(value, int | float) and math.isfinite(value)}
    microseconds = entry["real_time"] * MICROSECONDS[entry["time_unit"]]
    return Row(name, str(entry.get("label", "")), microseconds, counters, family)


def read_run(path: Path) -> Run:
    try:
        run = json.loads(path.read_bytes())  # From bytes, so that any Unicode encoding and a BOM will do.
    except (OSError, ValueError, RecursionError) as error:
        raise ReportError(f"{path}: {error}") from error
    context = run.get("context") if isinstance(run, dict) else None
    if not isinstance(context, dict) or "gantry_results_version" not in context:
        raise ReportError(f"{path}: not a run of gantry-bench; save one with --benchmark_out")
    if (version := str(context["gantry_results_version"])) != RESULTS_VERSION:
        raise ReportError(f"{path}: its version is {version}, and this script reads {RESULTS_VERSION}")
    try:
        caption = "{card}; driver {driver}; {peers}; commit {commit}.".format_map(context)
        rows = [row_of(entry) for entry in run["benchmarks"] if entry.get("run_type") != "aggregate"]
    except (AttributeError, KeyError, OverflowError, TypeError) as error:
        raise ReportError(f"{path}: a field is missing or of the wrong kind: {error}") from error
    return Run(path.stem, str(context["card"]), caption, rows)
