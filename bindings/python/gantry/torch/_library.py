"""Makes each function of gantry.dnn a torch.library operator, from its signature."""

import inspect
import typing
from collections.abc import Callable, Sequence
from typing import Any

import torch

from gantry import dnn
from gantry._outputs import SHAPES_ONLY

# An operator returns all that it makes. So it has no optional outputs, but for those that it updates in place.
LEFT_OUT = {"out", "stream", "hints", "options", "diff_slope", "sum"}
STATISTICS = {"mean", "variance", "running_mean", "running_variance", "log_sum_exp"}
UPDATED = {
    "key_cache": "Tensor(a!)",
    "value_cache": "Tensor(b!)",
    "diff_gamma": "Tensor(a!)?",
    "diff_beta": "Tensor(b!)?",
}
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
        return UPDATED.get(parameter.name, "Tensor" + optional)
    if kind in SCHEMA_TYPES:
        return SCHEMA_TYPES[kind] + optional
    return ("float[]" if float in typing.get_args(kind) else "int[]") + optional


def define(function: Callable[..., Any]) -> None:
    signature = inspect.signature(function)
    results = len(typing.get_args(signature.return_annotation)) or 1
    parameters = [
        each
        for each in signature.parameters.values()
        if each.name not in LEFT_OUT and not (each.name in STATISTICS and each.default is None)
        if not (each.name in ("scales", "diff_key", "diff_value") and results > 1)
    ]

    def declared(parameter: inspect.Parameter) -> str:
        default = parameter.default
        text = "" if default is parameter.empty else "=" + ("[]" if default == () else repr(default).replace("'", '"'))
        return f"{schema_type(parameter)} {parameter.name}{text}"

    # PyTorch differentiates only positional tensors, so the operator's keywords are positional too.
    def call(*arguments: Any, stream: object = None) -> Any:
        return function(**{each.name: value for each, value in zip(parameters, arguments, strict=False)}, stream=stream)

    def run(*arguments: Any) -> Any:
        with torch.no_grad():
            return call(*arguments)

    name = function.__name__
    returned = f"({', '.join(['Tensor'] * results)})" if results > 1 else "Tensor"
    library.define(f"{name}({', '.join(map(declared, parameters))}) -> {returned}")
    library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"gantry::{name}", lambda *given: call(*given, stream=SHAPES_ONLY), lib=library)


def attention_with_statistics(query: Any, *arguments: Any, **keywords: Any) -> tuple[Any, Any]:
    """It also returns the log-sum-exp, which the backward needs."""
    log_sum_exp = query.new_empty(query.shape[:-1], dtype=torch.float32)
    return dnn.attention(query, *arguments, **keywords, log_sum_exp=log_sum_exp), log_sum_exp


attention_with_statistics.__signature__ = inspect.signature(dnn.attention).replace(return_annotation=tuple[Any, Any])  # type: ignore[attr-defined]

for each_function in [*(getattr(dnn, name) for name in dnn.__all__), attention_with_statistics]:
    define(each_function)
