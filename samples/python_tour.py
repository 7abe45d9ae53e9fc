"""The examples of docs/python.md."""

import importlib

import gantry
from gantry import blas, dnn

xp = importlib.import_module("numpy" if gantry.platform == "host" else "cupy")

x = xp.asarray([[1, 3], [10, 30]], dtype="float32")
y = dnn.layer_norm(x, epsilon=0)  # A new array of x's framework.
dnn.unary(y, function="relu", out=y)
assert y.tolist() == [[0, 1], [0, 1]]

a, b = xp.asarray([[2.0, 0.0], [1.0, 1.0]]), xp.asarray([[4.0], [3.0]])
factors, pivots, info = blas.getrf(a)
assert blas.getrs(factors, pivots, b).tolist() == [[2], [1]]

small, rest = gantry.split_device(1)
with gantry.Stream(small) as stream:
    graph = gantry.capture(lambda: blas.axpy(x[0], y[0], alpha=2), stream)
    graph.launch()
stream.wait()
assert y[0].tolist() == [2, 7]

if gantry.platform == "cuda":
    source = 'extern "C" __global__ void scale(float* x, float by) { x[threadIdx.x] *= by; }'
    cubin, _ = xp.cuda.compiler.compile_using_nvrtc(source)
    scale = gantry.Module(cubin).function("scale", "float* x, float by")
    config = gantry.Config(grid=1, block=4, priority="highest")
    config.launch(scale, x, 2)
    print(config.prepare(scale).report())
    assert x.tolist() == [[2, 6], [20, 60]]
