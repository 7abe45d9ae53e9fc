import itertools

import pytest
import torch

import gantry
from gantry import blas

LAYOUTS = {
    "row-major": lambda x: x.clone(),
    "column-major": lambda x: x.mT.clone(memory_format=torch.contiguous_format).mT if x.dim() > 1 else x.clone(),
    "sliced": lambda x: torch.stack([x, x * torch.nan], -1)[..., 0],
}
OPS = {"none": lambda x: x, "transpose": lambda x: x.mT, "conjugate_transpose": lambda x: x.mH.resolve_conj()}


@pytest.fixture(params=itertools.product(LAYOUTS, [(), (3,)]), ids=str)
def make(request, device):
    """Makes complex operands of one layout, alone or in a batch."""
    layout, batch = request.param
    return lambda *shape: LAYOUTS[layout](torch.randn(*batch, *shape, dtype=torch.complex64, device=device))


def wide(*tensors):
    return [each.to(torch.complex128) for each in tensors]


def expect(got, wanted):
    torch.testing.assert_close(got.to(wanted.dtype), wanted, rtol=2e-4, atol=2e-4)


def times(a, x):
    return (a @ x[..., None])[..., 0]


def heavy(a):
    a.diagonal(0, -2, -1).add_(8)
    return a


@pytest.mark.parametrize(("op_a", "op_b"), list(itertools.product(OPS, OPS)))
def test_gemm(make, op_a, op_b):
    a, b, c = make(*(4, 5) if op_a == "none" else (5, 4)), make(*(5, 3) if op_b == "none" else (3, 5)), make(4, 3)
    product = OPS[op_a](*wide(a)) @ OPS[op_b](*wide(b))
    expect(blas.gemm(a, b, transpose_a=op_a, transpose_b=op_b), product)
    wanted = 2j * product + 3 * wide(c)[0]
    assert blas.gemm(a, b, transpose_a=op_a, transpose_b=op_b, alpha=2j, beta=3, out=c) is c
    expect(c, wanted)


@pytest.mark.parametrize("op", OPS)
def test_level_2(make, op):
    a, x = make(4, 3), make(3 if op == "none" else 4)
    expect(blas.gemv(a, x, transpose=op), times(OPS[op](*wide(a)), *wide(x)))
    a, x = heavy(make(4, 4)), make(4)
    wanted = times(OPS[op](wide(a)[0].triu()), *wide(x))
    expect(blas.trmv(a, x, uplo="upper", transpose=op), wanted)
    expect(times(OPS[op](wide(a)[0].triu()), *wide(blas.trsv(a, x, uplo="upper", transpose=op))), wanted)


def test_level_1(make):
    x, y = make(5), make(5)
    exact_x, exact_y = wide(x, y)
    expect(blas.dotc(x, y), (exact_x.conj() * exact_y).sum(-1))
    expect(blas.nrm2(x), exact_x.norm(dim=-1))
    assert torch.equal(blas.iamax(x).long(), (exact_x.real.abs() + exact_x.imag.abs()).argmax(-1) + 1)
    expect(blas.copy(x), exact_x)
    expect(blas.axpy(x, y, alpha=torch.tensor(2 + 0j, device=x.device)), 2 * exact_x + exact_y)
    expect(blas.swap(x, y)[1], exact_x)


def test_bands_and_packed_triangles(make):
    band, packed, x = make(2, 3), make(6), make(3)
    diagonals = wide(band)[0]
    lower = diagonals[..., 0, :].diag_embed() + diagonals[..., 1, :2].diag_embed(-1)
    expect(blas.gbmv(band, x, m=3, kl=1, ku=0), times(lower, *wide(x)))
    expect(blas.tbmv(band, x.clone(), k=1), times(lower, *wide(x)))
    lower = torch.zeros_like(lower)
    lower[..., [0, 1, 2, 1, 2, 2], [0, 0, 0, 1, 1, 2]] = wide(packed)[0]
    expect(blas.tpmv(packed, x.clone()), times(lower, *wide(x)))


def test_level_3(make):
    a, b, x = heavy(make(3, 3)), make(4, 3), make(4)
    exact_a, exact_b, exact_x = wide(a, b, x)
    expect(blas.herk(b), (exact_b @ exact_b.mH).tril())
    expect(blas.syrk(b, transpose="transpose", uplo="upper"), (exact_b.mT @ exact_b).triu())
    expect(blas.symm(a, b, side="right"), exact_b @ (exact_a.tril() + exact_a.tril(-1).mT))
    expect(blas.trmm(a, b, side="right"), exact_b @ exact_a.tril())
    expect(blas.dgmm(b, x), exact_x[..., None] * exact_b)
    expect(blas.geam(a, a, transpose_b="transpose", beta=2), exact_a + 2 * exact_a.mT)
    expect(blas.trsm(a, b, side="right"), exact_b @ exact_a.tril().inverse())


def test_solvers(make):
    a, b, tall, observed = heavy(make(4, 4)), make(4, 2), make(6, 2), make(6, 1)
    exact_a, exact_b, exact_tall, exact_observed = wide(a, b, tall, observed)
    factors, pivots, info = blas.getrf(a)
    assert not info.any()
    expect(blas.getrs(factors, pivots, b), exact_a.inverse() @ exact_b)
    expect(blas.getri(factors, pivots)[0], exact_a.inverse())
    expect(blas.geqrf(tall.clone())[0][..., :2, :].triu().abs(), torch.linalg.qr(exact_tall).R.abs())
    expect(blas.gels(tall, observed)[1][..., :2, :], exact_tall.pinverse() @ exact_observed)


def test_one_matrix_serves_a_whole_batch(device):
    a, b = torch.randn(4, 5, device=device), torch.randn(3, 5, 2, device=device)
    expect(blas.gemm(a, b), a.double() @ b.double())


def test_a_sum_of_no_terms_is_zero(device):
    assert blas.gemv(torch.ones(2, 0, device=device), torch.ones(0, device=device)).tolist() == [0, 0]
    assert blas.gemm(torch.ones(1, 0, device=device), torch.ones(0, 1, device=device)).tolist() == [[0]]


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda x: blas.gemm(x, x), r"b has shape \(2, 3\), and needs \(3, 3\)"),
        (lambda x: blas.gemm(x, x.T, out=x), r"c has shape \(2, 3\), and needs \(2, 2\)"),
        (lambda x: blas.gemm(x, x.T, beta=1), "give out"),
        (lambda x: blas.gemm(x[0], x), "needs 2 axes"),
        (lambda x: blas.gemm(x, x.T.double()), "f64"),
        (lambda x: blas.gemv(x, x[0], transpose="no"), "transpose"),
        (lambda x: blas.axpy(x[0], x[:, 0]), "y has shape"),
        (lambda x: blas.axpy(x, x[0].clone()), "y has shape"),
        (lambda x: blas.scal(x[0, 0].expand(3), alpha=2), "x"),
        (lambda x: blas.sbmv(x, x[0], k=3), "a has shape"),
        (lambda x: blas.iamax(x[0], out=x[1, 0]), "integers"),
        (lambda x: blas.getrs(x[:, :2], x[0, :2].long(), x.clone()), "pivots"),
    ],
)
def test_a_mistake_is_an_exception_and_changes_nothing(call, text, device):
    x = torch.ones(2, 3, device=device)
    with pytest.raises(gantry.Error, match=text):
        call(x)
    assert x.tolist() == [[1] * 3] * 2
