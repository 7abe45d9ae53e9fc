"""Runs as SVG charts. Each has its own background, so that it reads on a dark page too."""

import io
import math
import re
from collections import defaultdict

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from .runs import Run

AHEAD, LEVEL, BEHIND = "#2b6cb0", "#8c959f", "#d9611c"
WIDTH, ABOVE, BELOW = 10.0, 0.8, 0.6  # In inches: the figure's width, and its margins.

# Below this, a row's time is mostly latency, and says nothing of its length.
FEWEST_ELEMENTS = 1 << 25


def printable(words: str) -> str:
    return "".join(each if each.isprintable() else " " for each in words)


def axes_of(title: str, run: Run, height: float, left: float) -> tuple[Figure, Axes]:
    """`height` is that of the plot in inches, and `left` is the share of the width that the labels take."""
    whole = height + ABOVE + BELOW
    figure = Figure(figsize=(WIDTH, whole))
    figure.text(0.02, 1 - 0.3 / whole, title, size=13)
    figure.text(0.02, 1 - 0.55 / whole, printable(run.caption), size=8, color="#59636e")
    axes = figure.add_axes((left, BELOW / whole, 0.97 - left, height / whole))
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.grid(axis="x", color="#d8dee4")
    axes.set_axisbelow(True)
    return figure, axes


def bars(title: str, run: Run, counter: str) -> Figure | None:
    """Bars start at 1 on a logarithmic axis, so that half as fast is as long as twice as fast."""
    rows = sorted((row.counters[counter], printable(row.name)) for row in run.rows if row.counters.get(counter, 0) > 0)
    if not rows:
        return None
    values, names = zip(*rows, strict=True)
    figure, axes = axes_of(title, run, 0.2 * len(rows), left=0.42)
    colours = [AHEAD if value > 1.01 else BEHIND if value < 0.99 else LEVEL for value in values]
    drawn = axes.barh(range(len(rows)), [value - 1 for value in values], left=1, color=colours, tick_label=names)
    for index, bar in enumerate(drawn):
        bar.set_gid(f"bar_{index}")
    axes.bar_label(drawn, [f"{value:.2f}" for value in values], padding=3)
    axes.set_xlim(min(0.5, values[0] / 1.5), 2 ** max(math.ceil(math.log2(values[-1] * 1.3)), 1))
    axes.set_ylim(-0.6, len(rows) - 0.4)
    return figure


def rates_by_length(run: Run) -> Figure | None:
    series: dict[str, dict[int, float]] = defaultdict(dict)
    for row in run.rows:
        found = re.fullmatch(r"((?:softmax|rms_norm|layer_norm)/\w+)/(\d{1,18})x(\d{1,18})", row.name)
        if found and int(found[2]) * int(found[3]) >= FEWEST_ELEMENTS and row.counters.get("GB/s", 0) > 0:
            series[found[1]][int(found[3])] = row.counters["GB/s"]
    series = {name: points for name, points in series.items() if len(points) > 2} or series
    if not series:
        return None
    figure, axes = axes_of("GB/s against the length of a row", run, 3.5, left=0.08)
    for name, points in sorted(series.items()):
        axes.plot(sorted(points), [points[length] for length in sorted(points)], marker="o", label=name)
    axes.set_xlabel("elements in a row")
    axes.set_ylim(bottom=0)
    axes.legend(loc="lower right")
    return figure


def svg_of(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def charts_of(run: Run) -> dict[str, str]:
    """By file name. A chart for which the run has no rows is left out."""
    # Names stay text and are never read as formulas, and one run always gives the same bytes.
    with matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False, "svg.hashsalt": "", "font.size": 9}):
        charts = {
            "vs_peer": bars("Speed against the vendor's library: its time over ours", run, "vs_peer"),
            "gain": bars("What each attribute gains: the time without it over the time with it", run, "gain"),
            "row_length": rates_by_length(run),
        }
        return {f"{run.name}_{kind}.svg": svg_of(chart) for kind, chart in charts.items() if chart}
