"""The benchmark's rows. Each checks its result, and then gives its two timers."""

import copy
import importlib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import gantry
import gantry.torch
from gantry.bench.timing import DEVICE, Timer, device_timer, host_timer

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
Function = Callable[..., Tensor]
Shapes = Sequence[Sequence[int]]


class SkippedError(Exception):
    pass


class WrongResultError(Exception):
    pass


@dataclass(frozen=True)
class Case:
    ours: Timer
    peer: Timer
    label: str
    counters: dict[str, float] = field(default_factory=dict)


def needed(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise SkippedError(f"it needs {package}") from error


# Each has the letters of its extents, and gives PyTorch's function and its inputs' shapes.
OPERATIONS: dict[str, tuple[str, Callable[..., tuple[Function, Shapes]]]] = {
    "matmul": ("MxNxK", lambda m, n, k: (functional.linear, [(m, k), (n, k)])),
    "softmax": ("ROWSxCOLUMNS", lambda *shape: (lambda x: x.softmax(-1), [shape])),
    "layer_norm": (
        "ROWSxCOLUMNS",
        lambda m, n: (lambda x, *affine: functional.layer_norm(x, [n], *affine), [(m, n), [n], [n]]),
    ),
    "rms_norm": (
        "ROWSxCOLUMNS",
        lambda m, n: (lambda x, gamma: functional.rms_norm(x, [n], gamma, 1e-5), [(m, n), [n]]),
    ),
    "gelu": ("ROWSxCOLUMNS", lambda *shape: (functional.gelu, [shape])),
    "sum": ("ROWSxCOLUMNS", lambda *shape: (lambda x: x.sum(-1), [shape])),
    "conv": (
        "NxCxHxW",
        lambda n, c, h, w: (lambda x, by: functional.conv2d(x, by, padding=1), [(n, c, h, w), (c, c, 3, 3)]),
    ),
    "max_pool": ("NxCxHxW", lambda *shape: (lambda x: functional.max_pool2d(x, 3, 2, 1), [shape])),
    "attention": ("BATCHxHEADSxLENGTHxHEAD_DIM", lambda *shape: (functional.scaled_dot_product_attention, [shape] * 3)),
}
IMAGES = ("conv", "max_pool")


def checked(function: Callable[[], Tensor], exact: Tensor, label: str) -> Case:
    """`exact` has the first elements of the result, in f64."""

    def on_gantry() -> Tensor:
        with gantry.torch.enable():
            return function()

    with gantry.torch.enable() as report:
        result = function()
    if not report.on_gantry:
        raise SkippedError(f"it runs on PyTorch: {next(iter(report.on_pytorch), ('', 'it does no work'))[1]}")
    error, peer_error = (((each[: len(exact)] - exact).norm() / exact.norm()).item() for each in (result, function()))
    if not error <= max(2 * peer_error, 1e-5):
        raise WrongResultError(f"wrong result: the error is {error:.3g}, and PyTorch's is {peer_error:.3g}")
    return Case(device_timer(on_gantry), device_timer(function), label, {"error": error, "peer_error": peer_error})


def operation(name: str, dtype: torch.dtype, extents: list[int]) -> Case:
    function, shapes = OPERATIONS[name][1](*extents)
    inputs = [torch.randn(*shape, dtype=dtype, device=DEVICE) for shape in shapes]
    if name in IMAGES:
        inputs = [each.to(memory_format=torch.channels_last) for each in inputs]
    rows = max(2**20 // math.prod(shapes[0][1:]), 1)
    if name == "attention":  # Its scores are too many in f64, so one head stands for all.
        exact = function(*(each[:1, :1].double() for each in inputs))[0, 0]
        return checked(lambda: function(*inputs)[0, 0], exact, "cold L2; peer: PyTorch")
    exact = function(inputs[0][:rows].double(), *(each.double() for each in inputs[1:]))
    return checked(lambda: function(*inputs), exact, "cold L2; peer: PyTorch")


def training(name: str, dtype: torch.dtype, batch: int) -> Case:
    """A forward and a backward pass of one of torchvision's classifiers."""
    model = needed("torchvision").models.get_model(name).to(DEVICE, dtype, memory_format=torch.channels_last)
    images = torch.randn(batch, 3, 224, 224, dtype=dtype, device=DEVICE).to(memory_format=torch.channels_last)
    labels = torch.randint(1000, [batch], device=DEVICE)

    def step() -> Tensor:
        scores: Tensor = model(images)
        torch.autograd.grad(functional.cross_entropy(scores, labels), [*model.parameters()])
        return scores.detach()

    with torch.no_grad():
        exact = copy.deepcopy(model).double()(images.double())
    return checked(step, exact, "a step, channels last; peer: PyTorch")


def python_call() -> Case:
    x = torch.randn(4, 16, device=DEVICE)
    if not torch.allclose(gantry.dnn.softmax(x).double(), x.double().softmax(1), rtol=1e-5):
        raise WrongResultError("wrong result")
    ours, peer = host_timer(lambda: gantry.dnn.softmax(x)), host_timer(lambda: torch.softmax(x, 1))
    return Case(ours, peer, "host time of a softmax of a tiny tensor; peer: PyTorch")


ADD = 'extern "C" __global__ void add(const float* x, const float* y, float* z) { *z = *x + *y; }'


def python_launch() -> Case:
    if gantry.platform != "cuda":
        raise SkippedError("its kernel is compiled by NVRTC")
    cupy = needed("cupy")
    kernel = gantry.Module(cupy.cuda.compiler.compile_using_nvrtc(ADD)[0]).function(
        "add", "const float*, const float*, float*"
    )
    prepared, raw = gantry.Config(grid=1, block=1).prepare(kernel), cupy.RawKernel(ADD, "add")
    x, y, z = (cupy.full(1, value, "float32") for value in (1, 2, 0))
    prepared(x, y, z)
    if z.item() != 3:
        raise WrongResultError("wrong result")
    ours, peer = host_timer(lambda: prepared(x, y, z)), host_timer(lambda: raw((1,), (1,), (x, y, z)))
    return Case(ours, peer, "host time of a prepared launch with three of CuPy's arrays; peer: CuPy's RawKernel")


def case_named(name: str) -> Callable[[], Case]:
    """Reads the name at once, and makes the case when it is called."""
    if name in ("python/call", "python/launch"):
        return python_call if name == "python/call" else python_launch
    if parts := re.fullmatch(r"torch/(\w+)/(f32|f16|bf16)/([1-9]\d{0,9}(?:x[1-9]\d{0,9})*)", name):
        kind, dtype, extents = parts[1], TYPES[parts[2]], [int(each) for each in parts[3].split("x")]
        if kind in OPERATIONS and len(extents) == OPERATIONS[kind][0].count("x") + 1:
            return lambda: operation(kind, dtype, extents)
        if kind.endswith("_train") and len(extents) == 1:
            return lambda: training(kind.removesuffix("_train"), dtype, extents[0])
    raise ValueError(f"there is no case {name!r}; the names are {', '.join(NAMES)}")


NAMES = ["python/call", "python/launch", "torch/MODEL_train/TYPE/BATCH"]
NAMES += [f"torch/{name}/TYPE/{letters}" for name, (letters, _) in OPERATIONS.items()]
