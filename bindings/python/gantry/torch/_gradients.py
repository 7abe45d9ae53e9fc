"""Autograd for the operators that have backward kernels."""

import torch
from torch import Tensor
from torch.nn import functional

from gantry.torch._autograd import (
    Given,
    Gradients,
    attributes,
    backward,
    gradients_by,
    ops,
    refuse_other_gradients,
    require,
)
from gantry.torch._formulas import attention, rms_normalised, rotary_embedding


@backward("softmax", keeps_dst=True)
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"src": ops.softmax_backward(given.dst, diff_dst, given.axis, dtype=given.src.dtype)}


@backward("log_softmax", keeps_dst=True)
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"src": ops.log_softmax_backward(given.dst, diff_dst, given.axis, dtype=given.src.dtype)}


@backward("unary")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"src": ops.unary_backward(given.src, diff_dst, **attributes(given, "src") | {"use_dst": False})}


@backward("pool")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    if torch.is_grad_enabled() and (given.function, given.data_format, given.auto_pad) == ("max", "ncx", "none"):
        require(given.pads_begin == given.pads_end and given.rounding_type != "ceil", "the gradient of such a pooling")
        ones = [1] * len(given.kernel)  # PyTorch's own backward can be differentiated again.
        window = given.kernel, given.strides or ones, given.pads_begin or 0, given.dilations or ones
        pool = getattr(functional, f"max_pool{len(ones)}d_with_indices")
        dst, _ = pool(given.src, *window, given.rounding_type == "ceil_inside")
        return {"src": torch.autograd.grad(dst, given.src, diff_dst, create_graph=True)[0]}
    return {"src": ops.pool_backward(given.src, diff_dst, **attributes(given, "src"))}


@backward("interpolate")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"src": ops.interpolate_backward(diff_dst, **attributes(given, "src"), shape=given.src.shape)}


@backward("bias_add")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"src": diff_dst, "bias": ops.bias_add_backward(diff_dst, given.data_format)}


@backward("prelu")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    found = ops.prelu_backward(given.src, given.slope, diff_dst, **attributes(given, "src", "slope"))
    return dict(zip(("src", "slope"), found, strict=True))


QUANTISATION = ("src_scales", "src_zps", "weight_scales", "weight_zps")


def require_plain(given: Given) -> None:
    require(all(getattr(given, each) is None for each in QUANTISATION), "quantised inputs")
    require(given.activation == "none" and given.dst_scale == 1, "a fused activation or dst_scale; apply it after")


@backward("convolution")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    require_plain(given)
    settings = attributes(given, "src", "weights", "bias", *QUANTISATION)
    of_src = dict(settings)
    if not given.transposed:  # With strides, several shapes of src give this diff_dst.
        least = ops.convolution_backward_data(diff_dst.to("meta"), given.weights.to("meta"), **settings).shape
        spatial = slice(2, None) if given.data_format == "ncx" else slice(1, -1)
        of_src["output_padding"] = [
            whole - part for whole, part in zip(given.src.shape[spatial], least[spatial], strict=True)
        ]
    return {
        "src": ops.convolution_backward_data(diff_dst, given.weights, **of_src),
        "weights": ops.convolution_backward_weights(given.src, diff_dst, **settings, shape=given.weights.shape),
        "bias": None if given.bias is None else ops.bias_add_backward(diff_dst, given.data_format),
    }


@backward("matmul")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    require_plain(given)
    a = given.src[None] if given.src.dim() == 1 else given.src.mT if given.transpose_a else given.src
    b = given.weights[:, None] if given.weights.dim() == 1 else given.weights.mT if given.transpose_b else given.weights
    diff = diff_dst.to(a.dtype).reshape(*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])

    def like(operand: Tensor, matrices: Tensor, is_transposed: bool, gradient: Tensor) -> Tensor:
        gradient = gradient.sum_to_size(matrices.shape)
        return (gradient.mT if is_transposed else gradient).reshape(operand.shape)

    return {
        "src": like(given.src, a, given.transpose_a, ops.matmul(diff, b.mT, scale=given.scale)),
        "weights": like(given.weights, b, given.transpose_b, ops.matmul(a.mT, diff, scale=given.scale)),
        "bias": None if given.bias is None else diff_dst.sum_to_size(given.bias.shape),
    }


