"""Sends PyTorch's operators to their handlers, and counts where each one ran."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch._C import DispatchKey
from torch._C import _SetExcludeDispatchKeyGuard as excluding
from torch._ops import OpOverload
from torch.overrides import enable_reentrant_dispatch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from gantry import InvalidArgument, Unsupported
from gantry.torch._call import HANDLERS, Call, Handler

COMPOSITES: dict[OpOverload, Handler] = {}
"""Operators that PyTorch would take apart before autograd. Each handler returns a result that autograd can follow."""

ONLY_ALLOCATE = ("empty", "new_empty", "_unsafe_view", "_local_scalar_dense", "sym_", "is_", "record_stream")


@dataclass
class Report:
    """How often each operator ran on Gantry, and how often on PyTorch, with the reason. Views are not counted."""

    on_gantry: Counter[str] = field(default_factory=Counter)
    on_pytorch: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __str__(self) -> str:
        lines = [f"{self.on_gantry.total()} calls ran on Gantry:"]
        lines += [f"{count:8}  {name}" for name, count in self.on_gantry.most_common()]
        lines += [f"{self.on_pytorch.total()} ran on PyTorch:"]
        lines += [f"{count:8}  {name}: {reason}" for (name, reason), count in self.on_pytorch.most_common()]
        return "\n".join(lines)


def is_composite(operator: OpOverload) -> bool:
    return operator.namespace == "aten" and operator.has_kernel_for_dispatch_key(DispatchKey.CompositeImplicitAutograd)


def is_dense(argument: object) -> bool:
    """Sparse, nested and quantised tensors have kernels of their own for some composite operators."""
    if not isinstance(argument, torch.Tensor):
        return True
    return argument.layout is torch.strided and not argument.is_nested and not argument.is_quantized


class Route(NamedTuple):
    """What is known of an operator before its arguments are seen. Every call pays for what is not in here."""

    name: str
    handler: Handler | None
    is_ours: bool
    is_composite: bool
    is_counted: bool


ROUTES: dict[int, Route] = {}


def find_route(operator: OpOverload) -> Route:
    name = operator._opname
    is_counted = not operator.is_view and not name.startswith(ONLY_ALLOCATE) and operator.namespace != "profiler"
    route = Route(name, HANDLERS.get(operator), operator.namespace == "gantry", is_composite(operator), is_counted)
    if operator.namespace in ("aten", "gantry"):  # These live for ever, so no other operator can take their ids.
        ROUTES[id(operator)] = route
    return route


class GantryMode(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.report = Report()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch would wrap each call to that end. The method's code is marked instead, which costs nothing."""
        return False

    def __torch_dispatch__(
        self, operator: OpOverload, types: Any, arguments: tuple[Any, ...] = (), keywords: dict[str, Any] | None = None
    ) -> Any:
        keywords = keywords or {}
        if types and any(each.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for each in types):
            return NotImplemented  # The subclass goes first, and what it makes of the call comes here.
        name, handler, is_ours, has_parts, is_counted = ROUTES.get(id(operator)) or find_route(operator)
        reason = ""
        if handler:
            call, had_gradients = Call(operator, arguments, keywords), torch.is_grad_enabled()
            torch._C._set_grad_enabled(False)
            try:
                handler(call, *arguments, **keywords)
            except (InvalidArgument, Unsupported) as refusal:
                reason = str(refusal)
            else:
                self.report.on_gantry[name] += 1
                return call.out if len(call.outputs) == 1 else tuple(call.outputs)
            finally:
                torch._C._set_grad_enabled(had_gradients)
        elif is_ours:
            result = operator(*arguments, **keywords)
            self.report.on_gantry[name] += 1
            return result
        elif has_parts and all(map(is_dense, tree_leaves(arguments))):
            with enable_reentrant_dispatch(), self:  # Only in inference mode does such an operator come here whole.
                return self.run_composite(operator, arguments, keywords)
        elif not is_counted:
            return operator._op(*arguments, **keywords)
        self.report.on_pytorch[name, reason or f"Gantry has no {operator}"] += 1
        # Inside a mode, PyTorch would take the lazily conjugated and negated views that a kernel makes at face value.
        with excluding(DispatchKey.Conjugate, False), excluding(DispatchKey.Negative, False):
            return operator(*arguments, **keywords)

    def run_composite(self, operator: OpOverload, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        try:
            if operator in COMPOSITES:
                return COMPOSITES[operator](*arguments, **keywords)
        except (InvalidArgument, Unsupported) as refusal:
            self.report.on_pytorch[operator._opname, str(refusal)] += 1
        return operator._op_dk(DispatchKey.CompositeImplicitAutograd, *arguments, **keywords)


frames = torch._C._dynamo.eval_frame
frames.set_code_exec_strategy(
    GantryMode.__torch_dispatch__.__code__,
    frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP),
)
