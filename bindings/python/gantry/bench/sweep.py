"""The sweep: the layers of well-known models, and odd shapes, each in types and layouts that a seed draws."""

import itertools
import math
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from gantry.bench.names import Name
from gantry.bench.operations import ANY, IMAGE, OPERATIONS, ROWS
from gantry.bench.timing import DEVICE

# Each line has an operation, and the shapes that the model gives it.
MODELS = {
    "ResNet-50": """
        conv 64x3x224x224/k7s2o64 64x64x56x56/k3 64x64x56x56/k1o256 64x128x56x56/k3s2 64x256x56x56/k1s2o512
        conv 64x256x14x14/k3 64x1024x14x14/k1o256 64x512x7x7/k3
        batch_norm 64x64x112x112 64x256x56x56 64x1024x14x14 64x2048x7x7
        batch_norm_inference 64x512x28x28
        relu 64x256x56x56
        add 64x512x28x28
        max_pool 64x64x112x112/k3s2
        global_pool 64x2048x7x7
        matmul 64x1000x2048
    """,
    "ResNeXt": """
        conv 64x128x56x56/k3g32 64x512x28x28/k3s2g32 64x1024x7x7/k3g32
        average_pool 64x256x56x56/k2s2
    """,
    "MobileNet": """
        conv 64x3x224x224/k3s2o32 64x24x56x56/k1o144
        conv_depthwise 64x96x112x112/k3s2 64x144x56x56/k3 64x672x14x14/k5
        hard_swish 64x240x28x28
        sigmoid 64x96x56x56
        global_pool 64x120x28x28
        batch_norm 64x24x56x56
    """,
    "ConvNeXt": """
        conv 64x3x224x224/k4s4o96 64x192x28x28/k2s2o384
        conv_depthwise 64x96x56x56/k7 64x384x14x14/k7
        layer_norm 200704x96
        gelu 200704x384
        matmul 200704x384x96
        copy 64x96x56x56
    """,
    "U-Net": """
        conv 8x320x64x64/k3 4x64x256x256/k3
        conv_transposed 8x256x64x64/k2s2o128 16x128x32x32/k4s2o64
        group_norm 8x320x64x64/g32 8x1280x16x16/g32 2x128x256x256/g32
        silu 8x320x64x64
        bias_add 8x320x64x64
        max_pool 8x64x256x256/k2s2
        average_pool 16x192x35x35/k3s1
        nearest 8x640x32x32/x2 4x128x128x128/x2
        bilinear 8x256x64x64/x2 8x21x128x128/x4
        concat 8x320x64x64
        softmax 8x21x256x256
        attention 8x8x4096x40 8x8x77x80/q1024
    """,
    "ViT": """
        conv 64x3x224x224/k16s16o768
        matmul 12608x2304x768 12608x768x3072
        batched_matmul 768x197x197x64
        layer_norm 12608x768
        gelu 12608x3072
        softmax 151296x197
        attention 64x12x197x64
        attention_padded 32x12x512x64
        attention_biased 16x12x576x64
    """,
    "GPT-2": """
        matmul 8192x3072x768 4096x50257x768
        layer_norm 8192x1600
        gelu_tanh 8192x3072
        tanh 8192x768
        bias_add 8192x2304
        log_softmax 4096x50257
        softmax 98304x1024
        sum 8192x3072
        attention_causal 8x12x1024x64
    """,
    "Llama": """
        matmul 4096x14336x4096 4096x1024x4096 1x14336x4096 32x4096x14336
        rms_norm 8192x4096 32x4096
        silu 4096x14336
        multiply 4096x14336
        cast 8192x4096 4x32x2048x128
        copy 8192x4096
        log_softmax 1024x128256
        max 64x128256
        norm 4096x14336
        attention_causal 2x32x2048x128/kv8
        attention_windowed 1x16x4096x128/w1024
        attention 1x32x32768x128/q33kv8 8x32x4096x128/q1kv8
    """,
}

Row = dict[str, Any]


def layers() -> Iterator[tuple[str, str]]:
    for line in "\n".join(MODELS.values()).splitlines():
        operation, *shapes = line.split() or [""]
        yield from ((operation, shape) for shape in shapes)


