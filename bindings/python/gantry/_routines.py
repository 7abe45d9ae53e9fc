"""Gives a BLAS routine its sizes, increments and leading dimensions, from arrays of any strides."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from gantry import _native
from gantry._errors import InvalidArgument
from gantry._frameworks import AnyStream, Array, empty, require_writable

Sizes = dict[str, Any]
Extents = tuple[str, ...]

EXTENTS: dict[str, Callable[[Sizes], int]] = {
    "5": lambda _: 5,
    "k+1": lambda of: of["k"] + 1,
    "kl+ku+1": lambda of: of["kl"] + of["ku"] + 1,
    "n(n+1)/2": lambda of: of["n"] * (of["n"] + 1) // 2,
    "min(m,n)": lambda of: min(of["m"], of["n"]),
    "max(m,n)": lambda of: max(of["m"], of["n"]),
}
FLIPPED = {"none": "transpose", "transpose": "none"}
ONE_TRIANGLE = ("syr", "her")


@dataclass(frozen=True)
class Operand:
    array: Array
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    type: str
    rank: int  # That of one problem: 0, 1 or 2. Any axis before those counts the batches.

    @property
    def batch_stride(self) -> int:
        return self.strides[0] if len(self.shape) > self.rank else 0

    @property
    def step(self) -> int:
        """The increment or the leading dimension, or 0 where BLAS cannot describe the strides."""
        if self.rank < 2:
            return 1 if self.rank == 0 or self.shape[-1] <= 1 else max(self.strides[-1], 0)
        (rows, columns), (down, across) = self.shape[-2:], self.strides[-2:]
        if rows * columns == 0 or (columns == 1 and (rows == 1 or down == 1)):
            return max(rows, 1)
        return across if (rows == 1 or down == 1) and across >= rows else 0

    def transposed(self) -> "Operand":
        shape, strides = self.shape, self.strides
        return replace(self, shape=shape[:-2] + shape[:-3:-1], strides=strides[:-2] + strides[:-3:-1])

    def is_row_major(self) -> bool:
        return self.step == 0 and self.transposed().step > 0


def operand_of(routine: str, field: str, array: Array, rank: int, is_output: bool) -> Operand:
    shape, strides, kind, bits = _native.describe(routine, field, array, is_output)
    return Operand(array, shape, strides, f"s{bits}" if kind == "undef" else kind, rank)


def extents_of(flag: str, plain: Extents, other: Extents, sizes: Sizes) -> Extents:
    words = ("left", "right") if flag == "side" else (*FLIPPED, "conjugate_transpose")
    if flag and sizes[flag] not in words:
        raise InvalidArgument(f"{flag} = {sizes[flag]!r} is not one of {words}")
    return plain if not flag or sizes[flag] == words[0] else other


def new_result(routine: str, field: str, shape: tuple[int, ...], rank: int, like: Operand, stream: AnyStream) -> Array:
    kind = like.type
    if field in ("pivots", "info") or routine in ("iamax", "iamin"):
        kind = "s64" if max(like.shape, default=0) >= 2**31 else "s32"
    elif routine in ("asum", "nrm2") or (routine, field) == ("rotg", "c"):
        kind = {"c32": "f32", "c64": "f64"}.get(kind, kind)
    elif kind == "s8":
        kind = "s32"
    result = empty(like.array, shape, kind, column_major(len(shape)) if rank == 2 and routine != "gemm" else None)
    if routine.startswith(ONE_TRIANGLE) or routine in ("gemv", "gbmv"):  # They may leave some of it unwritten.
        _native.clear(result, stream)
    return result


def column_major(axes: int) -> list[int]:
    return [*range(axes - 2), axes - 1, axes - 2]


def staged(routine: str, operand: Operand, stream: AnyStream) -> Operand:
    """A dense, column-major copy."""
    turned = operand.transposed() if operand.rank == 2 else operand
    dense = operand_of(routine, "a copy", empty(operand.array, turned.shape, operand.type), operand.rank, True)
    _native.copy_strided(routine, turned.shape, turned.array, turned.strides, dense.array, dense.strides, stream)
    return dense.transposed() if operand.rank == 2 else dense


def spare_copies(routine: str, operands: dict[str, Operand], sizes: Sizes) -> None:
    """A row-major matrix is the transpose of a column-major one, so gemm and gemv need no copy of it."""
    if routine == "gemm" and operands["c"].is_row_major():  # C' = op(B)' op(A)'
        operands.update({to: operands[source].transposed() for to, source in zip("abc", "bac", strict=True)})
        sizes.update(m=sizes["n"], n=sizes["m"], transpose_a=sizes["transpose_b"], transpose_b=sizes["transpose_a"])
    flags = {"gemm": {"a": "transpose_a", "b": "transpose_b"}, "gemv": {"a": "transpose"}}.get(routine, {})
    for field, flag in flags.items():
        if operands[field].is_row_major() and sizes[flag] in FLIPPED:
            operands[field], sizes[flag] = operands[field].transposed(), FLIPPED[sizes[flag]]
            if routine == "gemv":
                sizes.update(m=sizes["n"], n=sizes["m"])


def run_routine(
    routine: str,
    order: tuple[str, ...],
    declared: dict[str, tuple[str, str, Extents, Extents]],
    given: Sizes,
    stream: AnyStream,
    hints: Any,
) -> Any:
    """`order` names C++'s parameters, and `declared` has each operand's C++ type, and its extents by a flag."""
    sizes = {key: value for key, value in given.items() if key not in declared}
    extents = {field: extents_of(*each[1:], sizes) for field, each in declared.items()}
    written = [field for field, (kind, *_) in declared.items() if kind != "input"]
    absent = [field for field in written if given[field] is None]
    if absent and routine != "geam" and not (isinstance(beta := given.get("beta", 0), int | float) and beta == 0):
        raise InvalidArgument(f"{routine}: beta is not 0, so give out, which it multiplies")

    operands = {}
    for field in declared:
        if field not in absent:
            operands[field] = operand_of(routine, field, given[field], len(extents[field]), field in written)
            for symbol, extent in zip(extents[field][::-1], operands[field].shape[::-1], strict=False):
                sizes.setdefault(symbol, extent)
    for field, operand in operands.items():
        if len(operand.shape) - operand.rank not in (0, 1):
            raise InvalidArgument(
                f"{routine}: {field} has shape {operand.shape}, and needs {operand.rank} axes, or one more for a batch"
            )
    batch = max((each.shape[: len(each.shape) - each.rank] for each in operands.values()), default=())

    def shape_of(field: str) -> tuple[int, ...]:
        return tuple(EXTENTS[each](sizes) if each in EXTENTS else sizes[each] for each in extents[field])

    for field, operand in operands.items():
        if operand.shape != batch + shape_of(field) and (field in written or operand.shape != shape_of(field)):
            raise InvalidArgument(f"{routine}: {field} has shape {operand.shape}, and needs {batch + shape_of(field)}")
        if field in written:
            require_writable(routine, field, operand.array)
            if any(stride == 0 and extent > 1 for extent, stride in zip(operand.shape, operand.strides, strict=True)):
                raise InvalidArgument(
                    f"{routine}: {field} is broadcast, and an output needs an address for each element"
                )
    first = next(iter(operands.values()))
    for field in absent:
        given[field] = new_result(routine, field, batch + shape_of(field), len(extents[field]), first, stream)
        operands[field] = operand_of(routine, field, given[field], len(extents[field]), True)
    if routine in ("iamax", "iamin") and operands["result"].type not in ("s32", "s64"):
        raise InvalidArgument(f"{routine}: out must hold integers of 32 or 64 bits")

    spare_copies(routine, operands, sizes)
    used = {}
    for field, operand in operands.items():
        has_step = f"ld{field}" in order or f"inc{field}" in order
        is_usable = operand.step > 0 if has_step else operand.step == 1
        if declared[field][0].endswith("_pointer") and batch > (1,):  # Such results lie side by side.
            is_usable = operand.batch_stride == 1
        used[field] = operand if is_usable and operand.batch_stride >= 0 else staged(routine, operand, stream)
        sizes[field] = used[field].array, used[field].batch_stride
        sizes[f"ld{field}"] = sizes[f"inc{field}"] = used[field].step
    getattr(_native.blas, routine)(tuple(sizes[each] for each in order), batch[0] if batch else 1, stream, hints)

    for field in written:
        if (copy := used[field]) is not (own := operands[field]):
            _native.copy_strided(routine, own.shape, copy.array, copy.strides, own.array, own.strides, stream)
    return given[written[0]] if len(written) == 1 else tuple(given[field] for field in written)
