"""Handlers for reductions and softmax."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gantry import dnn
from gantry.torch._call import Call, aten, handles, require


def reduce(
    function: Any,
    call: Call,
    x: Tensor,
    dim: Sequence[int] | int | None = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> None:
    """No axes mean all of them, and a tensor of rank 0 counts as having one."""
    require(dtype in (None, x.dtype, torch.float32), "the input is to be rounded first")
    require(x.numel() > 0 or function not in ("max", "min"), "a maximum or a minimum of nothing")
    axes = [dim] if isinstance(dim, int) else dim or range(x.dim())
    if x.dim() == 0:
        dnn.reduce(x[None], function=function, axes=0, out=call.out)
    else:
        dnn.reduce(x, function=function, axes=axes, keep_dims=keepdim, out=call.out)


def reduction(function: str, *operators: Any) -> None:
    handles(*operators)(lambda *arguments, **keywords: reduce(function, *arguments, **keywords))


reduction("sum", aten.sum, aten.sum.dim_IntList)
reduction("mean", aten.mean, aten.mean.dim)
reduction("prod", aten.prod, aten.prod.dim_int)
reduction("max", aten.max, aten.amax)
reduction("min", aten.min, aten.amin)


@handles(aten.linalg_vector_norm)
def _(call: Call, x: Tensor, order: float = 2, *arguments: Any, **keywords: Any) -> None:
    require(order in (1, 2), "a norm of another order than 1 or 2")
    reduce(f"l{order:.0f}", call, x, *arguments, **keywords)


def rows(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() > 0 else tensor[None]


@handles(aten._softmax)
def _(call: Call, x: Tensor, dim: int, half_to_float: bool) -> None:
    dnn.softmax(rows(x), axis=dim, out=rows(call.out))


@handles(aten._safe_softmax)
def _(call: Call, x: Tensor, dim: int, dtype: Any = None) -> None:
    require(dtype in (None, x.dtype, torch.float32), "the input is to be rounded first")
    dnn.softmax(rows(x), axis=dim, mode="inf_as_zero", out=rows(call.out))


@handles(aten._log_softmax)
def _(call: Call, x: Tensor, dim: int, half_to_float: bool) -> None:
    dnn.log_softmax(rows(x), axis=dim, out=rows(call.out))


@handles(aten._softmax_backward_data)
def _(call: Call, diff_dst: Tensor, dst: Tensor, dim: int, input_dtype: Any) -> None:
    require(diff_dst.dtype == dst.dtype, "mixed types")
    dnn.softmax_backward(rows(dst), rows(diff_dst), axis=dim, out=rows(call.out))


@handles(aten._log_softmax_backward_data)
def _(call: Call, diff_dst: Tensor, dst: Tensor, dim: int, input_dtype: Any) -> None:
    require(diff_dst.dtype == dst.dtype, "mixed types")
    dnn.log_softmax_backward(rows(dst), rows(diff_dst), axis=dim, out=rows(call.out))
