"""The operations as PyTorch would compute them. Where Gantry has no backward kernel, PyTorch differentiates these."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from gantry.torch._autograd import Given, Gradients, backward, channel_axis, formula, gradients_by, require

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


def rotary_embedding(given: Given) -> Tensor:
    cos, sin = (each if given.positions is None else each[given.positions.long()] for each in (given.cos, given.sin))
    pairs = cos.shape[-1]
    cos, sin = (each.expand(given.src.shape[0], given.src.shape[2], pairs)[:, None] for each in (cos, sin))
    axis, split = (-1, (pairs, 2)) if given.interleaved else (-2, (2, pairs))
    x, y = given.src[..., : 2 * pairs].unflatten(-1, split).unbind(axis)
    rotated = torch.stack([x * cos - y * sin, x * sin + y * cos], axis).flatten(-2)
    return torch.cat([rotated, given.src[..., 2 * pairs :]], -1)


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
