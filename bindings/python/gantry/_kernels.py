"""Kernels from modules, and tuning."""

import os
import re
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from gantry import _native
from gantry._config import Config
from gantry._errors import InvalidArgument
from gantry._frameworks import AnyStream

# C's types, each with its code in `struct` and Gantry's name for it, where there is one.
C_TYPES = {
    name: described
    for names, described in {
        "bool": ("?", "u8"),
        "signed char,int8_t": ("b", "s8"),
        "char": ("b", "undef"),
        "unsigned char,uint8_t": ("B", "u8"),
        "short,int16_t": ("h", "undef"),
        "unsigned short,uint16_t": ("H", "undef"),
        "int,int32_t": ("i", "s32"),
        "unsigned,unsigned int,uint32_t": ("I", "undef"),
        "long,long long,int64_t,ptrdiff_t": ("q", "undef"),
        "unsigned long,unsigned long long,uint64_t,size_t": ("Q", "undef"),
        "float": ("f", "f32"),
        "double": ("d", "f64"),
        "half,__half": ("", "f16"),
        "__nv_bfloat16,__hip_bfloat16": ("", "bf16"),
    }.items()
    for name in names.split(",")
}


def parameter_of(symbol: str, position: int, declaration: str) -> tuple[str, str, int, str]:
    """Returns its name, its code, its bytes and what it points to."""
    pointee, is_pointer, rest = re.sub(r"\b(__restrict__|volatile)\b|std::", "", declaration).partition("*")
    words = [word for word in pointee.split() if word != "const"]
    if is_pointer:
        names = [word for word in rest.replace("*", " ").split() if word != "const"]
    else:
        names = [] if " ".join(words) in C_TYPES or len(words) < 2 else [words.pop()]
    name = names[0] if names else f"argument {position}"
    code, element = C_TYPES.get(" ".join(words), ("", "undef"))
    if is_pointer:
        return name, "p" if "const" in pointee.split() else "P", 8, "undef" if "*" in rest else element
    if blob := re.fullmatch(r"char\[(\d{1,5})\]", "".join(words)):
        return name, "s", int(blob[1]), "undef"
    if not code:
        raise InvalidArgument(f"{symbol}: '{declaration.strip()}' is not a pointer, a number or char[N] for a struct")
    return name, code, struct.calcsize(code), "undef"


class Module:
    """A cubin, a fatbin, a code object or PTX, as NVRTC, CuPy and Triton give, loaded for the current device."""

    def __init__(self, image: bytes | str | os.PathLike[str]) -> None:
        """A str is PTX. Give a file as a pathlib.Path."""
        if isinstance(image, os.PathLike):
            image = Path(image).read_bytes()
        code = image.encode() if isinstance(image, str) else bytes(image)
        # CuPy takes a cubin for text, and drops its last byte, which is 0.
        self._native = _native.Module(code + b"\0" if code.startswith(b"\x7fELF") and len(code) % 8 == 7 else code)

    def function(self, symbol: str, parameters: str) -> _native.Kernel:
        """Finds a kernel, as in `function("scale", "float* x, int64_t n, float by")`. The names are optional."""
        listed = parameters.split(",") if parameters.strip() else []
        return self._native.find(symbol, [parameter_of(symbol, *each) for each in enumerate(listed, 1)])


class Tuned(NamedTuple):
    best: Config
    microseconds: float
    is_from_file: bool
    table: str  # A line for each candidate, with its time or why it was refused.


def tune(
    candidates: Sequence[Config],
    kernel: _native.Kernel,
    *arguments: object,
    restore: Callable[[], object] | None = None,
    repeats: int = 11,
    file: str | os.PathLike[str] = "",
    problem: str = "",
    stream: AnyStream | None = None,
) -> Tuned:
    """Times each config that would not be refused, and returns the fastest.

    `restore` is called before each run, for a kernel that changes its own inputs. A `file` keeps the result under the
    kernel, the device and `problem`.
    """
    natives = [each._built for each in candidates]
    times, *rest = _native.tune(natives, kernel, arguments, restore, repeats, os.fspath(file), problem, stream)
    least, index = min((time, index) for index, time in enumerate(times) if time is not None)
    return Tuned(candidates[index], least, bool(rest[0]), str(rest[1]))