def odd_shapes(operation: str, draw: random.Random) -> list[str]:
    """One shape of ordinary proportions and one that is lopsided. Few of their extents are multiples of anything."""

    def between(low: float, high: float) -> int:
        return round(low * math.pow(high / low, draw.random()))

    described = OPERATIONS[operation]
    elements, details = between(4e6, 4e7), ""
    shapes: list[Sequence[int]]
    if described.extents in (ANY, ROWS):
        lengths = between(100, 20_000), draw.choice([between(2, 40), between(2e5, 2e6)])
        shapes = [(elements // length, length) for length in lengths]
    elif described.extents == IMAGE:
        sides = [(between(9, 90), between(9, 90)), draw.choice([(1, between(500, 9000)), (between(3, 6),) * 2])]
        groups = between(2, 12) if operation == "group_norm" else 1
        channels = groups * between(5 / groups + 1, 300 / groups)
        shapes = [(elements // 2 // channels // (h * w) + 1, channels, h, w) for h, w in sides]
        kernel = {"k": draw.choice([3, 5]), "s": draw.choice([1, 2]), "o": between(5, 300), "g": groups, "x": 3}
        details = "/" * bool(described.details) + "".join(
            f"{letter}{kernel[letter]}" for letter in described.details.split() if letter != "g" or groups > 1
        )
    elif described.family == "matmul":
        wide = [between(300, 4000) for _ in range(3)]
        lopsided = draw.sample([between(2, 40), between(30, 300), between(1e4, 2e5)], 3)
        shapes = [wide, lopsided] if operation == "matmul" else [(between(50, 900), *(each // 16 for each in wide))]
    else:
        shapes = [(between(2, 8), between(3, 12), between(300, 2500), 8 * between(3, 20))]
    return ["x".join(map(str, shape)) + details for shape in shapes]


def shrunk(shape: str) -> str:
    """The CPU takes the same cases with tiny extents, to show that they run."""
    extents, *details = shape.split("/")
    sizes = [int(each) for each in extents.split("x")]
    if len(sizes) == 4 and details and "g" in details[0]:
        return f"1x{2 * int(details[0].partition('g')[2])}x4x4/{details[0]}"
    small = [min(size, 2 if axis == 0 else 16 + size % 8) for axis, size in enumerate(sizes)]
    return "/".join(
        ["x".join(map(str, small)), *(each for each in details if each.startswith("k") and "v" not in each)]
    )


def variants(operation: str, shape: str, draw: random.Random) -> list[tuple[str, str]]:
    """An image comes in both of its formats. Anything else comes dense, and in one other layout."""
    described = OPERATIONS[operation]
    types = ["bf16", "bf16", "f16", "f32"] + ["bf16+f32", "f16+f32"] * described.family.endswith("norm")
    if described.extents in (ANY, IMAGE) and shape.partition("/")[0].count("x") == 3:
        layouts = ["/channels_first", draw.choice(["/channels_last"] * 4 + ["/sliced"])]
    elif described.family == "attention":
        layouts = ["", draw.choice(["/transposed", "/sliced"])]
    else:
        layouts = ["", draw.choice(["/transposed", "/sliced", "/shifted"])]
    return [(draw.choice(types), layout) for layout in layouts]


def names(seed: int) -> list[str]:
    draw = random.Random(seed)
    odd = [(operation, shape) for operation in OPERATIONS for shape in odd_shapes(operation, draw)]
    found = []
    for operation, shape in [*layers(), *odd]:
        drawn = variants(operation, shape, draw)
        kept = [draw.choice(drawn)] if (operation, shape) in odd else drawn
        for (dtype, layout), gradient in itertools.product(kept, ["", *OPERATIONS[operation].gradients]):
            form = f"{operation}_{gradient}" if gradient else operation
            found.append(f"torch/{form}/{dtype}/{shrunk(shape) if DEVICE == 'cpu' else shape}{layout}")
    return sorted(set(found), key=lambda name: (family_of(name), name))


def family_of(name: str) -> str:
    read = Name.of(name.removesuffix("/manual_time"))
    return OPERATIONS[read.operation].family + ", backward" * bool(read.gradient)


def by_family(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The rows that were measured, from the worst."""
    families = defaultdict(list)
    for row in sorted((each for each in rows if "vs_peer" in each), key=lambda each: each["vs_peer"]):
        families[family_of(row["name"])].append(row)
    return dict(sorted(families.items()))


def mean_of(rows: Sequence[Row]) -> float:
    return statistics.geometric_mean(row["vs_peer"] for row in rows)


def summary_rows(rows: Sequence[Row]) -> list[Row]:
    """They have the form of any other row, so that the same tools read them."""
    families = by_family(rows)
    if not families:
        return []
    worst = min((members[0] for members in families.values()), key=lambda row: row["vs_peer"])

    def row(name: str, vs_peer: float, microseconds: float, label: str) -> Row:
        names = dict.fromkeys(("name", "run_name"), f"torch/sweep/{name}/manual_time")
        times = dict.fromkeys(("real_time", "cpu_time"), microseconds)
        return names | times | {"run_type": "iteration", "time_unit": "us", "vs_peer": vs_peer, "label": label}

    mean = statistics.geometric_mean(map(mean_of, families.values()))
    typical = statistics.geometric_mean(each["real_time"] for members in families.values() for each in members)
    unmeasured = sum("vs_peer" not in each for each in rows)
    gap = f", without {unmeasured} of {len(rows)} cases, which failed or were skipped" if unmeasured else ""
    return [
        row("mean", mean, typical, f"the geometric mean of the means of {len(families)} families{gap}"),
        row("worst", worst["vs_peer"], worst["real_time"], worst["name"].removesuffix("/manual_time")),
    ]


def summary(rows: Sequence[Row]) -> str:
    lines = [f"{'family':34}cases   mean  worst cases"]
    for family, members in by_family(rows).items():
        head = f"{family:34}{len(members):5}{mean_of(members):7.2f}"
        for row in members[:3]:
            lines.append(f"{head:46}{row['vs_peer']:6.2f}  {row['name'].removesuffix('/manual_time')}")
            head = ""
    lines += [
        f"{row['name'].removesuffix('/manual_time')}: {row['vs_peer']:.2f}, {row['label']}"
        for row in summary_rows(rows)
    ]
    return "\n".join(lines)
