"""Runs as SVG charts. Each has its own background, so that it reads on a dark page too."""

import math
import re
from collections import defaultdict
from itertools import pairwise
from xml.sax.saxutils import escape

from .runs import Run

WIDTH, MARGIN, TOP = 860, 16, 76
INK, FAINT, RULE = "#1f2328", "#59636e", "#d8dee4"
AHEAD, LEVEL, BEHIND = "#2b6cb0", "#8c959f", "#d9611c"
SERIES = ["#2b6cb0", "#d9611c", "#1a7f5a", "#8250df", "#9a6700", "#bf3989"]

# Below this, a row's time is mostly latency, and says nothing of its length.
FEWEST_ELEMENTS = 1 << 25


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK, size: int = 12) -> str:
    printable = escape("".join(each if each.isprintable() else " " for each in words))
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}" font-size="{size}">{printable}</text>'


def line(start: tuple[float, float], end: tuple[float, float], colour: str = RULE, width: float = 1) -> str:
    ends = f'x1="{start[0]:.1f}" y1="{start[1]:.1f}" x2="{end[0]:.1f}" y2="{end[1]:.1f}"'
    return f'<line {ends} stroke="{colour}" stroke-width="{width}"/>'


def picture(title: str, run: Run, height: int, shapes: list[str]) -> str:
    size = f'width="{WIDTH}" height="{height}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {height}" font-family="sans-serif">',
        f'<rect {size} fill="white"/>',
        text(MARGIN, 26, title, size=16),
        text(MARGIN, 45, run.caption, colour=FAINT, size=11),
    ]
    return "\n".join([*parts, *shapes, "</svg>\n"])


def bars(title: str, run: Run, counter: str) -> str | None:
    """From 1, on a logarithmic axis, so that half as fast is as long as twice as fast."""
    values = [(row.counters[counter], row.name) for row in run.rows if row.counters.get(counter, 0) > 0]
    if not values:
        return None
    values.sort(reverse=True)
    low = min(math.floor(math.log2(values[-1][0])), -1)
    high = max(math.ceil(math.log2(values[0][0])), 1)
    left, right, pitch = 370, WIDTH - 60, 17
    bottom = TOP + pitch * len(values)

    def x_of(value: float) -> float:
        return left + (right - left) * (math.log2(value) - low) / (high - low)

    shapes = []
    for tick in (2.0**power for power in range(low, high + 1)):
        shapes.append(line((x_of(tick), TOP), (x_of(tick), bottom), INK if tick == 1 else RULE))
        shapes.append(text(x_of(tick), TOP - 6, f"{tick:g}", "middle", FAINT))
    for index, (value, name) in enumerate(values):
        y = TOP + pitch * (index + 0.5)
        colour = AHEAD if value > 1.01 else BEHIND if value < 0.99 else LEVEL
        shapes.append(text(left - 36, y + 4, name, "end"))
        shapes.append(line((x_of(1), y), (x_of(value), y), colour, 11))
        is_left = value < 1
        shapes.append(text(x_of(value) + (-5 if is_left else 5), y + 4, f"{value:.2f}", "end" if is_left else "start"))
    return picture(title, run, bottom + MARGIN, shapes)


def rates_by_length(run: Run) -> str | None:
    series: dict[str, dict[int, float]] = defaultdict(dict)
    for row in run.rows:
        found = re.fullmatch(r"((?:softmax|rms_norm|layer_norm)/\w+)/(\d{1,18})x(\d{1,18})", row.name)
        if found and int(found[2]) * int(found[3]) >= FEWEST_ELEMENTS and row.counters.get("GB/s", 0) > 0:
            series[found[1]][int(found[3])] = row.counters["GB/s"]
    series = {name: points for name, points in series.items() if len(points) > 2} or series
    if not series:
        return None
    lengths = [length for points in series.values() for length in points]
    low = math.floor(math.log2(min(lengths)))
    high = max(math.ceil(math.log2(max(lengths))), low + 1)
    fastest = max(rate for points in series.values() for rate in points.values())
    step = 10.0 ** math.floor(math.log10(fastest)) / 2
    steps, left, right, bottom = math.ceil(fastest / step), 64, WIDTH - 170, 380

    def at(length: float, rate: float) -> tuple[float, float]:
        across = (math.log2(length) - low) / (high - low)
        return left + (right - left) * across, bottom - (bottom - TOP) * rate / (steps * step)

    shapes = [text((left + right) / 2, bottom + 40, "elements in a row", "middle", FAINT)]
    for rate in (step * tick for tick in range(steps + 1)):
        shapes.append(line(at(2**low, rate), at(2**high, rate)))
        shapes.append(text(left - 8, at(1, rate)[1] + 4, f"{rate:,g}", "end", FAINT))
    shapes += [
        text(at(2**power, 0)[0], bottom + 18, f"{2**power:,}", "middle", FAINT) for power in range(low, high + 1)
    ]
    for index, (name, points) in enumerate(sorted(series.items())):
        colour, places = SERIES[index % len(SERIES)], [at(*point) for point in sorted(points.items())]
        shapes += [line(start, end, colour, 2) for start, end in pairwise(places)]
        shapes += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}"/>' for x, y in places]
        shapes.append(line((right + 20, TOP + 20 * index), (right + 40, TOP + 20 * index), colour, 3))
        shapes.append(text(right + 46, TOP + 20 * index + 4, name))
    return picture("GB/s against the length of a row", run, bottom + 56, shapes)


def charts_of(run: Run) -> dict[str, str]:
    """By file name. A chart for which the run has no rows is left out."""
    charts = {
        "vs_peer": bars("Speed against the vendor's library: its time over ours", run, "vs_peer"),
        "gain": bars("What each attribute gains: the time without it over the time with it", run, "gain"),
        "row_length": rates_by_length(run),
    }
    return {f"{run.name}_{kind}.svg": chart for kind, chart in charts.items() if chart}
