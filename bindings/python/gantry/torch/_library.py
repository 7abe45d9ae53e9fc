"""Makes each function of gantry.dnn a torch.library operator, from its signature."""

import inspect
import typing
from collections.abc import Callable, Sequence
from typing import Any

import torch

from gantry import dnn
from gantry._outputs import SHAPES_ONLY

# An operator returns all that it makes. So of the optional outputs it keeps only these, which it writes in place.
KEPT_OUTPUTS = {"diff_gamma", "diff_beta", "diff_sinks", "gradient_norm"}
NO_ARGUMENTS = {"out", "stream", "hints", "options"}
INDICES = {"indices", "labels", "experts", "offsets", "positions"}
SCHEMA_TYPES = {bool: "bool", int: "int", float: "float"}

library = torch.library.Library("gantry", "DEF")


def schema_type(parameter: inspect.Parameter) -> str:
    choices = typing.get_args(parameter.annotation) if type(None) in typing.get_args(parameter.annotation) else ()
    optional = "?" if choices else ""
    kind = choices[0] if choices else parameter.annotation
    if parameter.name == "dtype":
        return "ScalarType?"
    if kind == Sequence[Any]:
        return "Tensor[]"
    if typing.get_origin(kind) is typing.Literal:
        return "str" + optional
    if kind is Any:
        return "Tensor" + optional
    if kind in SCHEMA_TYPES:
        return SCHEMA_TYPES[kind] + optional
    return ("float[]" if float in typing.get_args(kind) else "int[]") + optional


def as_s32(indices: Any) -> Any:
    """PyTorch's indices have 64 bits. One that is out of range stays so."""
    return indices.clamp(-(2**31), 2**31 - 1).int() if indices is not None and indices.dtype == torch.int64 else indices


def define(function: Callable[..., Any], roles: dict[str, str]) -> None:
    signature = inspect.signature(function)
    results = len(typing.get_args(signature.return_annotation)) or int(signature.return_annotation is not None)
    written = [name for name, role in roles.items() if role == "updated" or name in KEPT_OUTPUTS]
    parameters = [
        each
        for each in signature.parameters.values()
        if each.name in written or (each.name not in NO_ARGUMENTS and roles.get(each.name, "input") == "input")
    ]

    def declared(parameter: inspect.Parameter) -> str:
        default, kind = parameter.default, schema_type(parameter)
        if parameter.name in written:
            kind = kind.replace("Tensor", f"Tensor({'abcdef'[written.index(parameter.name)]}!)")
        text = "" if default is parameter.empty else "=" + ("[]" if default == () else repr(default).replace("'", '"'))
        return f"{kind} {parameter.name}{text}"

    # PyTorch differentiates only positional tensors, so the operator's keywords are positional too.
    def call(*arguments: Any, stream: object = None) -> Any:
        pairs = zip((each.name for each in parameters), arguments, strict=False)
        return function(**{name: as_s32(value) if name in INDICES else value for name, value in pairs}, stream=stream)

    def run(*arguments: Any) -> Any:
        with torch.no_grad():
            return call(*arguments)

    name = function.__name__
    returned = f"({', '.join(['Tensor'] * results)})" if results != 1 else "Tensor"
    library.define(f"{name}({', '.join(map(declared, parameters))}) -> {returned}")
    library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"gantry::{name}", lambda *given: call(*given, stream=SHAPES_ONLY), lib=library)


def attention_with_statistics(query: Any, *arguments: Any, **keywords: Any) -> tuple[Any, Any]:
    """It also returns the log-sum-exp, which the backward needs."""
    log_sum_exp = query.new_empty(query.shape[:-1], dtype=torch.float32)
    return dnn.attention(query, *arguments, **keywords, log_sum_exp=log_sum_exp), log_sum_exp


def cross_entropy_with_gradient(logits: Any, **keywords: Any) -> tuple[Any, Any]:
    """It also returns the gradient of the logits."""
    gradient = torch.empty_like(logits)
    return dnn.cross_entropy(logits, **keywords, diff_logits=gradient), gradient


for each_name in dnn.__all__:
    define(getattr(dnn, each_name), dnn._ROLES[each_name])
for wider, base in ((attention_with_statistics, dnn.attention), (cross_entropy_with_gradient, dnn.cross_entropy)):
    wider.__signature__ = inspect.signature(base).replace(return_annotation=tuple[Any, Any])  # type: ignore[union-attr]
    define(wider, dnn._ROLES[base.__name__])
