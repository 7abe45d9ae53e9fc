"""What DLPack does not say of a framework: how it allocates, and which of its streams is current."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeAlias

from gantry import _native
from gantry._errors import InvalidArgument

Array: TypeAlias = Any
"""Any object with `__dlpack__`, or a Bits."""
DType: TypeAlias = Any
"""A framework's dtype, or Gantry's name for it, such as "bf16"."""
AnyStream: TypeAlias = Any
"""A gantry.Stream, or a stream of PyTorch or CuPy."""

IS_ON_HOST = _native.platform == "host"
DLPACK_DEVICE = {"host": 1, "cuda": 2, "rocm": 10}[_native.platform]

# Gantry's names for the types, the frameworks' common ones, and the bits.
TYPES = {
    "f64": ("float64", 64),
    "f32": ("float32", 32),
    "f16": ("float16", 16),
    "bf16": ("bfloat16", 16),
    "f8_e4m3": ("float8_e4m3fn", 8),
    "f8_e5m2": ("float8_e5m2", 8),
    "f8_e4m3_fnuz": ("float8_e4m3fnuz", 8),
    "f8_e5m2_fnuz": ("float8_e5m2fnuz", 8),
    "e8m0": ("float8_e8m0fnu", 8),
    "c32": ("complex64", 64),
    "c64": ("complex128", 128),
    "s64": ("int64", 64),
    "s32": ("int32", 32),
    "s8": ("int8", 8),
    "u8": ("uint8", 8),
    "bool": ("bool", 8),
    **dict.fromkeys(("s4", "u4", "f4_e2m1", "f4_e3m0"), ("", 4)),
}
NAMES = {common: name for name, (common, _) in TYPES.items()} | {name: name for name in TYPES}


def name_of(dtype: DType) -> str:
    name = getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")
    if not name or name not in NAMES:
        raise InvalidArgument(f"dtype = {dtype!r} is not a type that Gantry has; they are {', '.join(TYPES)}")
    return NAMES[name]


class Bits(NamedTuple):
    """An array whose bits are of a type that its framework lacks, as in `Bits(uint8_array, "s4")`.

    4-bit elements lie along the array's contiguous axis, and the first of each byte is its low half.
    """

    array: Array
    dtype: str

    @property
    def shape(self) -> tuple[int, ...]:
        return _native.describe("Bits", "array", self, False)[0]


class Framework:
    """Any that follows the array API standard, as NumPy does. It has no streams, so Gantry waits for its own work."""

    exchange_api: object = None
    is_like_cupy = False
    """If so, a launch reads `data.ptr`, `data.device_id` and `dtype`, which is quicker than DLPack."""
    is_immutable = False

    def to_dlpack(self, array: Array) -> object:
        """Returns a capsule, or the array where `exchange_api` can read it, or None if it is no array."""
        return array.__dlpack__(max_version=(1, 0)) if hasattr(array, "__dlpack__") else None

    def current_stream(self, device: int) -> Any:
        """Returns its handle, or an object whose `ptr` is that, or None if the framework has no streams."""
        return None

    def using(self, stream: _native.Stream) -> AbstractContextManager[object]:
        return nullcontext()

    def note_write(self, array: Array) -> None:
        pass

    def namespace(self, like: Array) -> Any:
        return like.__array_namespace__()

    def strides(self, array: Array) -> Sequence[int]:
        """They may be in any unit."""
        return getattr(array, "strides", ())

    def allocate(self, like: Array, shape: Sequence[int], dtype: DType, order: Sequence[int] | None) -> Array:
        """`order` lists the axes from the slowest in memory. It is a wish, which a framework may pass over."""
        space = self.namespace(like)
        if order is None or self.is_immutable:
            return space.empty(tuple(shape), dtype=dtype, device=like.device)
        stored = space.empty(tuple(shape[axis] for axis in order), dtype=dtype, device=like.device)
        return space.permute_dims(stored, tuple(map(order.index, range(len(order)))))

    def empty_like(self, like: Array) -> Array:
        return self.allocate(like, like.shape, like.dtype, order_of(like))


class Jax(Framework):
    is_immutable = True

    def to_dlpack(self, array: Array) -> object:
        return array.block_until_ready().__dlpack__()


class CuPy(Framework):
    is_like_cupy = True

    def __init__(self) -> None:
        self.current_stream = sys.modules["cupy"].cuda.get_current_stream  # type: ignore[method-assign]

    def to_dlpack(self, array: Array) -> object:
        return array.__dlpack__(stream=-1)

    def using(self, stream: _native.Stream) -> AbstractContextManager[object]:
        borrowed: AbstractContextManager[object] = sys.modules["cupy"].cuda.ExternalStream(stream.handle, stream.device)
        return borrowed

    def namespace(self, like: Array) -> Any:
        return sys.modules["cupy"]

    def allocate(self, like: Array, shape: Sequence[int], dtype: DType, order: Sequence[int] | None) -> Array:
        order = order or range(len(shape))
        with like.device:
            stored = self.namespace(like).empty([shape[axis] for axis in order], dtype)
        return stored.transpose([*map(order.index, range(len(order)))])


class Torch(Framework):
    def __init__(self) -> None:
        self.torch: Any = sys.modules["torch"]
        self.exchange_api = getattr(self.torch.Tensor, "__dlpack_c_exchange_api__", None)

    def to_dlpack(self, array: Array) -> object:
        if array.requires_grad and self.torch.is_grad_enabled():
            raise InvalidArgument("a tensor requires a gradient, which this call would lose; use gantry.torch.ops")
        if array.is_neg() or array.is_conj():
            raise InvalidArgument(
                "a tensor is a lazily negated or conjugated view; resolve_neg() and resolve_conj() it"
            )
        return array if self.exchange_api else self.torch.utils.dlpack.to_dlpack(array)

    def current_stream(self, device: int) -> int | None:
        return None if IS_ON_HOST else self.torch._C._cuda_getCurrentRawStream(device)

    def using(self, stream: _native.Stream) -> AbstractContextManager[object]:
        cuda = self.torch.cuda
        return cuda.stream(cuda.ExternalStream(stream.handle, stream.device)) if cuda.is_available() else nullcontext()

    def note_write(self, array: Array) -> None:
        if self.torch.is_grad_enabled():  # So autograd notices if a tensor that it has saved is overwritten.
            self.torch.autograd.graph.increment_version(array)

    def namespace(self, like: Array) -> Any:
        return self.torch

    def strides(self, array: Array) -> Sequence[int]:
        strides: Sequence[int] = array.stride()
        return strides

    def allocate(self, like: Array, shape: Sequence[int], dtype: DType, order: Sequence[int] | None) -> Array:
        return self.torch.empty_permuted(shape, order or [*range(len(shape))], dtype=dtype, device=like.device)

    def empty_like(self, like: Array) -> Array:
        return self.torch.empty_like(like)


FRAMEWORKS = {"torch": Torch, "cupy": CuPy, "jax": Jax, "jaxlib": Jax}
known_types: dict[type, Framework] = {}


def framework_of(array: Array) -> Framework:
    kind = type(array)
    if kind not in known_types:
        packages = (base.__module__.partition(".")[0] for base in kind.__mro__ if hasattr(base, "__dlpack__"))
        known_types[kind] = next((FRAMEWORKS[each] for each in packages if each in FRAMEWORKS), Framework)()
    return known_types[kind]


def frameworks_with_streams() -> Iterator[Framework]:
    return (FRAMEWORKS[name]() for name in ("torch", "cupy") if name in sys.modules and not IS_ON_HOST)


def storage_of(array: Array) -> Array:
    return array.array if type(array) is Bits else array


def order_of(array: Array) -> list[int] | None:
    """The axes from the slowest in memory, or None if that is their own order."""
    array = storage_of(array)
    strides = framework_of(array).strides(array)
    order = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
    return None if 0 in strides or order == sorted(order) else order


def empty(like: Array, shape: Sequence[int], dtype: str, order: Sequence[int] | None = None) -> Array:
    """A new array on the device of `like`, and of its framework."""
    like = storage_of(like)
    framework = framework_of(like)
    common_name, bits = TYPES[dtype]
    if (own_type := getattr(framework.namespace(like), common_name, None)) is not None:
        return framework.allocate(like, shape, own_type, order)
    if bits == 4:
        if not shape or shape[-1] % 2:
            raise InvalidArgument(f"a new array of {dtype} needs an even last extent, and the shape is {tuple(shape)}")
        shape, order = (*shape[:-1], shape[-1] // 2), None
    return Bits(
        framework.allocate(like, shape, getattr(framework.namespace(like), f"uint{max(bits, 8)}"), order), dtype
    )


def require_writable(operation: str, field: str, array: Array) -> None:
    array = storage_of(array)
    framework = framework_of(array)
    if framework.is_immutable:
        raise InvalidArgument(f"{operation}: {field} is read-only, as all of its framework's arrays are")
    framework.note_write(array)


def workspace_beside(like: Array, size: int) -> Array | None:
    """Of the frameworks, only those two have an allocator that is aligned and cached."""
    return empty(like, (size,), "u8") if isinstance(framework_of(storage_of(like)), Torch | CuPy) else None


def stream_handle(stream: AnyStream | None) -> int:
    """The runtime's handle of another library's stream. For None, it is the current one of a framework."""
    if stream is None:
        torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
        if not IS_ON_HOST and torch and torch.cuda.is_available():
            return int(torch.cuda.current_stream().cuda_stream)
        return int(cupy.cuda.get_current_stream().ptr) if cupy and not IS_ON_HOST else 0
    if not IS_ON_HOST and hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    raise TypeError(f"stream = {stream!r} is not a gantry.Stream, or a GPU stream that has __cuda_stream__")
