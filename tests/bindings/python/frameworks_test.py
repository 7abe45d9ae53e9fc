import subprocess
import sys

import numpy
import pytest

import gantry
from gantry import blas, dnn

IS_ON_HOST = gantry.platform == "host"


@pytest.fixture(params=["numpy"] if IS_ON_HOST else ["cupy", "jax.numpy"])
def xp(request):
    return pytest.importorskip(request.param)


def test_results_are_of_the_same_framework(xp):
    x = xp.asarray([[1, 3], [10, 30]], dtype="float32")
    y = dnn.layer_norm(x, epsilon=0)
    assert type(y) is type(x)
    assert y.tolist() == [[-1, 1], [-1, 1]]
    assert dnn.unary(x[::-1, ::-1].T, function="negate", dtype=xp.float16).tolist() == [[-30, -3], [-10, -1]]
    assert blas.gemm(x, x).tolist() == [[31, 93], [310, 930]]
    assert blas.trmm(x, x).tolist() == [[1, 3], [310, 930]]
    assert blas.dot(x[0, ::-1], x[1]).tolist() == 60
    assert dnn.cast(dnn.cast(x, dtype="bf16"), dtype="f32").tolist() == x.tolist()


def test_a_read_only_output_is_refused(xp):
    x = xp.ones(3, dtype="float32")
    if xp.__name__ == "cupy":
        pytest.skip("CuPy has no read-only arrays")
    if xp is numpy:
        x.flags.writeable = False
    with pytest.raises(gantry.InvalidArgument, match="is read-only"):
        dnn.unary(x, function="negate", out=x)
    with pytest.raises(gantry.InvalidArgument, match="x is read-only"):
        blas.scal(x, alpha=2)
    assert dnn.unary(x, function="negate").tolist() == [-1] * 3


@pytest.mark.skipif(IS_ON_HOST, reason="here the CPU is the device")
def test_an_array_on_the_cpu_is_refused():
    with pytest.raises(gantry.InvalidArgument, match="src is on the CPU") as refusal:
        dnn.unary(numpy.ones(3, "float32"))
    assert refusal.value.code == "wrong_device"


def test_it_imports_no_framework():
    program = "import sys, gantry; sys.exit(any(name in sys.modules for name in ('numpy', 'torch', 'cupy', 'jax')))"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
