"""The shape and the type of each DNN operation's new output. Unless it is listed, those are its first input's."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from gantry._errors import InvalidArgument
from gantry._frameworks import TYPES, Array, Bits, DType, empty, framework_of, name_of, order_of
from gantry._native import dnn as shapes

SHAPES_ONLY = object()
"""Given as the stream, it has an operation allocate its outputs and run nothing."""

Shape = Sequence[int]


def linear_shape(attributes: Any, src: Shape, weights: Shape) -> Shape:
    _, swiglu, *_ = attributes
    return (*src[:-1], *(rows // 2 if swiglu else rows for rows in weights[:1]))


def channels_shape(attributes: Any, diff_dst: Shape) -> Shape:
    return diff_dst[1:2] if attributes == ("ncx",) else diff_dst[-1:]


def broadcast_shape(_: Any, *inputs: Shape) -> Shape:
    return reduce(shapes.broadcast_shape, inputs)


def grouped_shape(is_backward: bool, attributes: Any, rows: Shape, weights: Shape, offsets: Shape) -> Shape:
    transpose_b, _ = attributes
    return (*rows[:1], *(weights[1:2] if transpose_b != is_backward else weights[2:]))


def grouped_weights_shape(attributes: Any, src: Shape, diff_dst: Shape, offsets: Shape) -> Shape:
    transpose_b, _ = attributes
    return (*offsets, *diff_dst[1:], *src[1:]) if transpose_b else (*offsets, *src[1:], *diff_dst[1:])


# Each takes the attributes and the inputs' shapes. They go by the operation, or by the output where it has several.
SHAPE_RULES: dict[str, Callable[..., Shape]] = {
    **{name.removesuffix("_shape"): getattr(shapes, name) for name in dir(shapes) if name.endswith("_shape")},
    "attention": lambda _, query, key, value: shapes.attention_shape(query, value),
    "bias_add_backward": channels_shape,
    "binary": broadcast_shape,
    "diff_slope": lambda _, src, slope, diff_dst: slope,
    "linear": linear_shape,
    "repack_weights": lambda attributes, qweight, qzeros: shapes.repack_weights_shape(attributes, qweight),
    "weight_zps": lambda _, qweight, qzeros: (8 * math.prod(qzeros[1:]), *qzeros[:1]),
    "select": broadcast_shape,
    "argmax": lambda _, src: src[:1],
    "sample": lambda _, src: src[:1],
    "cross_entropy": lambda attributes, logits, labels: logits[:1] if attributes[0] == "none" else (),
    "embedding": lambda _, table, indices: (*indices, *table[1:]),
    "grouped_matmul": partial(grouped_shape, False),
    "grouped_matmul_backward_data": partial(grouped_shape, True),
    "grouped_matmul_backward_weights": grouped_weights_shape,
    "paged_attention": lambda _, query, key_pages, value_pages, *rest: (*query[:2], *value_pages[3:]),
    "route_tokens": lambda attributes, logits: (*logits[:1], max(attributes[0], 0)),
    "permute_tokens": lambda _, src, experts: (math.prod(experts), *src[1:]),
    "offsets": lambda attributes, src, experts: (max(attributes[0], 0),),
    "places": lambda _, src, experts: experts,
    "unpermute_tokens": lambda _, src, places: (*places[:1], *src[1:]),
}

# Their outputs keep the first input's order of axes in memory, such as channels last.
KEEP_ORDER = {
    "convolution",
    "convolution_backward_data",
    "pool",
    "interpolate",
    "interpolate_backward",
    "binary",
    "attention",
}
PRODUCTS = {"matmul", "grouped_matmul", "convolution", "dequantize"}
COMPARISONS = {"equal", "not_equal", "greater", "greater_equal", "less", "less_equal"}
LIKE_ANOTHER_INPUT = {
    ("attention_backward", "diff_key"): 1,
    ("attention_backward", "diff_value"): 2,
    ("swiglu_backward", "diff_up"): 1,
    ("unpermute_tokens_backward", "diff_weights"): 2,
}
INDICES = {"argmax", "sample", "experts", "offsets", "places"}  # They too go by the operation or the output.
SPECIAL = {*SHAPE_RULES, *PRODUCTS, "quantize", "quantize_to_fit", "prelu_backward"}


def given_shape(operation: str, field: str, shape: Shape | None) -> Shape:
    """This is for a result whose shape no input tells."""
    if shape is None or any(extent < 0 for extent in shape):
        raise InvalidArgument(f"{operation}: give out, or the shape of {field}; shape = {shape}")
    return shape


def type_of(operation: str, field: str, attributes: Any, inputs: Sequence[Array]) -> str:
    if operation in ("quantize", "quantize_to_fit"):
        if field == "dst":
            raise InvalidArgument(f"{operation}: give dtype or out, to say which type to quantise to")
        return "f32"
    if not INDICES.isdisjoint((operation, field)):
        return "s32"
    if operation == "repack_weights":
        return "u4" if field == "weights" else "u8"
    if operation == "binary" and attributes[0] in COMPARISONS:
        return "bool"
    own = name_of(inputs[1 if operation == "select" or field == "diff_slope" else 0].dtype)
    return "f32" if operation in PRODUCTS and (TYPES[own][1] <= 8 or own == "s32") else own


def new_output(
    operation: str, field: str, attributes: Any, inputs: Sequence[Array], dtype: DType | None, shape: Shape | None
) -> Array:
    inputs = inputs[LIKE_ANOTHER_INPUT.get((operation, field), 0) :]
    first, is_plain = inputs[0], shape is None and operation not in SPECIAL
    if dtype is None and is_plain and type(first) is not Bits and hasattr(first, "__dlpack__"):
        return framework_of(first).empty_like(first)

    arrays = list(first) if operation == "concat" else inputs
    if not arrays or not all(hasattr(each, "__dlpack__") or type(each) is Bits for each in arrays):
        raise TypeError(f"{operation} takes arrays with __dlpack__, and got {[type(each).__name__ for each in arrays]}")
    given = [tuple(each.shape) for each in arrays]
    rule = SHAPE_RULES.get(field) or SHAPE_RULES.get(operation)
    if rule and shape is None:
        shape = rule(attributes, *([given] if operation == "concat" else given))
    shape = given[0] if shape is None else shape
    keeps_order = (operation in KEEP_ORDER or is_plain) and len(shape) == len(given[0])
    kind = type_of(operation, field, attributes, arrays) if dtype is None else name_of(dtype)
    return empty(arrays[0], shape, kind, order_of(arrays[0]) if keeps_order else None)
