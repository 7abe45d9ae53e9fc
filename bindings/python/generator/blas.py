"""Writes gantry.blas: a function for each routine, whose sizes come from its arrays."""

import re

from generator.headers import Declaration, Library
from generator.source import HINTS, STREAM, annotation, described, function, module_text

DOC = """BLAS, and LAPACK's LU and QR solvers.

A matrix is an array with two axes in any order, and one more axis in front makes a batch. A routine that BLAS has work
in place does so here too, and returns the arrays that it wrote. Indices and pivots count from 1.
"""

# What each routine computes, and its operands' shapes in terms of its sizes. `m,k^flag` is transposed where the flag
# is not "none", and `n|m^flag` is the first or the second as it is "none" or "left", or is not. A name that ends in !
# is only written, so it may be left out.
VECTORS = "x=n y=n"
RANK_K = "a=n,k^transpose b=n,k^transpose c=n,n"
SIDED = "a=m,m|n,n^side b=m,n"
ROUTINES = {
    "axpy": ("y += alpha x", VECTORS),
    "scal": ("x *= alpha", VECTORS),
    "copy": ("y = x", "x=n y!=n"),
    "swap": ("x, y = y, x", VECTORS),
    "rot": ("x, y = c x + s y, c y - conj(s) x", VECTORS),
    "rotm": ("(x, y) = H (x, y), with the flag and H that rotmg gives", f"{VECTORS} param=5"),
    "rotg": ("Finds the c and s with which rot takes (a, b) to (r, 0). a becomes r", "a= b= c!= s!="),
    "rotmg": ("Finds the param with which rotm zeroes y1", "d1= d2= x1= y1= param!=5"),
    "dot": ("The sum of x y", f"{VECTORS} result!="),
    "dotc": ("The sum of conj(x) y", f"{VECTORS} result!="),
    "asum": ("The sum of |re| + |im|", "x=n result!="),
    "nrm2": ("The Euclidean norm", "x=n result!="),
    "iamax": ("The index of the first largest |re| + |im|", "x=n result!="),
    "iamin": ("The index of the first smallest |re| + |im|", "x=n result!="),
    "gemv": ("y = alpha op(A) x + beta y", "a=m,n x=n|m^transpose y=m|n^transpose"),
    "gbmv": ("y = alpha op(A) x + beta y, for a band of m rows", "a=kl+ku+1,n x=n|m^transpose y=m|n^transpose"),
    "symv hemv": ("y = alpha A x + beta y", f"a=n,n {VECTORS}"),
    "sbmv hbmv": ("y = alpha A x + beta y", f"a=k+1,n {VECTORS}"),
    "spmv hpmv": ("y = alpha A x + beta y", f"a=n(n+1)/2 {VECTORS}"),
    "trmv": ("x = op(A) x", "a=n,n x=n"),
    "tbmv": ("x = op(A) x", "a=k+1,n x=n"),
    "tpmv": ("x = op(A) x", "a=n(n+1)/2 x=n"),
    "trsv": ("x = op(A)^-1 x", "a=n,n x=n"),
    "tbsv": ("x = op(A)^-1 x", "a=k+1,n x=n"),
    "tpsv": ("x = op(A)^-1 x", "a=n(n+1)/2 x=n"),
    "ger gerc": ("A += alpha x y'", "x=m y=n a=m,n"),
    "syr her": ("A += alpha x x', in one triangle", "x=n a=n,n"),
    "spr hpr": ("A += alpha x x', in one triangle", "x=n a=n(n+1)/2"),
    "syr2 her2": ("A += alpha x y' + (alpha x y')', in one triangle", f"{VECTORS} a=n,n"),
    "spr2 hpr2": ("A += alpha x y' + (alpha x y')', in one triangle", f"{VECTORS} a=n(n+1)/2"),
    "gemm": ("C = alpha op(A) op(B) + beta C", "a=m,k^transpose_a b=k,n^transpose_b c=m,n"),
    "geam": ("C = alpha op(A) + beta op(B)", "a=m,n^transpose_a b=m,n^transpose_b c!=m,n"),
    "dgmm": ("C = diag(x) A, or on the right A diag(x)", "a=m,n x=m|n^side c!=m,n"),
    "symm hemm": ("C = alpha A B + beta C, or on the right alpha B A + beta C", f"{SIDED} c=m,n"),
    "syrk herk": ("One triangle of C = alpha op(A) op(A)' + beta C", RANK_K),
    "syr2k her2k": ("One triangle of C = alpha op(A) op(B)' + (alpha op(A) op(B)')' + beta C", RANK_K),
    "syrkx herkx": ("One triangle of C = alpha op(A) op(B)' + beta C", RANK_K),
    "trmm": ("C = alpha op(A) B, or on the right alpha B op(A), for a triangular A", f"{SIDED} c!=m,n"),
    "trsm": ("B = alpha op(A)^-1 B, or on the right alpha B op(A)^-1, for a triangular A", SIDED),
    "trtri": ("C = A^-1, for a triangular A", "a=n,n c!=n,n"),
    "getrf": ("Overwrites A with L and U, where P A = L U", "a=n,n pivots!=n info!="),
    "getrs": ("B = op(A)^-1 B, from what getrf left", "a=n,n pivots=n b=n,nrhs"),
    "getri": ("C = A^-1, from what getrf left", "a=n,n pivots=n c!=n,n info!="),
    "geqrf": ("Overwrites A with R and the Householder vectors of Q", "a=m,n tau!=min(m,n)"),
    "gels": ("Solves op(A) X = B by least squares, into B's first rows", "a=m,n b=max(m,n),nrhs info!="),
}
DEFAULTS = {"op": "'none'", "fill": "'lower'", "diagonal": "'non_unit'", "side": "'left'", "alpha": "1", "beta": "0"}
OUTPUTS = ("output", "output_pointer", "index_pointer")


