"""Turns the dispatch mode on, together with the overrides for what a mode cannot see."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from gantry.torch._call import DEVICE_TYPE, Handler
from gantry.torch._mode import COMPOSITES, GantryMode, Report

# These modules of transformers spell the same RMS norm in eight operators.
SPELLED_NORMS = {f"{model}RMSNorm" for model in ("Llama", "Mistral", "Mixtral", "Qwen2", "Qwen3", "Qwen3Moe")}


def own_modes() -> list[GantryMode]:
    return [each for each in _get_current_dispatch_mode_stack() if isinstance(each, GantryMode)]


def override(operator: OpOverload) -> Handler:
    def kernel(*arguments: Any, **keywords: Any) -> Any:
        if modes := own_modes():
            return modes[-1].run_composite(operator, arguments, keywords)
        return operator._op_dk(DispatchKey.CompositeImplicitAutograd, *arguments, **keywords)

    return kernel


def fused_rms_norm(own_forward: Handler) -> Handler:
    def forward(norm: Any, hidden_states: torch.Tensor) -> Any:
        x, weight = hidden_states, norm.weight
        if not own_modes() or x.dtype != weight.dtype or x.dtype == torch.float64 or x.shape[-1:] != weight.shape:
            return own_forward(norm, x)
        return torch.rms_norm(x, weight.shape, weight, norm.variance_epsilon)

    return forward


class Overrides:
    """These are the whole process's, so they stand only while some thread is inside enable()."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            self.users += 1
            if self.users == 1:
                self.library = torch.library.Library("aten", "IMPL")
                for operator in COMPOSITES:
                    self.library.impl(operator, override(operator), f"Autograd{DEVICE_TYPE.upper()}")
                self.forwards = {
                    each: each.forward
                    for each in torch.nn.Module.__subclasses__()
                    if each.__name__ in SPELLED_NORMS and each.__module__.startswith("transformers.models.")
                }
                for norm, own in self.forwards.items():
                    norm.forward = fused_rms_norm(own)

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.library._destroy()
                for norm, own in self.forwards.items():
                    norm.forward = own


overrides = Overrides()


@contextmanager
def enable() -> Iterator[Report]:
    """Runs this thread's PyTorch operators on Gantry where it can, with PyTorch's semantics, and yields the report."""
    with overrides, GantryMode() as mode:
        yield mode.report
