"""What the two generated modules share: Python's types for C++'s, and the layout of a function."""

import re
import textwrap

from generator.headers import Field, Library

PLAIN_TYPES = {"bool": "bool", "float": "float", "double": "float", "int64_t": "int", "scalar": "complex | Array"}
STREAM = "stream: AnyStream | None = None"
HINTS = "hints: Config | None = None"


def annotation(kind: str, library: Library) -> str:
    if inner := re.fullmatch(r"optional<(.*)>", kind):
        return f"{annotation(inner[1], library)} | None"
    if inner := re.fullmatch(r"vector<(.*)>", kind.replace("dimensions", "vector<int64_t>")):
        return f"Sequence[{PLAIN_TYPES[inner[1]]}] | {PLAIN_TYPES[inner[1]]}"
    if kind in library.enums:
        return f"Literal[{', '.join(repr(each.name) for each in library.enums[kind].fields)}]"
    return PLAIN_TYPES[kind]


def keyword(attribute: Field, library: Library) -> str:
    if attribute.default is None:
        default = "None" if attribute.type.startswith("optional") else "()"
    elif attribute.type in library.enums:
        default = repr(attribute.default)
    else:
        default = attribute.default.removesuffix("f").replace("true", "True").replace("false", "False")
    return f"{attribute.name}: {annotation(attribute.type, library)} = {default}"


def described(parameter: Field, library: Library) -> str:
    """The parameter's own comment, and those of its enum."""
    enum = library.enums.get(re.sub(r"optional<(.*)>", r"\1", parameter.type))
    notes = [enum.doc, *(f"`{each.name}`: {each.doc}" for each in enum.fields if each.doc)] if enum else []
    return " ".join(filter(None, [parameter.doc, *notes]))


def function(name: str, parameters: list[str], returns: str, doc: str, notes: dict[str, str], body: list[str]) -> str:
    paragraphs = [textwrap.fill(each, 112) for each in doc.split("\n\n") if each]
    listed = [textwrap.fill(f"{key}: {text}", 112, subsequent_indent="    ") for key, text in notes.items() if text]
    docstring = "\n\n".join(paragraphs + ["\n".join(listed)] * bool(listed))
    lines = [f"def {name}(", *(f"    {each}," for each in parameters), f") -> {returns}:"]
    return "\n".join([*lines, textwrap.indent("\n".join([f'"""{docstring}\n"""', *body]), "    "), ""])


def module_text(doc: str, imports: list[str], functions: dict[str, str]) -> str:
    head = [f'"""{doc}"""', "", "from typing import Literal", "", "from gantry._config import Config", *imports]
    return "\n".join([*head, "", f"__all__ = {sorted(functions)}", "", "", "\n\n".join(functions.values())])
