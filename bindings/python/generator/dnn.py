"""Writes gantry.dnn: a function for each operation on tensors."""

from generator.headers import Field, Library, Operation
from generator.source import HINTS, STREAM, described, function, keyword, module_text

DOC = """The DNN operations.

Each takes its inputs by position, and all else by keyword. It returns its result in `out` or, without that, in a new
array of the first input's framework, whose type is `dtype`. Any other output is written where it is given.
"""

# In Python, these attributes follow from which operands are given.
IMPLIED = {"use_affine": "gamma is not None", "keep_stats": "mean is not None"}

# These outputs hold a state, so no new array can stand for them.
UPDATED = {"key_cache", "value_cache", "parameters", "first_moments", "second_moments", "step"}

# No input tells the shapes of these operations' results.
TAKE_A_SHAPE = {"convolution_backward_weights", "interpolate_backward", "embedding_backward"}


def role_of(operand: Field) -> str:
    if "output" not in operand.type:
        return "input"
    return "updated" if operand.name in UPDATED else "optional" if operand.type.startswith("optional") else "new"


def declared(operand: Field) -> str:
    is_optional = operand.type.startswith("optional") or role_of(operand) == "new"
    if operand.type.endswith("s"):
        return f"{operand.name}: Sequence[Array]" + " = ()" * is_optional
    return f"{operand.name}: Array" + " | None = None" * is_optional


def listed(values: list[str]) -> str:
    return f"({''.join(f'{each}, ' for each in values)})"


def operation(op: Operation, library: Library) -> str:
    operands = op.operands.fields
    optional = [each for each in operands if each.type.startswith("optional")]
    new = [each for each in operands if role_of(each) == "new"]
    inputs = [each for each in operands if each not in optional + new]
    taken = {each.name for each in operands}
    attributes = [each for each in op.attributes.fields if each.name not in IMPLIED and each.name not in taken]
    names = {each.name: "out" if each in new[:1] else each.name for each in operands}

    parameters = [*map(declared, inputs), "*", *map(declared, optional + new[1:])]
    parameters += [keyword(each, library) for each in attributes]
    shape = "given_shape(" + f"{op.name!r}, {new[0].name!r}, shape)" if op.name in TAKE_A_SHAPE else "None"
    parameters += ["shape: Sequence[int] | None = None"] * (op.name in TAKE_A_SHAPE)
    parameters += ["out: Array | None = None", "dtype: DType | None = None"] * bool(new)
    parameters += [STREAM, HINTS, "options: Options | None = None"]

    # Where an attribute has an operand's name, as the scales on the host do, the operand takes its place.
    values = [IMPLIED.get(each.name, "()" if each.name in taken else each.name) for each in op.attributes.fields]
    body = [f"attributes = {listed(values)}"]
    for each in operands:
        name = names[each.name]
        if each.type.endswith("outputs"):
            body += [f"for each in {name}:", f"    require_writable({op.name!r}, {name!r}, each)"]
        if each.type.endswith("output"):
            body += [f"if {name} is not None:", f"    require_writable({op.name!r}, {name!r}, {name})"]
        if each in new:
            given = listed([one.name for one in inputs])
            kind = "dtype" if name == "out" else "None"
            body += [
                "else:",
                f"    {name} = new_output({op.name!r}, {each.name!r}, attributes, {given}, {kind}, {shape})",
            ]
    given = listed([*names.values()])
    body += ["if stream is not SHAPES_ONLY:", f"    _run.{op.name}(attributes, {given}, stream, hints, options)"]
    body += ["return " + ", ".join(names[each.name] for each in new)] * bool(new)

    notes = {each.name: described(each, library) for each in inputs + optional + new[1:] + attributes}
    notes |= {names[each.name]: f"This is {each.name}. {each.doc}" for each in new[:1]}
    doc = "\n\n".join([op.doc, op.operands.doc, op.attributes.doc])
    returned = f"tuple[{', '.join(['Array'] * len(new))}]" if len(new) > 1 else "Array" if new else "None"
    return function(op.name, parameters, returned, doc, notes, body)


def module(library: Library) -> str:
    imports = [
        "from collections.abc import Sequence",
        "from gantry._config import Options",
        "from gantry._frameworks import AnyStream, Array, DType, require_writable",
        "from gantry._native import dnn as _run",
        "from gantry._outputs import SHAPES_ONLY, given_shape, new_output",
    ]
    text = module_text(DOC, imports, {each.name: operation(each, library) for each in library.operations})
    roles = {op.name: {each.name: role_of(each) for each in op.operands.fields} for op in library.operations}
    return f"{text}\n\n_ROLES = {roles}\n"
