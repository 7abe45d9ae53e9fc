"""The operations that the benchmark can time, each as the PyTorch function that a model would call."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from gantry import dnn
from gantry.bench.timing import DEVICE

Function = Callable[..., Tensor]
Shapes = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Problem:
    function: Function
    data: Shapes  # These inputs take the case's layout.
    parameters: Shapes = ()  # These follow them, and are dense.
    ours: Function | None = None  # For what gantry.torch.enable() leaves to PyTorch.
    mixes_types: bool = False  # PyTorch too takes f32 parameters beside 16-bit data.


@dataclass(frozen=True)
class Operation:
    family: str
    extents: str
    problem: Callable[..., Problem]  # It takes the extents by position, and the details by their letters.
    details: str = ""
    gradients: dict[str, Sequence[int] | None] = field(default_factory=lambda: {"backward": None})
    """For each backward form, the inputs that it differentiates. None is all."""


IMAGE, ROWS = "NxCxHxW", "ROWSxCOLUMNS"


def unary(function: Function) -> Callable[..., Problem]:
    return lambda *shape: Problem(function, [shape])


def layer_norm(rows: int, columns: int) -> Problem:
    return Problem(lambda x, *affine: functional.layer_norm(x, [columns], *affine), [(rows, columns)], [[columns]] * 2)


def rms_norm(rows: int, columns: int) -> Problem:
    return Problem(lambda x, gamma: functional.rms_norm(x, [columns], gamma, 1e-5), [(rows, columns)], [[columns]])


def batch_norm(*shape: int, is_training: bool) -> Problem:
    @functools.cache
    def running(dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        return torch.zeros(shape[1], dtype=dtype, device=DEVICE), torch.ones(shape[1], dtype=dtype, device=DEVICE)

    def function(x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        return functional.batch_norm(x, *running(gamma.dtype), gamma, beta, is_training)

    return Problem(function, [shape], [shape[1:2]] * 2, mixes_types=True)


def group_norm(*shape: int, g: int = 32) -> Problem:
    return Problem(lambda x, *affine: functional.group_norm(x, g, *affine), [shape], [shape[1:2]] * 2)


def pool(function: Function) -> Callable[..., Problem]:
    return lambda *shape, k=3, s=2: Problem(lambda x: function(x, k, s, (k - 1) // 2), [shape])


def resample(mode: str) -> Callable[..., Problem]:
    return lambda *shape, x=2: Problem(lambda src: functional.interpolate(src, scale_factor=x, mode=mode), [shape])


def convolution(*shape: int, k: int = 3, s: int = 1, o: int = 0, g: int = 1) -> Problem:
    """A kernel as wide as its stride cuts the image into patches, and has no padding."""
    padding, weights = 0 if k == s else (k - 1) // 2, (o or shape[1], shape[1] // g, k, k)
    return Problem(lambda x, by: functional.conv2d(x, by, None, s, padding, groups=g), [shape], [weights])


def transposed_convolution(*shape: int, k: int = 2, s: int = 2, o: int = 0) -> Problem:
    weights = (shape[1], o or shape[1], k, k)
    return Problem(lambda x, by: functional.conv_transpose2d(x, by, None, s, (k - s) // 2), [shape], [weights])


def attention(masking: str) -> Callable[..., Problem]:
    def problem(batch: int, heads: int, keys: int, head_dim: int, q: int = 0, kv: int = 0, w: int = 256) -> Problem:
        @functools.cache
        def mask(batches: int, dtype: torch.dtype) -> Tensor | None:
            key = torch.arange(keys, device=DEVICE)
            if masking == "padded":
                lengths = keys - torch.arange(batches, device=DEVICE) * 37 % max(keys // 2, 1)
                return (key < lengths[:, None])[:, None, None]
            distance = key[-(q or keys) :, None] - key
            if masking == "biased":
                return (-distance.abs() / keys).to(dtype)
            return (distance >= 0) & (distance < w) if masking == "windowed" else None

        def function(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            return functional.scaled_dot_product_attention(
                query, key, value, mask(len(query), query.dtype), is_causal=masking == "causal", enable_gqa=kv > 0
            )

        return Problem(function, [(batch, heads, q or keys, head_dim), *[(batch, kv or heads, keys, head_dim)] * 2])

    return problem


def cast(*shape: int) -> Problem:
    """To the other width, in a dense tensor."""

    def other(x: Tensor) -> torch.dtype:
        return torch.bfloat16 if x.dtype == torch.float32 else x.dtype if x.dtype == torch.float64 else torch.float32

    def ours(x: Tensor) -> Tensor:
        result: Tensor = dnn.cast(x, out=x.new_empty(shape, dtype=other(x)))
        return result

    return Problem(lambda x: x.to(other(x), memory_format=torch.contiguous_format), [shape], ours=ours)


def copy(*shape: int) -> Problem:
    return Problem(
        lambda x: x.clone(memory_format=torch.contiguous_format),
        [shape],
        ours=lambda x: dnn.cast(x, out=x.new_empty(shape)),
    )


def concat(*shape: int) -> Problem:
    return Problem(lambda *both: torch.cat(both, 1), [shape] * 2, ours=lambda *both: dnn.concat(both, axis=1))


def along_channels(function: Function) -> Callable[..., Problem]:
    return lambda *shape: Problem(function, [shape], [(shape[1], *[1] * (len(shape) - 2))])


ACTIVATIONS: dict[str, Function] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "hard_swish": functional.hardswish,
}
ANY = "EXTENTS"
ATTENTION = "BATCHxHEADSxKEYSxHEAD_DIM"
BY_OPERAND: dict[str, Sequence[int] | None] = {"backward_data": [0], "backward_weights": [1]}

OPERATIONS = {
    **{name: Operation("element-wise", ANY, unary(function)) for name, function in ACTIVATIONS.items()},
    "add": Operation("element-wise", ANY, lambda *shape: Problem(torch.add, [shape] * 2), gradients={}),
    "multiply": Operation("element-wise", ANY, lambda *shape: Problem(torch.mul, [shape] * 2), gradients={}),
    "bias_add": Operation("element-wise", ANY, along_channels(torch.add)),
    "cast": Operation("copy", ANY, cast, gradients={}),
    "copy": Operation("copy", ANY, copy, gradients={}),
    "concat": Operation("copy", ANY, concat, gradients={}),
    "softmax": Operation("softmax", ANY, unary(lambda x: x.softmax(1))),
    "log_softmax": Operation("softmax", ANY, unary(lambda x: x.log_softmax(1))),
    "layer_norm": Operation("row norm", ROWS, layer_norm),
    "rms_norm": Operation("row norm", ROWS, rms_norm),
    "batch_norm": Operation("channel norm", IMAGE, functools.partial(batch_norm, is_training=True)),
    "batch_norm_inference": Operation(
        "channel norm", IMAGE, functools.partial(batch_norm, is_training=False), gradients={}
    ),
    "group_norm": Operation("channel norm", IMAGE, group_norm, "g"),
    "sum": Operation("reduction", ANY, unary(lambda x: x.sum(-1)), gradients={}),
    "max": Operation("reduction", ANY, unary(lambda x: x.amax(-1)), gradients={}),
    "norm": Operation("reduction", ANY, unary(torch.linalg.vector_norm), gradients={}),
    "global_pool": Operation("reduction", IMAGE, unary(lambda x: x.mean((2, 3))), gradients={}),
    "max_pool": Operation("pooling", IMAGE, pool(functional.max_pool2d), "k s"),
    "average_pool": Operation("pooling", IMAGE, pool(functional.avg_pool2d), "k s"),
    "nearest": Operation("resampling", IMAGE, resample("nearest"), "x"),
    "bilinear": Operation("resampling", IMAGE, resample("bilinear"), "x"),
    "conv": Operation("convolution", IMAGE, convolution, "k s o g", BY_OPERAND),
    "conv_transposed": Operation("convolution", IMAGE, transposed_convolution, "k s o", BY_OPERAND),
    "conv_depthwise": Operation(
        "depthwise convolution",
        IMAGE,
        lambda *shape, **given: convolution(*shape, g=shape[1], **given),
        "k s",
        BY_OPERAND,
    ),
    "matmul": Operation(
        "matmul", "MxNxK", lambda m, n, k: Problem(functional.linear, [(m, k)], [(n, k)]), "", BY_OPERAND
    ),
    "batched_matmul": Operation(
        "matmul", "BATCHxMxNxK", lambda b, m, n, k: Problem(torch.bmm, [(b, m, k), (b, k, n)]), "", BY_OPERAND
    ),
    "attention": Operation("attention", ATTENTION, attention("none"), "q kv"),
    "attention_causal": Operation("attention", ATTENTION, attention("causal"), "kv"),
    "attention_padded": Operation("attention", ATTENTION, attention("padded"), "q kv"),
    "attention_biased": Operation("attention", ATTENTION, attention("biased"), "q kv"),
    "attention_windowed": Operation("attention", ATTENTION, attention("windowed"), "q kv w"),
}


def random_tensor(shape: Sequence[int], dtype: torch.dtype, layout: str, is_image: bool) -> Tensor:
    """Without a layout, an image has its channels last, and any other tensor is dense."""
    order = list(range(len(shape)))
    if is_image and layout != "channels_first":
        order.append(order.pop(1))
    if layout == "transposed" and len(shape) > 1:  # For attention, this is how a projection leaves its heads.
        first = max(len(shape) - 3, 0) if len(shape) != 3 else 1
        order[first], order[first + 1] = order[first + 1], order[first]
    *outer, inner = (shape[axis] for axis in order)
    if layout == "sliced":  # The middle third, as of a fused projection.
        stored = torch.randn(*outer, 3 * inner, dtype=dtype, device=DEVICE)[..., inner : 2 * inner]
    else:
        shift = int(layout == "shifted")  # It starts one element past an aligned address.
        stored = torch.randn(math.prod(shape) + shift, dtype=dtype, device=DEVICE)[shift:].view(*outer, inner)
    return stored.permute(*map(order.index, range(len(order))))


LAYOUTS = ("channels_first", "channels_last", "transposed", "sliced", "shifted")
