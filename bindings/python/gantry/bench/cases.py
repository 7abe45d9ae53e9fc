"""The benchmark's rows. Each checks its result, and then gives its two timers."""

import copy
import importlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import gantry
import gantry.torch
from gantry.bench.names import Name
from gantry.bench.operations import OPERATIONS, Function, random_tensor
from gantry.bench.timing import DEVICE, Timer, device_timer, host_timer

Work = Callable[[], Sequence[Tensor]]
TF32_ERROR = 2.93e-4  # That of a long sum of products of random numbers, each rounded to 10 bits of mantissa.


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


def relative_error(results: Sequence[Tensor], exact: Sequence[Tensor]) -> float:
    """The worst of the tensors. `exact` may have only their first elements."""
    pairs = zip(map(torch.atleast_1d, results), map(torch.atleast_1d, exact), strict=True)
    errors = [(own[: len(right)] - right).norm() / right.norm() for own, right in pairs]
    return float(torch.stack(errors).nan_to_num(math.inf).max())


def checked(
    ours: Work,
    peer: Work,
    exact: Sequence[Tensor],
    label: str,
    least_error: float = 1e-5,
    timer: Callable[[Work], Timer] = device_timer,
) -> Case:
    """`ours` runs under gantry.torch.enable(). Its error may be twice PyTorch's, or `least_error`."""

    def on_gantry() -> Sequence[Tensor]:
        with gantry.torch.enable():
            return ours()

    with gantry.torch.enable() as report:
        results = ours()
    error, peer_error = relative_error(results, exact), relative_error(peer(), exact)
    if not error <= min(max(2 * peer_error, least_error), 0.5):
        raise WrongResultError(f"wrong result: the error is {error:.3g}, and PyTorch's is {peer_error:.3g}")
    refusals = sorted({reason for _, reason in report.on_pytorch if not reason.startswith("Gantry has no")})
    label += "".join(f"; in part on PyTorch: {reason}" for reason in refusals)
    return Case(timer(on_gantry), timer(peer), label, {"error": error, "peer_error": peer_error})


def work_of(function: Function, inputs: Sequence[Tensor], wanted: Sequence[int] | None, diff: Tensor | None) -> Work:
    """The function itself or, given the gradient of its result, its backward alone."""
    if diff is None:
        return lambda: [function(*inputs)]
    leaves = [each.detach().requires_grad_(wanted is None or i in wanted) for i, each in enumerate(inputs)]
    result, sources = function(*leaves), [each for each in leaves if each.requires_grad]
    laid_out = torch.empty_like(result).copy_(diff[: len(result)])
    return lambda: torch.autograd.grad(result, sources, laid_out, retain_graph=True)


def operation(name: Name) -> Case:
    described = OPERATIONS[name.operation]
    problem, is_image = described.problem(*name.extents, **name.details), name.is_image()
    data = [random_tensor(shape, name.dtype, name.layout, is_image) for shape in problem.data]
    parameters = [
        random_tensor(
            shape, name.parameters_dtype, "", is_image and len(shape) == 4 and name.layout != "channels_first"
        )
        for shape in problem.parameters
    ]
    peers = data + [each if problem.mixes_types else each.to(name.dtype) for each in parameters]
    parameters = [each.to(name.parameters_dtype) for each in peers[len(data) :]]

    wanted, result = described.gradients.get(name.gradient), problem.function(*peers)
    diff = torch.randn_like(result) if name.gradient else None
    # The scores of a whole batch would not fit in f64.
    sample = [each[:1] for each in data] if described.family == "attention" else data
    with torch.backends.cudnn.flags(enabled=False):
        widened = [each.double().contiguous() for each in sample + parameters]
        exact = work_of(problem.function, widened, wanted, diff)()

    with gantry.torch.enable():
        ours = work_of(problem.ours or problem.function, data + parameters, wanted, diff)
    peer = work_of(problem.function, peers, wanted, diff)
    # PyTorch's defaults let a convolution round to tf32, whether or not the kernel that cuDNN picks does.
    may_round = described.family == "convolution" and DEVICE == "cuda"
    return checked(ours, peer, exact, "cold L2; peer: PyTorch", 2 * TF32_ERROR if may_round else 1e-5)


def training(name: str, dtype: torch.dtype, batch: int, layout: str) -> Case:
    """A forward and a backward pass of one of torchvision's classifiers."""
    memory_format = torch.contiguous_format if layout == "channels_first" else torch.channels_last
    model = needed("torchvision").models.get_model(name).to(DEVICE, dtype, memory_format=memory_format)
    images = random_tensor((batch, 3, 224, 224), dtype, layout, is_image=True)
    labels = torch.randint(1000, [batch], device=DEVICE)

    def step() -> Sequence[Tensor]:
        scores: Tensor = model(images)
        torch.autograd.grad(functional.cross_entropy(scores, labels), [*model.parameters()])
        return [scores.detach()]

    with torch.no_grad(), torch.backends.cudnn.flags(enabled=False):
        exact = copy.deepcopy(model).double()(images.double())
    return checked(step, step, [exact], "a step; peer: PyTorch")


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


def case_named(text: str) -> Callable[[], Case]:
    """Reads the name at once, and makes the case when it is called."""
    if text in ("python/call", "python/launch"):
        return python_call if text == "python/call" else python_launch
    name = Name.of(text)
    if name.operation in OPERATIONS:
        return lambda: operation(name)
    return lambda: training(name.operation.removesuffix("_train"), name.dtype, name.extents[0], name.layout)
