"""Autograd for the operators. Where Gantry has no backward kernel, PyTorch differentiates the operation's formula."""

import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gantry import dnn
from gantry.torch._library import library

ops = torch.ops.gantry
Given = SimpleNamespace  # An operator's arguments by name, and its result as `dst`.
Gradients = dict[str, Any]

# PyTorch takes none for an operator that writes in place.
without_gradient = {name for name in dnn.__all__ if not getattr(ops, name).default._schema.is_mutable}
without_gradient.add("cross_entropy_with_gradient")


def require(condition: object, what: str) -> None:
    if not condition:
        raise NotImplementedError(f"gantry.torch.ops has no gradient for {what}")


def backward(name: str, keeps_dst: bool = False) -> Callable[[Callable[[Given, Tensor], Gradients]], None]:
    """Registers a function that gives the gradients by their inputs' names."""
    names = [each.name for each in getattr(ops, name).default._schema.arguments]

    def register(gradients_of: Callable[[Given, Tensor], Gradients]) -> None:
        def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            if isinstance(output, tuple):  # The others are statistics.
                ctx.mark_non_differentiable(*output[1:])
                ctx.set_materialize_grads(False)
            given = dict(zip(names, inputs, strict=True), dst=output if keeps_dst else None)
            ctx.leaves, ctx.structure = torch.utils._pytree.tree_flatten(given)
            ctx.save_for_backward(*(each if isinstance(each, Tensor) else None for each in ctx.leaves))
            ctx.leaves = [None if isinstance(each, Tensor) else each for each in ctx.leaves]

        def differentiate(ctx: Any, diff_dst: Tensor, *_: Tensor) -> tuple[Any, ...]:
            leaves = [
                other if saved is None else saved for saved, other in zip(ctx.saved_tensors, ctx.leaves, strict=True)
            ]
            given = Given(**torch.utils._pytree.tree_unflatten(leaves, ctx.structure))
            found = gradients_of(given, diff_dst)
            return tuple(found.get(each) for each in names[: len(ctx.needs_input_grad)])

        without_gradient.discard(name)
        torch.library.register_autograd(f"gantry::{name}", differentiate, setup_context=save, lib=library)

    return register


def gradients_by(compute: Callable[[Given], Tensor], given: Given, diff_dst: Tensor) -> Gradients:
    """Computes the operation again as PyTorch would, in f32, and has PyTorch differentiate that."""
    floats = {key: each for key, each in vars(given).items() if isinstance(each, Tensor) and each.is_floating_point()}
    is_differentiated = torch.is_grad_enabled()  # The gradient's own gradient is wanted.
    with torch.enable_grad():
        leaves = {
            key: each.view_as(each) if each.requires_grad else each.detach().requires_grad_()
            for key, each in floats.items()
        }
        result = compute(Given(**vars(given) | {key: each.float() for key, each in leaves.items()}))
    found = torch.autograd.grad(
        result, [*leaves.values()], diff_dst.float(), create_graph=is_differentiated, allow_unused=True
    )
    return dict(zip(leaves, found, strict=True))


def formula(name: str) -> Callable[[Callable[[Given], Tensor]], None]:
    return lambda compute: backward(name)(functools.partial(gradients_by, compute))


def attributes(given: Given, *operands: str) -> dict[str, Any]:
    return {key: value for key, value in vars(given).items() if key not in (*operands, "dst", "dtype")}


def channel_axis(given: Given) -> int:
    return 1 if given.data_format == "ncx" else -1


# These have backward kernels.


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


# These have none.

BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "squared_difference": lambda x, y: (x - y).square(),
    "add_square": lambda x, y: x + y.square(),
}
REDUCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "sum": lambda x: x.sum(-1),
    "mean": lambda x: x.mean(-1),
    "l1": lambda x: x.abs().sum(-1),
    "l2": lambda x: torch.linalg.vector_norm(x, dim=-1),
    "max": lambda x: x.amax(-1),
    "min": lambda x: x.amin(-1),
    "prod": lambda x: x.prod(-1),
}

formula("binary")(lambda given: BINARY[given.function](given.src_0, given.src_1))
formula("select")(lambda given: torch.where(given.cond != 0, given.src_0, given.src_1))


@formula("reduce")
def _(given: Given) -> Tensor:
    axes = [axis % given.src.dim() for axis in given.axes]
    if not axes:
        return given.src  # type: ignore[no-any-return]
    result = REDUCTIONS[given.function](given.src.movedim(axes, [*range(-len(axes), 0)]).flatten(-len(axes)))
    return result.reshape([1 if i in axes else n for i, n in enumerate(given.src.shape)]) if given.keep_dims else result


def rms_normalised(x: Tensor, gamma: Tensor | None, first_axis: int, epsilon: float) -> Tensor:
    x = x * (x.square().mean(tuple(range(first_axis % x.dim(), x.dim())), keepdim=True) + epsilon).rsqrt()
    return x if gamma is None else x * gamma


def by_channel(given: Given, normalise: Callable[[Tensor], Tensor]) -> Tensor:
    return normalise(given.src.movedim(channel_axis(given), 1)).movedim(1, channel_axis(given))


