"""Handlers for element-wise operators."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gantry import dnn
from gantry.torch._call import Call, aten, handles, require

Attributes = dict[str, Any]


def unary(names: str, attributes_of: Callable[..., Attributes], overload: str = "default") -> None:
    """Handles the operators and their in-place forms. `attributes_of` takes the arguments that follow the tensor."""

    def forward(call: Call, x: Tensor, *arguments: Any, **keywords: Any) -> None:
        dnn.unary(x, **attributes_of(*arguments, **keywords), out=call.out)

    forms = [form for name in names.split() for form in (name, name + "_") if hasattr(aten, form)]
    handles(*(getattr(getattr(aten, form), overload) for form in forms))(forward)


def gradient(operator: Any, attributes_of: Callable[..., Attributes]) -> None:
    @handles(operator)
    def _(call: Call, diff_dst: Tensor, x: Tensor, *arguments: Any, **keywords: Any) -> None:
        attributes = attributes_of(*arguments, **keywords)
        dnn.unary_backward(x, diff_dst, use_dst=attributes.pop("use_dst", False), **attributes, out=call.out)


def fixed(function: str, **numbers: Any) -> Callable[[], Attributes]:
    return lambda: {"function": function, **numbers}


def real(number: Any) -> float:
    require(isinstance(number, int | float) and not math.isnan(number), "a number is complex, or NaN")
    return float(number)


def clamp(least: Any = None, most: Any = None) -> Attributes:
    bounds = {"min": -math.inf if least is None else real(least), "max": math.inf if most is None else real(most)}
    return {"function": "clamp", **bounds}


def gelu(*, approximate: str = "none") -> Attributes:
    require(approximate in ("none", "tanh"), "no such approximation")
    return {"function": "gelu_tanh" if approximate == "tanh" else "gelu_erf"}


def elu(alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Attributes:
    require(scale == input_scale == 1, "elu with a scale")
    return {"function": "elu", "alpha": real(alpha)}


def softplus(beta: float = 1, threshold: float = 20) -> Attributes:
    require(threshold >= 17, "softplus with a threshold that shows in f32")
    return {"function": "softplus", "beta": real(beta)}


def power(exponent: float) -> Attributes:
    """These are faster, and differ from pow at -0 and -inf as PyTorch's do."""
    named = {2: "square", 0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}.get(real(exponent))
    return {"function": named} if named else {"function": "pow", "beta": exponent}


def relu_at(threshold: float) -> Attributes:
    require(threshold == 0, "a threshold other than 0")
    return {"function": "relu"}


def leaky_relu(slope: float = 0.01, is_result: bool = False) -> Attributes:
    require(not is_result or slope >= 0, "the result does not tell the input's sign")
    return {"function": "leaky_relu", "alpha": real(slope)}


def elu_gradient(
    call: Call, diff_dst: Tensor, alpha: float, scale: float, input_scale: float, is_result: bool, x: Tensor
) -> None:
    require(not is_result or alpha >= 0, "the result does not tell the input's sign")
    dnn.unary_backward(x, diff_dst, **elu(alpha, scale, input_scale), use_dst=is_result, out=call.out)


for same in "abs ceil erf exp floor log mish reciprocal relu round rsqrt sigmoid sin sqrt tan tanh".split():  # noqa: SIM905
    unary(same, fixed(same))
unary("neg", fixed("negate"))
unary("silu", fixed("swish"))
unary("hardswish", fixed("hard_swish"))
unary("hardsigmoid", fixed("hard_sigmoid", alpha=1 / 6, beta=0.5))
unary("gelu", gelu)
unary("elu", elu)
unary("softplus", softplus)
unary("leaky_relu", leaky_relu)
unary("clamp clamp_min", clamp)
unary("clamp_max", lambda most: clamp(None, most))
unary("hardtanh", lambda least=-1, most=1: clamp(least, most))
handles(aten.pow.Tensor_Scalar, aten.pow_.Scalar)(lambda call, x, by: dnn.unary(x, **power(by), out=call.out))

gradient(aten.threshold_backward, relu_at)
gradient(aten.gelu_backward, gelu)
gradient(aten.silu_backward, fixed("swish"))
gradient(aten.mish_backward, fixed("mish"))
gradient(aten.sigmoid_backward, fixed("sigmoid", use_dst=True))
gradient(aten.tanh_backward, fixed("tanh", use_dst=True))
gradient(aten.hardswish_backward, fixed("hard_swish"))
gradient(aten.hardsigmoid_backward, fixed("hard_sigmoid", alpha=1 / 6, beta=0.5))
gradient(aten.hardtanh_backward, clamp)
gradient(aten.softplus_backward, softplus)
gradient(aten.leaky_relu_backward, leaky_relu)
handles(aten.elu_backward)(elu_gradient)


def binary(function: Any, *operators: Any) -> None:
    @handles(*operators)
    def _(call: Call, x: Tensor, y: Any, *, alpha: float = 1) -> None:
        require(
            isinstance(x, Tensor) and isinstance(y, Tensor) and alpha == 1, "an operand is a number, or has a factor"
        )
        require(x.is_floating_point() and y.is_floating_point(), "an operand is not floating-point")
        dnn.binary(x, y, function=function, out=call.out)


binary("add", aten.add.Tensor, aten.add_.Tensor)
binary("subtract", aten.sub.Tensor, aten.sub_.Tensor)
binary("multiply", aten.mul.Tensor, aten.mul_.Tensor)
binary("divide", aten.div.Tensor, aten.div_.Tensor)
binary("maximum", aten.maximum, aten.clamp_min.Tensor)
binary("minimum", aten.minimum, aten.clamp_max.Tensor)


@handles(aten._to_copy)
def _(call: Call, x: Tensor, **keywords: Any) -> None:
    require(keywords.get("device") in (None, x.device) and not keywords.get("pin_memory"), "a copy to other memory")
    types = {x.dtype, keywords.get("dtype")}
    require(
        len(types) == 2 and types <= {torch.float32, torch.float16, torch.bfloat16}, "no cast among f32, f16 and bf16"
    )
    dnn.cast(x, out=call.out)


@handles(aten.where.self)
def _(call: Call, condition: Tensor, x: Tensor, y: Tensor) -> None:
    require(condition.dtype == torch.bool, "the condition is not boolean")
    dnn.select(condition, x, y, out=call.out)


@handles(aten._prelu_kernel)
def _(call: Call, x: Tensor, slope: Tensor) -> None:
    dnn.prelu(x, slope, per_channel_broadcast=False, out=call.out)


@handles(aten._prelu_kernel_backward)
def _(call: Call, diff_dst: Tensor, x: Tensor, slope: Tensor) -> None:
    diff_src, diff_slope = call.outputs  # Autograd sums the second over the axes that were broadcast.
    dnn.prelu_backward(
        x, slope.expand_as(x), diff_dst, per_channel_broadcast=False, out=diff_src, diff_slope=diff_slope
    )
