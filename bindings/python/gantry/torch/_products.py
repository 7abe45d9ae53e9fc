"""Handlers for matrix products, embeddings and convolutions."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gantry import dnn
from gantry._config import Options
from gantry.torch._call import Call, aten, handles, require, require_in_range
from gantry.torch._images import for_each_axis
from gantry.torch._library import as_s32


def require_one_type(*tensors: Tensor | None) -> None:
    types = {each.dtype for each in tensors if each is not None}
    require(
        len(types) == 1 and types <= {torch.float32, torch.float16, torch.bfloat16},
        "types other than one of f32, f16 and bf16",
    )


def allows_tf32(a: Tensor) -> bool:
    return a.is_cuda and a.dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32"


def convolution_options(x: Tensor) -> Options | None:
    """By default PyTorch lets convolutions round to tf32, and matmuls not."""
    is_allowed = x.is_cuda and x.dtype == torch.float32 and torch.backends.cudnn.conv.fp32_precision == "tf32"  # type: ignore[attr-defined]
    return Options(allow_tf32=True) if is_allowed else None


@handles(aten.mm, aten.bmm, aten.mv, aten.dot)
def _(call: Call, a: Tensor, b: Tensor) -> None:
    require_one_type(a, b)
    dnn.matmul(a, b, allow_tf32=allows_tf32(a), out=call.out)


@handles(aten.addmm, aten.baddbmm, aten.addmv)
def _(call: Call, bias: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> None:
    require_one_type(bias, a, b)
    require(all(isinstance(each, int | float) for each in (alpha, beta)) and alpha != 0, "alpha is 0, or complex")
    added = None if beta == 0 else bias if beta == 1 else bias.float() * beta
    dnn.matmul(a, b, bias=added, scale=alpha, allow_tf32=allows_tf32(a), out=call.out)


@handles(aten._grouped_mm)
def _(call: Call, a: Tensor, b: Tensor, offs: Tensor | None = None, bias: None = None, out_dtype: Any = None) -> None:
    require_one_type(a, b)
    require(a.dim() == 2 and offs is not None and bias is None, "the groups are not rows of the first operand")
    if b.dim() == 3:
        dnn.grouped_matmul(a, b, offs, out=call.out)
    else:
        dnn.grouped_matmul_backward_weights(a.T, b, offs, out=call.out)


@handles(aten.embedding)
def _(call: Call, table: Tensor, indices: Tensor, *for_the_backward: Any) -> None:
    require(table.dim() == 2 and table.numel() > 0, "the table is empty, or no matrix")
    require_in_range(indices, len(table))
    dnn.embedding(table, as_s32(indices), out=call.out)


@handles(aten.embedding_dense_backward)
def _(call: Call, diff_dst: Tensor, indices: Tensor, rows: int, padding_index: int, by_frequency: bool) -> None:
    require(not by_frequency, "a gradient that is scaled by frequency")
    dnn.embedding_backward(diff_dst, as_s32(indices), padding_index=padding_index, out=call.out)


def convolution_of(
    weights: Tensor,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> dict[str, Any]:
    rank = weights.dim() - 2
    return {
        "transposed": transposed,
        "strides": for_each_axis(stride, rank),
        "pads_begin": for_each_axis(padding, rank),
        "pads_end": for_each_axis(padding, rank),
        "dilations": for_each_axis(dilation, rank),
        "output_padding": for_each_axis(output_padding, rank) if transposed else (),
        "groups": groups,
        "data_format": "ncx",
        "weights_format": "iox" if transposed else "oix",
    }


@handles(aten.convolution)
def _(call: Call, x: Tensor, weights: Tensor, bias: Tensor | None, *arguments: Any) -> None:
    require_one_type(x, weights, bias)
    require(x.numel() > 0 and weights.numel() > 0 and call.out.numel() > 0, "a tensor is empty")
    dnn.convolution(
        x, weights, bias=bias, **convolution_of(weights, *arguments), options=convolution_options(x), out=call.out
    )


@handles(aten.convolution_backward)
def _(call: Call, diff_dst: Tensor, x: Tensor, weights: Tensor, bias_sizes: Any, *arguments: Any) -> None:
    require_one_type(diff_dst, x, weights)
    *settings, wanted = arguments
    attributes: dict[str, Any] = convolution_of(weights, *settings) | {"options": convolution_options(x)}
    diff_src, diff_weights, diff_bias = call.keep_outputs(wanted)
    if diff_src is not None:
        dnn.convolution_backward_data(diff_dst, weights, **attributes, out=diff_src)
    if diff_weights is not None:
        dnn.convolution_backward_weights(x, diff_dst, **attributes, out=diff_weights)
    if diff_bias is not None:
        dnn.bias_add_backward(diff_dst, data_format="ncx", out=diff_bias)
