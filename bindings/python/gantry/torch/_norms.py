"""Handlers for the norms."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gantry import dnn
from gantry.torch._call import Call, aten, handles, require


def new_statistics(like: Tensor, shape: Sequence[int]) -> Tensor:
    return like.new_empty(shape, dtype=torch.float32)


def saved(mean: Tensor, inverse_deviation: Tensor, shape: Sequence[int]) -> dict[str, Any]:
    """The statistics as PyTorch keeps them for the backward."""
    return {
        "mean": mean.reshape(shape),
        "variance": inverse_deviation.reshape(shape),
        "variance_as_inverse_deviation": True,
    }


def statistics(call: Call, shape: Sequence[int], *parameters: Tensor | None) -> dict[str, Any]:
    require(call.out.numel() > 0, "the tensor is empty")
    if any(each is not None and each.dtype == torch.float32 for each in parameters):  # As the real operators have it.
        call.outputs[1:] = [new_statistics(each, each.shape) for each in call.outputs[1:]]
    return saved(call.outputs[1], call.outputs[2], shape)


def affine(x: Tensor, shape: Sequence[int], gamma: Tensor | None, beta: Tensor | None) -> dict[str, Any]:
    """Gantry takes both or neither."""
    require(all(each is None or each.dtype in (x.dtype, torch.float32) for each in (gamma, beta)), "mixed types")
    if gamma is None and beta is None:
        return {}
    return {
        "gamma": x.new_ones(shape) if gamma is None else gamma,
        "beta": x.new_zeros(shape) if beta is None else beta,
    }


def gradients(
    call: Call, x: Tensor, shape: Sequence[int], gamma: Tensor | None, wanted: Sequence[bool]
) -> dict[str, Any]:
    """Gantry writes all three gradients, or that of src alone."""
    require(x.numel() > 0, "the tensor is empty")
    diff_src, diff_gamma, diff_beta = call.keep_outputs(wanted)
    if diff_src is not None and diff_src.dtype != x.dtype:  # Beside f32 parameters, group norm's rule promotes it.
        diff_src = call.outputs[0] = torch.empty_like(diff_src, dtype=x.dtype)
    if gamma is None and diff_beta is None:
        return {"out": diff_src}
    return {
        "out": diff_src,
        "gamma": x.new_ones(shape) if gamma is None else gamma,
        "diff_gamma": new_statistics(x, shape) if diff_gamma is None else diff_gamma,
        "diff_beta": new_statistics(x, shape) if diff_beta is None else diff_beta,
    }


@handles(aten.native_layer_norm)
def _(call: Call, x: Tensor, shape: Sequence[int], gamma: Tensor | None, beta: Tensor | None, epsilon: float) -> None:
    kept = statistics(call, x.shape[: -len(shape)], gamma, beta)
    dnn.layer_norm(
        x, **affine(x, shape, gamma, beta), **kept, begin_norm_axis=-len(shape), epsilon=epsilon, out=call.out
    )


@handles(aten.native_layer_norm_backward)
def _(call: Call, diff: Tensor, x: Tensor, shape: Sequence[int], mean: Tensor, inverse: Tensor, *rest: Any) -> None:
    gamma, _, wanted = rest
    outputs = gradients(call, x, shape, gamma, wanted)
    kept = saved(mean, inverse, x.shape[: -len(shape)])
    dnn.layer_norm_backward(x, diff, **kept, **outputs, begin_norm_axis=-len(shape))


@handles(aten.native_group_norm)
def _(call: Call, x: Tensor, gamma: Tensor | None, beta: Tensor | None, batch: int, channels: int, *rest: Any) -> None:
    _, groups, epsilon = rest
    kept = statistics(call, (batch, groups), gamma, beta)
    scaling = affine(x, [channels], gamma, beta)
    dnn.group_norm(x, **scaling, **kept, groups=groups, epsilon=epsilon, data_format="ncx", out=call.out)


@handles(aten.native_group_norm_backward)
def _(call: Call, diff: Tensor, x: Tensor, mean: Tensor, inverse: Tensor, gamma: Tensor | None, *rest: Any) -> None:
    batch, channels, _, groups, wanted = rest
    outputs = gradients(call, x, [channels], gamma, wanted)
    kept = saved(mean, inverse, (batch, groups))
    dnn.group_norm_backward(x, diff.reshape(x.shape), **kept, **outputs, groups=groups, data_format="ncx")


@handles(aten.native_batch_norm, aten._native_batch_norm_legit)
def _(call: Call, x: Tensor, gamma: Tensor | None, beta: Tensor | None, *rest: Any) -> None:
    running_mean, running_variance, is_training, momentum, epsilon = rest
    operands = {"gamma": gamma, "beta": beta, "epsilon": epsilon, "data_format": "ncx", "out": call.out}
    if not is_training:
        require(running_mean is not None and running_variance is not None and x.numel() > 0, "nothing to normalise")
        dnn.batch_norm_inference(x, running_mean, running_variance, **operands)
        if call.outputs[1].numel() > 0:  # PyTorch fills these on a GPU.
            dnn.cast(running_mean, out=call.outputs[1])
            dnn.unary(torch.add(running_variance, epsilon), function="rsqrt", out=call.outputs[2])
        return
    kept = statistics(call, x.shape[1:2], gamma, beta, running_mean)
    dnn.batch_norm_training(
        x,
        **operands,
        **kept,
        running_mean=running_mean,
        running_variance=running_variance,
        momentum=momentum,
        momentum_weights_batch=True,
        unbiased_running_variance=True,
    )


@handles(aten.native_batch_norm_backward)
def _(call: Call, diff: Tensor, x: Tensor, gamma: Tensor | None, *rest: Any) -> None:
    running_mean, running_variance, mean, inverse, is_training, epsilon, wanted = rest
    outputs = gradients(call, x, x.shape[1:2], gamma, wanted)
    if is_training:
        dnn.batch_norm_backward(x, diff, **saved(mean, inverse, x.shape[1:2]), **outputs, data_format="ncx")
        return
    # With fixed statistics it is a scale and a shift.
    settings: dict[str, Any] = {"epsilon": epsilon, "data_format": "ncx"}
    diff_src, diff_gamma, diff_beta = call.outputs
    if diff_src is not None:
        dnn.batch_norm_inference(
            diff, torch.zeros_like(running_mean), running_variance, gamma=gamma, **settings, out=diff_src
        )
    if diff_gamma is not None:
        terms = dnn.batch_norm_inference(x, running_mean, running_variance, **settings, dtype="f32")
        dnn.bias_add_backward(
            dnn.binary(terms, diff, function="multiply", out=terms), data_format="ncx", out=diff_gamma
        )
    if diff_beta is not None:
        dnn.bias_add_backward(diff, data_format="ncx", out=diff_beta)
