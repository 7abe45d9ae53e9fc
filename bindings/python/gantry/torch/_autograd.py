"""Registers an operator's gradient with PyTorch."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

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


def holds_tensors(value: object) -> bool:
    return isinstance(value[0] if isinstance(value, list | tuple) and value else value, Tensor)


def backward(name: str, keeps_dst: bool = False) -> Callable[[Callable[[Given, Tensor], Gradients]], None]:
    """Registers a function that gives the gradients by their inputs' names."""
    names = [each.name for each in getattr(ops, name).default._schema.arguments]

    def register(gradients_of: Callable[[Given, Tensor], Gradients]) -> None:
        def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            if isinstance(output, tuple):  # The others are statistics.
                ctx.mark_non_differentiable(*output[1:])
                ctx.set_materialize_grads(False)
            given = dict(zip(names, inputs, strict=True), dst=output if keeps_dst else None)
            held = {key: given.pop(key) for key, each in [*given.items()] if holds_tensors(each)}
            ctx.others, (tensors, ctx.structure) = given, torch.utils._pytree.tree_flatten(held)
            ctx.save_for_backward(*tensors)

        def differentiate(ctx: Any, diff_dst: Tensor, *_: Tensor) -> tuple[Any, ...]:
            given = Given(**ctx.others, **torch.utils._pytree.tree_unflatten(ctx.saved_tensors, ctx.structure))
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


def refuse_other_gradients() -> None:
    """Without this, PyTorch would only warn, and take those gradients for 0."""
    for name in sorted(without_gradient):
        torch.library.register_autograd(f"gantry::{name}", lambda *_, name=name: require(False, name), lib=library)
