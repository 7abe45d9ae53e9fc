"""Launch attributes and plan options, as keywords."""

from __future__ import annotations

import dataclasses
import sys
from typing import Any, Literal, NamedTuple, TypeAlias

from gantry import _native
from gantry._frameworks import AnyStream, Array

Extent: TypeAlias = int | tuple[int, ...]
AccessProperty: TypeAlias = Literal["normal", "streaming", "persisting"]


class Window(NamedTuple):
    """Asks L2 to treat a fraction `hit_ratio` of an array as `hit`, and the rest of it as `miss`."""

    array: Array
    hit_ratio: float = 1
    hit: AccessProperty = "persisting"
    miss: AccessProperty = "streaming"


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Config:
    """Launch attributes. Each has the name and the meaning of C++'s option, and None leaves it out."""

    grid: Extent | None = None
    block: Extent | None = None
    cluster: Extent | None = None
    cooperative: bool | None = None
    dynamic_shared: int | None = None
    priority: int | Literal["highest", "lowest"] | None = None
    cluster_scheduling: Literal["spread", "load_balancing"] | None = None
    mem_sync_domain: Literal["standard", "remote"] | None = None
    mem_sync_domain_map: tuple[int, int] | None = None
    access_window: Window | Array | None = None
    dependent_launch: bool | None = None
    shared_carveout: int | None = None
    preferred_cluster: Extent | None = None
    completion_event: _native.Event | None = None
    programmatic_event: _native.Event | None = None
    sync_policy: Literal["automatic", "spin", "yield", "blocking"] | None = None
    strict: bool | None = None
    _built: _native.Config = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        if self.access_window is not None and not isinstance(self.access_window, Window):
            object.__setattr__(self, "access_window", Window(self.access_window))
        object.__setattr__(self, "_built", _native.Config(self))

    def __repr__(self) -> str:
        given = (f"{key}={value!r}" for key, value in vars(self).items() if value is not None and key != "_built")
        return f"Config({', '.join(given)})"

    def replace(self, **options: Any) -> Config:
        """Returns a copy with these options added, each in place of any of its kind."""
        return dataclasses.replace(self, **options)

    def launch(self, kernel: _native.Kernel, *arguments: object, stream: AnyStream | None = None) -> None:
        """Checks the config against the kernel and the device, and enqueues the launch."""
        _native.launch(self._built, kernel, arguments, stream)

    def prepare(self, kernel: _native.Kernel) -> _native.Prepared:
        """Checks it once, for the current device. Call the result with the kernel's arguments."""
        return _native.Prepared(self, kernel)


class KernelConfig(NamedTuple):
    """One way to run an operation. A field that is 0 leaves that choice open."""

    tile_rows: int = 0
    tile_columns: int = 0
    splits: int = 0
    cluster_size: int = 0


class Options(NamedTuple):
    """Permissions and limits for an operation's plan. The defaults give exact types, and results that repeat."""

    allow_atomics: bool = False
    allow_tf32: bool = False
    allow_tensor_cores: bool = True
    workspace_limit: int = sys.maxsize
    kernel: KernelConfig = KernelConfig()