@backward("grouped_matmul")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    require(given.src_scales is None, "quantised inputs")
    diff, rest = diff_dst.to(given.src.dtype), (given.offsets, given.transpose_b)
    return {
        "src": ops.grouped_matmul_backward_data(diff, given.weights, *rest),
        "weights": ops.grouped_matmul_backward_weights(given.src, diff, *rest),
    }


@backward("permute_tokens", keeps_dst=True)
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"src": ops.unpermute_tokens(diff_dst, given.dst[2], dtype=given.src.dtype)}


@backward("unpermute_tokens")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    weights = diff_dst.new_ones(given.places.shape) if given.weights is None else given.weights
    diff_src, diff_weights = ops.unpermute_tokens_backward(given.src, given.places, weights, diff_dst)
    return {"src": diff_src, "weights": None if given.weights is None else diff_weights}


@backward("swiglu")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return dict(zip(("gate", "up"), ops.swiglu_backward(given.gate, given.up, diff_dst), strict=True))


@backward("embedding")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"table": ops.embedding_backward(diff_dst, given.indices, shape=given.table.shape, dtype=given.table.dtype)}


@backward("concat")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"srcs": list(diff_dst.split([each.shape[given.axis] for each in given.srcs], given.axis))}


@backward("cast")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"src": diff_dst.to(given.src.dtype)}


@backward("reshape")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"src": diff_dst.reshape(given.src.shape)}


@backward("transpose")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    return {"src": diff_dst.movedim(tuple(range(diff_dst.dim())), tuple(given.order))}


@backward("rms_norm")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    if torch.is_grad_enabled():  # The kernel has no gradient of its own.
        return gradients_by(
            lambda of: rms_normalised(of.src, of.gamma, of.begin_norm_axis, of.epsilon), given, diff_dst
        )
    diff_gamma = None if given.gamma is None else torch.empty_like(given.gamma)
    diff_src = ops.rms_norm_backward(given.src, diff_dst, diff_gamma=diff_gamma, **attributes(given, "src"))
    return {"src": diff_src, "gamma": diff_gamma}


@backward("cross_entropy")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    """A second pass over the logits costs less than to keep the gradient, and scale it."""
    settings = attributes(given, "logits", "labels", "diff_loss")
    if torch.is_grad_enabled():
        return gradients_by(
            lambda of: functional.cross_entropy(of.logits, of.labels.long(), **settings), given, diff_dst
        )
    return {"logits": ops.cross_entropy_with_gradient(given.logits, given.labels, diff_dst, **settings)[1]}


@backward("rotary_embedding")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    if torch.is_grad_enabled() or given.cos.requires_grad or given.sin.requires_grad:
        return gradients_by(rotary_embedding, given, diff_dst)
    return {"src": ops.rotary_embedding_backward(diff_dst, **attributes(given, "src"), dtype=given.src.dtype)}


def attention_gradients(given: Given, diff_dst: Tensor | None) -> Gradients:
    """The kernel has no gradient of its own, and gives none for the mask."""
    if diff_dst is None:
        return {}
    inputs = vars(given).copy()
    saved, _ = inputs.pop("dst"), inputs.pop("dtype")
    if torch.is_grad_enabled() or (given.mask is not None and given.mask.requires_grad):
        return gradients_by(attention, Given(**inputs), diff_dst)
    dst, log_sum_exp = saved or ops.attention_with_statistics(**inputs)
    diff_dst = diff_dst if diff_dst.stride(-1) == 1 and 0 not in diff_dst.stride() else diff_dst.contiguous()
    require(given.alibi_slopes is None or not given.alibi_slopes.requires_grad, "alibi_slopes")
    diff_sinks = None if given.sinks is None else torch.empty_like(given.sinks)
    found = ops.attention_backward(**inputs, dst=dst, log_sum_exp=log_sum_exp, diff_dst=diff_dst, diff_sinks=diff_sinks)
    return dict(zip(("query", "key", "value"), found, strict=True), sinks=diff_sinks)


backward("attention")(attention_gradients)
backward("attention_with_statistics", keeps_dst=True)(attention_gradients)
refuse_other_gradients()
