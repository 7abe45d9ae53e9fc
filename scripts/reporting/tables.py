"""Runs as Markdown tables."""

import re
from statistics import geometric_mean

from .runs import ReportError, Row, Run

OTHER_COUNTERS = re.compile(r"gain\w*|vs_(?!peer)\w+|\w+_us|job_slowdown")

# The families of gantry-bench --sweep, by how their rows' names start.
FAMILIES = {
    "GEMM": ("gemm/",),
    "norms": ("rms_norm/", "layer_norm/", "softmax/", "batch_norm"),
    "attention": ("attention",),
    "convolution": ("conv",),
}


def as_text(value: str) -> str:
    """Keeps a name or a label from being read as Markdown."""
    return re.sub(r"([\\|`*<\[&])", r"\\\1", " ".join(value.split()))


def markdown(caption: str, header: list[str], alignments: str, rows: list[list[str]]) -> str:
    rule = ["--:" if side == "r" else "---" for side in alignments]
    return caption + "\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in [header, rule, *rows])


def ratio(row: Row, counter: str) -> str:
    return f"{row.counters[counter]:.3f}" if counter in row.counters else ""


def cells_of(row: Row) -> list[str]:
    if row.microseconds is None:
        return [as_text(row.name), "", "", "", "", as_text(row.note)]
    rates = {unit: rate for unit, rate in row.counters.items() if unit in ("TFLOP/s", "GB/s")}
    others = [f"`{key}` {value:,.2f}" for key, value in sorted(row.counters.items()) if OTHER_COUNTERS.fullmatch(key)]
    return [
        as_text(row.name),
        f"{row.microseconds:,.2f}",
        "".join(f"{rate:,.{0 if rate >= 100 else 3}f} {unit}" for unit, rate in rates.items()),
        ratio(row, "vs_peer"),
        ratio(row, "of_copy"),
        "; ".join([*others, as_text(row.note)]),
    ]


def table_of(run: Run) -> str:
    header = ["Row", "Mean time, µs", "Median rate", "`vs_peer`", "`of_copy`", "Notes"]
    return markdown(as_text(run.caption), header, "lrrrrl", [cells_of(row) for row in run.rows])


def family_of(row: Row) -> str:
    return row.family or next((family for family, starts in FAMILIES.items() if row.name.startswith(starts)), "")


def summary_of(run: Run) -> str:
    families: dict[str, list[Row]] = {family: [] for family in FAMILIES if not any(row.family for row in run.rows)}
    for row in run.rows:
        families.setdefault(family_of(row), []).append(row)
    totals = [row for row in run.rows if row.name.startswith("torch/sweep/")]
    shown = 2 if totals else 5
    rows = [[f"**{as_text(row.name)}**", "", ratio(row, "vs_peer"), as_text(row.note)] for row in totals]
    for family, own in families.items():
        ratios = sorted((row.counters["vs_peer"], row.name) for row in own if row.counters.get("vs_peer", 0) > 0)
        if family and ratios:
            worst = "<br>".join(f"{value:.2f} {as_text(name)}" for value, name in ratios[:shown])
            mean = geometric_mean(value for value, _ in ratios)
            rows.append([as_text(family), f"{len(ratios)} of {len(own)}", f"{mean:.3f}", worst])
    header = ["Family", "Shapes with a peer", "Geometric mean of `vs_peer`", "The worst"]
    return markdown(as_text(run.caption), header, "lrrl", rows)


def comparison_of(old: Run, new: Run) -> str:
    """A speed-up is the old time over the new. Rows that only one run has are listed too."""
    olds, news = ({row.name: row for row in run.rows} for run in (old, new))
    if not olds.keys() & news.keys():
        raise ReportError(f"{old.name} and {new.name} have no row in common")
    rows, gains = [], []
    for name in {**news, **olds}:
        both = [rows_by_name.get(name) or Row(name, "", None, {}) for rows_by_name in (olds, news)]
        before, after = (row.microseconds for row in both)
        if before and after:
            gains.append(before / after)
        times = [f"{time:,.2f}" if time is not None else "" for time in (before, after)]
        gain = f"{gains[-1]:.3f}" if before and after else ""
        rows.append([as_text(name), *times, gain, *(ratio(row, "vs_peer") for row in both)])
    caption = f"Old: {as_text(old.caption)}\n\nNew: {as_text(new.caption)}"
    if old.card != new.card:
        caption += "\n\nThe cards differ, so the times say little about the code."
    if gains and min(gains) > 0:
        caption += f"\n\nThe geometric mean of the speed-ups is {geometric_mean(gains):.3f}."
    header = ["Row", "Old, µs", "New, µs", "Speed-up", "Old `vs_peer`", "New `vs_peer`"]
    return markdown(caption, header, "lrrrrr", rows)
