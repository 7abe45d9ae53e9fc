"""Writes the C++ header that names what C++ itself cannot list."""

from collections.abc import Iterable

from generator.headers import Field, Library


def quoted(fields: Iterable[Field]) -> str:
    return ", ".join(f'"{each.name}"' for each in fields)


def visitor(name: str, calls: Iterable[str]) -> str:
    body = "".join(f"  visit({arguments});\n" for arguments in calls)
    return f"template <class Visit>\nvoid for_each_{name}(const Visit& visit) {{\n{body}}}"


def header(library: Library) -> str:
    lines = [
        "#pragma once",
        "namespace gantry::python {",
        "template <class...> struct type_list {};",
        "template <class Enum> inline constexpr int enumerators = 0;",
        "template <class Struct> inline constexpr int field_names = 0;",
    ]
    for enum in library.enums.values():
        kind = enum.namespace + enum.name
        pairs = ", ".join(f'std::pair(std::string_view("{each.name}"), {kind}::{each.name})' for each in enum.fields)
        lines.append(f"template <> inline constexpr std::array enumerators<{kind}>{{{pairs}}};")
    for struct in library.structs.values():
        if struct.namespace != "blas::" and not struct.name.endswith("_operands"):
            kind = struct.namespace + struct.name
            names = f"std::array<const char*, {len(struct.fields)}>"
            lines.append(f"template <> inline constexpr {names} field_names<{kind}>{{{quoted(struct.fields)}}};")

    def routine(name: str, parameters: list[Field]) -> str:
        types = ", ".join(
            {"int64_t": "std::", "output_pointer": ""}.get(each.type, "blas::") + each.type for each in parameters
        )
        pointer = f"static_cast<void (*)(const blas::batch&, {types})>(blas::{name})"
        return f'"{name}", {pointer}, std::array{{{quoted(parameters)}}}'

    operations = ", ".join(f"{each.namespace}{each.name}_op" for each in library.operations)
    lines += [
        f"using operations = type_list<{operations}>;",
        visitor("shape_function", (f'"{name}", dnn::{name}' for name in library.shape_functions)),
        visitor("routine", (routine(name, each.fields) for name, each in library.routines.items())),
        visitor("option", (f'"{name}", std::type_identity<{name}>()' for name in library.options)),
        "}",
    ]
    return "\n".join(lines) + "\n"
