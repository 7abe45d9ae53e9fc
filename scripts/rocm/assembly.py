"""Reads AMD's assembly, as llvm-objdump --disassemble prints it, and follows its branches."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

KERNEL = re.compile(r"^[0-9a-f]+ <(\S+)>:")
INSTRUCTION = re.compile(r"^\s+(\S.*?)\s*// ([0-9A-F]+):")


class Instruction(NamedTuple):
    address: int
    text: str


def kernels_in(lines: Iterable[str]) -> dict[str, list[Instruction]]:
    kernels: dict[str, list[Instruction]] = {}
    code: list[Instruction] = []
    for line in lines:
        if heading := KERNEL.match(line):
            code = kernels[heading[1]] = []
        elif found := INSTRUCTION.match(line):
            code.append(Instruction(int(found[2], 16), found[1]))
    return kernels


def successors(code: list[Instruction], index: int, index_at: dict[int, int]) -> Iterator[int]:
    address, text = code[index]
    if text.startswith(("s_branch", "s_cbranch")):
        words = int(text.split()[-1])  # Signed, in 16 bits.
        yield index_at[address + 4 + 4 * (words - 0x10000 if words >= 0x8000 else words)]
    if text.startswith("s_setpc"):  # A far branch adds a constant to what s_getpc gave.
        start = next(at for at in range(index, -1, -1) if code[at].text.startswith("s_getpc"))
        distance = int(code[start + 1].text.split()[-1], 0) & 0xFFFFFFFF
        yield index_at[code[start + 1].address + (distance ^ 0x80000000) - 0x80000000]
    elif not text.startswith(("s_branch", "s_endpgm")) and index + 1 < len(code):
        yield index + 1