def read_shape(shape: str) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """Returns the flag or "", the extents where it is "none" or "left", and those where it is not."""
    listed, _, flag = shape.partition("^")
    plain, *other = (tuple(re.findall(r"(?:\(.*?\)|[^,])+", each)) for each in listed.split("|"))
    return flag, plain, other[0] if other else plain[::-1] if flag else plain


def routine(declared: Declaration, library: Library) -> str:
    name = declared.name
    doc, listed = next(entry for names, entry in ROUTINES.items() if name in names.split())
    shapes = dict(each.replace("!", "").split("=") for each in listed.split())
    arrays = [each for each in declared.fields if each.type == "input" or each.type in OUTPUTS]
    has_beta = any(each.name == "beta" for each in declared.fields) and name != "geam"
    written = [each.name for each in arrays if each.type in OUTPUTS]
    results = [each for each in written if has_beta or f"{each}!" in listed]
    renamed = {results[0]: "out"} if results == written else {}

    # A size is a keyword where it is no operand's extent, as a band's width is not.
    operands = {each.name: (each.type, *read_shape(shapes[each.name])) for each in arrays}
    extents = {size for key, (*_, plain, other) in operands.items() if key not in results for size in plain + other}
    settings = [
        each
        for each in declared.fields
        if each not in arrays and not each.name.startswith(("ld", "inc"))
        if each.name not in extents or (name, each.name) == ("gbmv", "m")
    ]
    parameters = [f"{each.name}: Array" for each in arrays if each.name not in results] + ["*"]
    for each in settings:
        default = DEFAULTS.get(each.type) or DEFAULTS.get("alpha" if name == "geam" else each.name)
        parameters.append(f"{each.name}: {annotation(each.type, library)}" + (f" = {default}" if default else ""))
    parameters += [f"{renamed.get(each, each)}: Array | None = None" for each in results] + [STREAM, HINTS]

    order = tuple(each.name for each in declared.fields)
    given = ", ".join(f"{each.name!r}: {renamed.get(each.name, each.name)}" for each in arrays + settings)
    body = [f"return run_routine({name!r}, {order}, {operands}, {{{given}}}, stream, hints)"]
    notes = {renamed.get(key, key): f"Its shape is ({shapes[key]})." for key in operands if "^" not in shapes[key]}
    notes |= {each.name: described(each, library) for each in settings}
    returns = f"It returns {', '.join(renamed.get(each, each) for each in written)}."
    return function(name, parameters, "Array", f"{doc}. {returns}", notes, body)


def module(library: Library) -> str:
    imports = ["from gantry._frameworks import AnyStream, Array", "from gantry._routines import run_routine"]
    return module_text(DOC, imports, {name: routine(each, library) for name, each in library.routines.items()})
