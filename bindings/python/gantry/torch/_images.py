"""Handlers for average pooling and resampling."""

import functools
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from gantry import dnn
from gantry.torch._call import Call, aten, handles, require

Attributes = dict[str, Any]


def for_each_axis(values: Sequence[int], rank: int) -> list[int]:
    require(len(values) in (1, rank), "a list has not one number for each spatial axis")
    return list(values) * (rank // len(values))


def window_of(
    rank: int,
    kernel: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
) -> Attributes:
    return {
        "kernel": for_each_axis(kernel, rank),
        "strides": for_each_axis(stride or kernel, rank),
        "pads_begin": for_each_axis(padding, rank),
        "pads_end": for_each_axis(padding, rank),
        "dilations": for_each_axis(dilation, rank),
        "rounding_type": "ceil_inside" if ceil_mode else "floor",
        "data_format": "ncx",
    }


def average(
    rank: int,
    x: Tensor,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Attributes:
    require(divisor_override is None, "an average with another divisor")
    require(x.is_floating_point() and x.numel() > 0, "the tensor is empty, or not floating-point")
    window = window_of(rank, kernel, stride, padding, (1,), ceil_mode)
    return {"function": "average", "exclude_pad": not count_include_pad, **window}


def adaptive_average(rank: int, x: Tensor, sizes: Sequence[int]) -> Attributes:
    pairs = list(zip(x.shape[-rank:], sizes, strict=False))
    require(all(size > 0 and extent % size == 0 for extent, size in pairs), "windows of unequal sizes")
    return average(rank, x, [extent // size for extent, size in pairs])


def batched(rank: int, *images: Tensor) -> list[Tensor]:
    return [each[None] if each.dim() == rank + 1 else each for each in images]


def pool(attributes_of: Any, rank: int, call: Call, x: Tensor, *arguments: Any) -> None:
    src, dst = batched(rank, x, call.out)
    dnn.pool(src, **attributes_of(rank, x, *arguments), out=dst)


def pool_backward(attributes_of: Any, rank: int, call: Call, diff: Tensor, x: Tensor, *arguments: Any) -> None:
    src, diff_dst, diff_src = batched(rank, x, diff, call.out)
    dnn.pool_backward(src, diff_dst, **attributes_of(rank, x, *arguments or [diff.shape[-rank:]]), out=diff_src)


for axes in (2, 3):
    for name, rule in ((f"avg_pool{axes}d", average), (f"_adaptive_avg_pool{axes}d", adaptive_average)):
        handles(getattr(aten, name))(functools.partial(pool, rule, axes))
        handles(getattr(aten, f"{name}_backward"))(functools.partial(pool_backward, rule, axes))


def resampling(kind: str, extents: Sequence[int], sizes: Sequence[int], *scales: Any) -> Attributes:
    """A scale that is given decides where the outputs lie, unless the corners are aligned."""
    rule = "asymmetric" if kind == "nearest" else "half_pixel"
    if kind == "linear":
        rule, scales = ("align_corners", ()) if scales[0] else (rule, scales[1:])
    given = [each for each in scales if each]
    require(len(given) in (0, len(sizes)), "scales for only some axes")
    for scale, extent, size in zip(given, extents, sizes, strict=False):
        require(
            size == scale * extent or size not in (extent, 2 * extent), "PyTorch passes over the scale at this size"
        )
    return {
        "mode": "linear" if kind == "linear" else "nearest",
        "coordinate_transformation_mode": rule,
        "data_format": "ncx",
        **({"scales": given} if given else {"sizes": sizes}),
    }


def resample(kind: str, call: Call, x: Tensor, sizes: Sequence[int], *arguments: Any) -> None:
    require(x.numel() > 0, "the tensor is empty")
    dnn.interpolate(x, **resampling(kind, x.shape[2:], sizes, *arguments), out=call.out)


def resample_backward(
    kind: str, call: Call, diff: Tensor, sizes: Sequence[int], shape: Sequence[int], *arguments: Any
) -> None:
    dnn.interpolate_backward(diff, **resampling(kind, shape[2:], sizes, *arguments), out=call.out)


for axes, linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    for name, rule_name in {
        f"upsample_{linear}{axes}d": "linear",
        f"upsample_nearest{axes}d": "nearest",
        f"_upsample_nearest_exact{axes}d": "exact",
    }.items():
        handles(getattr(aten, name))(functools.partial(resample, rule_name))
        handles(getattr(aten, f"{name}_backward"))(functools.partial(resample_backward, rule_name))