@backward("rms_norm")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    if torch.is_grad_enabled():  # The kernel has no gradient of its own.
        return gradients_by(
            lambda of: rms_normalised(of.src, of.gamma, of.begin_norm_axis, of.epsilon), given, diff_dst
        )
    diff_gamma = None if given.gamma is None else torch.empty_like(given.gamma)
    diff_src = ops.rms_norm_backward(given.src, diff_dst, diff_gamma=diff_gamma, **attributes(given, "src"))
    return {"src": diff_src, "gamma": diff_gamma}


formula("residual_rms_norm")(lambda of: rms_normalised(of.src + of.residual, of.gamma, of.begin_norm_axis, of.epsilon))
formula("layer_norm")(
    lambda of: functional.layer_norm(of.src, of.src.shape[of.begin_norm_axis :], of.gamma, of.beta, of.epsilon)
)
formula("group_norm")(
    lambda of: by_channel(of, lambda x: functional.group_norm(x, of.groups, of.gamma, of.beta, of.epsilon))
)
formula("batch_norm_training")(
    lambda of: by_channel(of, lambda x: functional.batch_norm(x, None, None, of.gamma, of.beta, True, 0, of.epsilon))
)


@formula("batch_norm_inference")
def _(given: Given) -> Tensor:
    x: Tensor = (given.src.movedim(channel_axis(given), -1) - given.mean) * (given.variance + given.epsilon).rsqrt()
    x = x * (1 if given.gamma is None else given.gamma) + (0 if given.beta is None else given.beta)
    return x.movedim(-1, channel_axis(given))


@formula("linear")
def _(given: Given) -> Tensor:
    require(given.weight_scales is None, "quantised weights")
    x = given.src if given.gamma is None else rms_normalised(given.src, given.gamma, -1, given.epsilon)
    y: Tensor = x @ given.weights.T
    if given.swiglu:
        gate, up = y.chunk(2, -1)
        y = functional.silu(gate) * up
    return y if given.residual is None else y + given.residual


@backward("route_tokens", keeps_dst=True)
def _(given: Given, diff_dst: Tensor) -> Gradients:
    def weights(of: Given) -> Tensor:
        chosen: Tensor = (of.logits.sigmoid() if of.uses_sigmoid else of.logits.softmax(1)).gather(1, of.dst[1].long())
        return chosen / chosen.sum(1, keepdim=True) if of.renormalize else chosen

    return gradients_by(weights, given, diff_dst)


@backward("cross_entropy")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    """A second pass over the logits costs less than to keep the gradient, and scale it."""
    settings = attributes(given, "logits", "labels", "diff_loss")
    if torch.is_grad_enabled():
        return gradients_by(
            lambda of: functional.cross_entropy(of.logits, of.labels.long(), **settings), given, diff_dst
        )
    return {"logits": ops.cross_entropy_with_gradient(given.logits, given.labels, diff_dst, **settings)[1]}


def rotary_embedding(given: Given) -> Tensor:
    cos, sin = (each if given.positions is None else each[given.positions.long()] for each in (given.cos, given.sin))
    pairs = cos.shape[-1]
    cos, sin = (each.expand(given.src.shape[0], given.src.shape[2], pairs)[:, None] for each in (cos, sin))
    axis, split = (-1, (pairs, 2)) if given.interleaved else (-2, (2, pairs))
    x, y = given.src[..., : 2 * pairs].unflatten(-1, split).unbind(axis)
    rotated = torch.stack([x * cos - y * sin, x * sin + y * cos], axis).flatten(-2)
    return torch.cat([rotated, given.src[..., 2 * pairs :]], -1)


@backward("rotary_embedding")
def _(given: Given, diff_dst: Tensor) -> Gradients:
    if torch.is_grad_enabled() or given.cos.requires_grad or given.sin.requires_grad:
        return gradients_by(rotary_embedding, given, diff_dst)
    return {"src": ops.rotary_embedding_backward(diff_dst, **attributes(given, "src"), dtype=given.src.dtype)}


def attention(given: Given) -> Tensor:
    others = given.query_lengths, given.key_lengths, given.query_offsets, given.alibi_slopes, given.sinks
    require(
        all(each is None for each in others)
        and given.window_left == given.window_right == -1
        and given.soft_cap == 0
        and given.dropout == 0,
        "attention's mask, or its gradient, unless masks are all that it has",
    )
    group = given.query.shape[1] // given.key.shape[1]
    key, value = (each.repeat_interleave(group, 1) if group > 1 else each for each in (given.key, given.value))
    scale = 1 / math.sqrt(given.query.shape[-1]) if given.scale is None else given.scale
    scores = given.query @ key.mT * scale
    if given.mask is not None:
        scores = (
            scores + given.mask if given.mask.is_floating_point() else scores.masked_fill(given.mask == 0, -math.inf)
        )
    if given.causal != "none":
        queries, keys = scores.shape[-2:]
        hidden = scores.new_ones(queries, keys, dtype=torch.bool).triu(
            1 if given.causal == "top_left" else keys - queries + 1
        )
        scores = scores.masked_fill(hidden, -math.inf)
    result: Tensor = torch.ops.aten._safe_softmax(scores, -1) @ value
    return result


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


def refuse_gradient(name: str) -> None:
    """Without this, PyTorch would only warn, and take the gradient for 0."""
    torch.library.register_autograd(f"gantry::{name}", lambda *_: require(False, name), lib=library)


for each_name in sorted(without_gradient):
    refuse_gradient(each_name)
