"""Reads the declarations in the public headers. They are formatted and plain, so patterns are enough."""

import re
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Field:
    name: str
    type: str  # Without its namespaces.
    default: str | None = None
    doc: str = ""


@dataclass(frozen=True)
class Declaration:
    namespace: str
    name: str
    doc: str
    fields: list[Field]  # A struct's members, a function's parameters or an enum's values.


@dataclass(frozen=True)
class Operation:
    namespace: str
    name: str
    doc: str
    attributes: Declaration
    operands: Declaration


@dataclass
class Library:
    enums: dict[str, Declaration] = field(default_factory=dict)
    structs: dict[str, Declaration] = field(default_factory=dict)
    operations: list[Operation] = field(default_factory=list)
    shape_functions: list[str] = field(default_factory=list)
    routines: dict[str, Declaration] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)


COMMENT = r"((?:^ *///? .*\n)*)"


def prose(comment: str) -> str:
    return " ".join(re.sub(r"^ *///?<?|\\file", "", comment, flags=re.M).split())


def unqualified(text: str) -> str:
    return re.sub(r"\w+::|typename |const |&", "", text).strip()


def members(body: str) -> list[Field]:
    found = []
    for before, statement, after in re.findall(COMMENT + r"^  (?!static|friend)(\w[^;(\n]*(?:\(\))?);(.*)", body, re.M):
        kind, declarators = re.split(r"(?<=[\w>]) (?=\w+(?:,| =|\{\}|$))", statement, maxsplit=1)
        for declarator in declarators.split(", "):
            name, _, default = declarator.removesuffix("{}").partition(" = ")
            doc = f"{prose(before)} {prose(after)}".strip()
            found.append(Field(name, unqualified(kind), unqualified(default) or None, doc))
    return found


def read_header(text: str, namespace: str, library: Library) -> None:
    for doc, name, body in re.findall(COMMENT + r"^enum class (\w+) \{([^}]*)\}", text, re.M):
        values = re.findall(r"(\w+)(?: = \d+)?\s*(?:,|$)", re.sub(r"//.*", "", body))
        notes = dict(re.findall(r"(\w+)(?: = \d+)?, +///< (.*)", body))
        fields = [Field(value, name, doc=notes.get(value, "")) for value in values]
        library.enums[name] = Declaration(namespace, name, prose(doc), fields)
    for doc, name, body in re.findall(COMMENT + r"^(?:template.*\n)?struct (\w+) \{(|\n(?:.*\n)*?)\};", text, re.M):
        if re.fullmatch(r"\w+_(attributes|operands)|plan_options|kernel_config", name):
            library.structs[name] = Declaration(namespace, name, prose(doc), members(body))
    library.shape_functions += re.findall(r"^(?:\[\[nodiscard\]\] )?dimensions (\w+_shape)\(", text, re.M)
    for name, listed in re.findall(r"^void (\w+)\(const batch& on,([^;<]*)\);", text, re.M):
        parameters = [Field(name, kind) for kind, name in re.findall(r"(\w+) (\w+)(?:,|$)", listed)]
        library.routines[name] = Declaration(namespace, name, "", parameters)


def read_library(root: Path) -> Library:
    library = Library()
    launch = root / "launch/include/gantry/launch"
    kernels = root / "kernels/include/gantry"
    paths = [*(launch / name for name in ("options.hpp", "report.hpp", "error.hpp")), *sorted(kernels.glob("*/*.hpp"))]
    namespaces = {"dnn": "dnn::", "blas": "blas::"}
    headers = [(path.read_text(encoding="utf-8"), namespaces.get(path.parent.name, "")) for path in paths]
    for text, namespace in headers:
        read_header(text, namespace, library)

    declared = COMMENT + r"^struct (\w+)_op\s+: tensor_operation<(\w+), (\w+)>"
    for text, namespace in headers:
        about_file = prose("".join(re.findall(r"^/// \\file\n" + COMMENT, text, re.M)))
        for doc, name, attributes, operands in re.findall(declared, text, re.M):
            described = f"{prose(doc)}\n\n{about_file}" if ". " in about_file else prose(doc)
            parts = library.structs[attributes], library.structs[operands]
            library.operations.append(Operation(namespace, name, described, *parts))

    config = (launch / "config.hpp").read_text(encoding="utf-8")
    library.options = re.findall(r"\w+", re.findall(r"all_options = option_slots<([^>]*)>", config)[0])
    return library
