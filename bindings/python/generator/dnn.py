"""Writes gantry.dnn: a function for each operation on tensors."""

from generator.headers import Library, Operation
from generator.source import HINTS, STREAM, described, function, keyword, module_text

DOC = """The DNN operations.

Each takes its inputs by position, and all else by keyword. It returns its result in `out` or, without that, in a new
array of the first input's framework, whose type is `dtype`. Any other output is written where it is given.
"""

# In Python, these attributes follow from which operands are given.
IMPLIED = {"use_affine": "gamma is not None", "keep_stats": "mean is not None"}

# These outputs hold a state, so no new array can stand for them.
UPDATED = {"key_cache", "value_cache"}

# No input tells the shapes of these operations' results.
TAKE_A_SHAPE = {"convolution_backward_weights", "interpolate_backward"}


def operation(op: Operation, library: Library) -> str:
    operands = op.operands.fields
    inputs = [each for each in operands if each.type in ("input", "inputs") or each.name in UPDATED]
    first, *more = [each for each in operands if each.type == "output" and each.name not in UPDATED]
    optional = [each for each in operands if each.type.startswith("optional")]
    taken = {each.name for each in operands}
    attributes = [each for each in op.attributes.fields if each.name not in IMPLIED and each.name not in taken]

    parameters = [f"{each.name}: {'Sequence[Array]' if each.type == 'inputs' else 'Array'}" for each in inputs]
    parameters += ["*", *(f"{each.name}: Array | None = None" for each in optional + more)]
    parameters += [keyword(each, library) for each in attributes]
    shape = "given_shape(" + f"{op.name!r}, {first.name!r}, shape)" if op.name in TAKE_A_SHAPE else "None"
    parameters += ["shape: Sequence[int] | None = None"] * (op.name in TAKE_A_SHAPE)
    parameters += ["out: Array | None = None", "dtype: DType | None = None", STREAM, HINTS]
    parameters += ["options: Options | None = None"]

    def listed(values: list[str]) -> str:
        return f"({', '.join(values)},)"

    # Where an attribute has an operand's name, as the scales on the host do, the operand takes its place.
    values = [IMPLIED.get(each.name, "()" if each.name in taken else each.name) for each in op.attributes.fields]
    body = [f"attributes = {listed(values)}"]
    for each in operands:
        name = "out" if each is first else each.name
        if each.type.endswith("output"):
            body += [f"if {name} is not None:", f"    require_writable({op.name!r}, {name!r}, {name})"]
        if each is first or each in more:
            given = listed([one.name for one in inputs])
            kind = "dtype" if each is first else "None"
            body += [
                "else:",
                f"    {name} = new_output({op.name!r}, {each.name!r}, attributes, {given}, {kind}, {shape})",
            ]
    given = listed(["out" if each is first else each.name for each in operands])
    body += ["if stream is not SHAPES_ONLY:", f"    _run.{op.name}(attributes, {given}, stream, hints, options)"]
    body += ["return " + ", ".join(["out", *(each.name for each in more)])]

    notes = {each.name: described(each, library) for each in inputs + optional + more + attributes}
    notes["out"] = f"This is {first.name}. {first.doc}"
    doc = "\n\n".join([op.doc, op.operands.doc, op.attributes.doc])
    return function(op.name, parameters, f"tuple[Array{', Array' * len(more)}]" if more else "Array", doc, notes, body)


def module(library: Library) -> str:
    imports = [
        "from collections.abc import Sequence",
        "from gantry._config import Options",
        "from gantry._frameworks import AnyStream, Array, DType, require_writable",
        "from gantry._native import dnn as _run",
        "from gantry._outputs import SHAPES_ONLY, given_shape, new_output",
    ]
    return module_text(DOC, imports, {each.name: operation(each, library) for each in library.operations})
