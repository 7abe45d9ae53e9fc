"""Operators that are taken whole, because PyTorch's parts would want outputs that Gantry does not make."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gantry.torch._call import Handler, aten, layout_of, require, require_in_range
from gantry.torch._images import batched, window_of
from gantry.torch._mode import COMPOSITES

ops = torch.ops.gantry

MOST_SCORES = 2**28  # The gradient of attention's mask stores them, in f32.


def takes_whole(operator: Any) -> Callable[[Handler], None]:
    return lambda handler: COMPOSITES.update({operator.default: handler})


def require_plain(*tensors: Tensor | None) -> None:
    for each in tensors:
        require(type(each) in (Tensor, torch.nn.Parameter, type(None)), "a tensor is of a subclass")
        layout_of(each)
    require(torch._C._functorch.maybe_current_level() is None, "a torch.func transform is at work")
    require(torch.autograd.forward_ad._current_level < 0, "forward-mode differentiation is at work")


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in tensors)


@takes_whole(aten.scaled_dot_product_attention)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    require_plain(query, key, value, attn_mask)
    require(0 <= dropout_p < 1, "attention that drops all")
    require(query.dim() == key.dim() == value.dim() and query.dim() in (3, 4), "attention on other than 3 or 4 axes")
    require(query.dtype == key.dtype == value.dtype, "attention on mixed types")
    require(enable_gqa or query.shape[-3] == key.shape[-3], "attention that broadcasts its heads")
    if attn_mask is not None:
        require(
            not is_causal and attn_mask.dtype in (torch.bool, query.dtype), "a mask that is causal, or of another type"
        )
        if torch.is_grad_enabled() and attn_mask.requires_grad:
            require(dropout_p == 0, "dropout, with a gradient for the mask")
            require(query.shape[:-1].numel() * key.shape[-2] <= MOST_SCORES, "the backward would store too many scores")
    heads = [each if each.dim() == 4 else each[None] for each in (query, key, value)]
    settings: dict[str, Any] = {"scale": scale, "causal": "top_left" if is_causal else "none"}
    if dropout_p > 0:  # It follows torch.manual_seed, and a captured graph draws it anew.
        settings |= {"dropout": dropout_p, "step": torch.randint(2**31, [1], dtype=torch.int32, device=query.device)}
    if needs_gradient(query, key, value) and value.shape[-1] > 0:
        result = ops.attention_with_statistics(*heads, attn_mask, **settings)[0]
    else:
        result = ops.attention(*heads, attn_mask, **settings)
    return result if query.dim() == 4 else result[0]


@takes_whole(aten.cross_entropy_loss)
def cross_entropy(
    logits: Tensor,
    labels: Tensor,
    weight: Tensor | None = None,
    reduction: int = 1,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Any:
    require_plain(logits, labels)
    require(weight is None and labels.dtype == torch.int64, "classes with weights, or probabilities as labels")
    require(logits.dim() == 2 and logits.numel() > 0 and labels.shape == logits.shape[:1], "logits that are no matrix")
    require(abs(ignore_index) < 2**31 - 1, "ignore_index has over 32 bits")
    require_in_range(labels, logits.shape[1], ignore_index)
    return ops.cross_entropy(logits, labels, None, ("none", "mean", "sum")[reduction], ignore_index, label_smoothing)


def max_pool(
    rank: int,
    x: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> Any:
    require_plain(x)
    require(x.dim() - rank in (1, 2) and x.numel() > 0 and x.is_floating_point(), "the tensor is empty, or no image")
    window = window_of(rank, kernel_size, stride, padding, dilation, ceil_mode)
    require(all(2 * pad <= side for pad, side in zip(window["pads_begin"], window["kernel"], strict=True)), "wide pads")
    # Gantry gives the lowest finite value for a window that misses the image, and PyTorch -inf.
    gaps = zip(window["dilations"], window["pads_begin"], x.shape[-rank:], strict=True)
    require(all(gap <= extent or pad == 0 for gap, pad, extent in gaps), "a window may hold only padding")
    result = ops.pool(*batched(rank, x), **window)
    require(result.numel() > 0, "the result is empty")
    return result if x.dim() == rank + 2 else result[0]


for spatial_axes, pooling in enumerate((aten.max_pool1d, aten.max_pool2d, aten.max_pool3d), 1):
    takes_whole(pooling)(functools.partial(max_pool, spatial_axes))


@takes_whole(aten.rms_norm)
def rms_norm(x: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None) -> Any:
    require_plain(x, weight)
    require(normalized_shape and x.shape[-len(normalized_shape) :] == tuple(normalized_shape), "the shapes differ")
    epsilon = torch.finfo(torch.float32).eps if eps is None else eps
    return ops.rms_norm(x, weight, -len(normalized_shape), epsilon)


@takes_whole(aten.batch_norm)
def batch_norm(x: Tensor, *arguments: Any) -> Any:
    """PyTorch would choose cuDNN's operator, whose backward needs state of its own."""
    *per_channel, is_training, momentum, epsilon, _ = arguments
    require_plain(x, *per_channel)
    require(x.dim() > 1 and x.numel() > 0, "the tensor is empty, or has no channels")
    require(all(each is None or each.shape == x.shape[1:2] for each in per_channel), "the shapes differ")
    require(is_training or all(each is not None for each in per_channel[2:]), "there are no statistics")
    require(x.dtype != torch.float64, "f64 is not offered")
    if not is_training and not needs_gradient(x, *per_channel):  # It saves nothing for a backward.
        gamma, beta, mean, variance = per_channel
        return ops.batch_norm_inference(x, mean, variance, gamma, beta, epsilon, data_format="ncx")
    return aten.native_batch_norm(x, *per_channel, is_training, momentum, epsilon)[0]
