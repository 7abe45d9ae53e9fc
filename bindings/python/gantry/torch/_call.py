"""One call of an ATen operator, as a handler sees it."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch._subclasses import FakeTensorMode

from gantry import Unsupported, platform

aten = torch.ops.aten
DEVICE_TYPE = "cpu" if platform == "host" else "cuda"

Handler = Callable[..., Any]
HANDLERS: dict[OpOverload, Handler] = {}


def handles(*operators: Any) -> Callable[[Handler], Handler]:
    """Registers a function that takes a Call and the operator's arguments, and fills the call's outputs."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update({each if isinstance(each, OpOverload) else each.default: handler for each in operators})
        return handler

    return register


def require(condition: object, reason: str) -> None:
    """Leaves the call to PyTorch unless the condition holds. No argument may have been changed yet."""
    if not condition:
        raise Unsupported(reason)


def require_in_range(indices: Tensor, end: int, ignored: int = 0) -> None:
    """On the CPU, PyTorch raises an error for a bad index. On a GPU it would abort, and Gantry gives NaN."""
    if indices.is_cpu:
        require(
            all(0 <= each < end or each == ignored for each in indices.flatten().tolist()), "an index is out of range"
        )


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device

    def allocate(self) -> Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=self.device)


def layout_of(value: Any) -> Any:
    """An argument in a form that can be hashed. 1, 1.0 and True are equal, so a number keeps its type."""
    if isinstance(value, Tensor):
        if (
            not (value.is_cpu if DEVICE_TYPE == "cpu" else value.is_cuda)
            or value.layout is not torch.strided
            or value.is_nested
        ):
            raise Unsupported(f"a tensor is not a plain one on the device type {DEVICE_TYPE}")
        return tuple.__new__(Layout, (value.shape, value.stride(), value.dtype, value.device))  # Layout() is slower.
    return (list, tuple(map(layout_of, value))) if type(value) in (list, tuple) else (type(value), value)


def stand_in(described: Any) -> Any:
    if isinstance(described, Layout):
        return described.allocate()
    return [*map(stand_in, described[1])] if described[0] is list else described[1]


@functools.lru_cache(maxsize=8192)
def outputs_of(operator: OpOverload, arguments: Any, keywords: Any) -> tuple[Layout | None, ...] | None:
    """PyTorch's own rules check the arguments, and give the outputs' shapes, strides and types. None is a refusal."""
    log = logging.getLogger("torch._subclasses.fake_tensor")
    was_disabled, log.disabled = log.disabled, True
    try:
        with FakeTensorMode():
            made = operator(*stand_in(arguments), **{key: stand_in(value) for key, value in keywords})
    except Exception:  # Whatever it is, the real operator will raise it.
        return None
    finally:
        log.disabled = was_disabled
    return tuple(None if each is None else layout_of(each) for each in (made if isinstance(made, tuple) else [made]))


class Call:
    def __init__(self, operator: OpOverload, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.operator, self.arguments, self.keywords = operator, arguments, keywords

    @functools.cached_property
    def outputs(self) -> list[Any]:
        keywords = tuple((key, layout_of(value)) for key, value in self.keywords.items()) if self.keywords else ()
        layouts = outputs_of(self.operator, layout_of(self.arguments), keywords)
        if layouts is None:
            raise Unsupported("PyTorch refuses these arguments")
        if self.operator._opname.endswith("_"):
            return [self.arguments[0]]
        return [None if each is None else each.allocate() for each in layouts]

    def keep_outputs(self, wanted: Sequence[bool]) -> list[Any]:
        """Applies a backward operator's output mask, and returns the outputs."""
        self.outputs[:] = [each if is_wanted else None for each, is_wanted in zip(self.outputs, wanted, strict=True)]
        return self.outputs

    @property
    def out(self) -> Any:
        return self.outputs[0]
