import struct

import pytest
import torch

import gantry
from gantry._kernels import parameter_of

SOURCE = r"""
struct pair { float by; int plus; };
extern "C" __global__ void scale(const float* x, float* y, long long n, float by) {
  const long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = by * x[i];
}
extern "C" __global__ void count_cluster(int* size, pair given) {
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*size));
  size[1] = given.by + given.plus;
}
"""
SCALE = "const float* x, float* y, long long n, float by"


@pytest.fixture(scope="module")
def module():
    if gantry.platform != "cuda":
        pytest.skip("these kernels are compiled by NVRTC")
    image, _ = pytest.importorskip("cupy").cuda.compiler.compile_using_nvrtc(SOURCE)
    return gantry.Module(image)


def test_launches_and_prepares(module, device):
    scale, x, y = module.function("scale", SCALE), torch.ones(500, device=device), torch.zeros(501, device=device)
    config = gantry.Config(grid=2, block=256, priority="highest", access_window=gantry.Window(x, 0.5))
    config.launch(scale, x, y, 500, 2)
    assert y.tolist() == [2] * 500 + [0]
    prepared = config.replace(dependent_launch=False).prepare(scale)
    prepared(x, y, 499, 3.5, stream=torch.cuda.current_stream())
    assert y.tolist() == [3.5] * 499 + [2, 0]
    assert prepared.report().outcomes["priority"] == "applied"


def test_takes_cupys_arrays_on_its_current_stream(module):
    cupy = pytest.importorskip("cupy")
    launch = gantry.Config(grid=1, block=8).prepare(module.function("scale", SCALE))
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.arange(8, dtype="float32")
        launch(x[4:], x[:4], 4, 2)
        assert x.tolist() == [8, 10, 12, 14, 4, 5, 6, 7]
    with pytest.raises(gantry.InvalidArgument, match="x points to f32"):
        launch(x.astype("int64"), x, 4, 2)


def test_a_cluster_and_a_struct(module, device):
    found = torch.zeros(2, dtype=torch.int32, device=device)
    kernel = module.function("count_cluster", "int*, char[8]")
    gantry.Config(grid=4, block=1, cluster=4).launch(kernel, found, struct.pack("fi", 2, 3))
    assert found.tolist() == [4, 5]


def test_tunes(module, device, tmp_path):
    scale, x = module.function("scale", SCALE), torch.ones(1 << 22, device=device)
    candidates = [gantry.Config(grid=(1 << 22) // block, block=block) for block in (1, 256, 2048)]
    for is_from_file in (False, True):
        tuned = gantry.tune(candidates, scale, x, x, len(x), 2, restore=lambda: x.fill_(1), file=tmp_path / "tuned")
        assert (tuned.best, tuned.is_from_file) == (candidates[1], is_from_file)
    assert "refused" in tuned.table
    assert x.unique().tolist() == [1]


def test_mistakes_are_refused(module, device):
    scale, x, config = module.function("scale", SCALE), torch.ones(8, device=device), gantry.Config(grid=1, block=8)
    for call, text in [
        (lambda: module.function("scale", "float*, float*, int, float"), "declare it as it is defined"),
        (lambda: module.function("absent", ""), "no kernel 'absent'"),
        (lambda: config.launch(scale, x, x, 8), "takes 4 arguments"),
        (lambda: config.launch(scale, x, x.half(), 8, 1), "y points to f32"),
        (lambda: config.launch(scale, x, x.cpu(), 8, 1), "y is on the CPU"),
        (lambda: config.launch(scale, x, x, 8.5, 1), "n = 8.5"),
        (lambda: config.replace(grid=7, cluster=2).launch(scale, x, x, 8, 2), "not a multiple of cluster.x"),
    ]:
        with pytest.raises((gantry.Error, TypeError), match=text):
            call()
    assert x.tolist() == [1] * 8


def test_a_kernel_from_triton(module, device):
    global triton  # Its compiler looks a kernel's names up there.
    triton = pytest.importorskip("triton")

    @triton.jit
    def fill(x):
        triton.language.store(x + triton.language.arange(0, 128), 7.0)

    x = torch.zeros(128, device=device)
    compiled = fill.warmup(x, grid=(1,))
    kernel = gantry.Module(compiled.asm["cubin"]).function("fill", "float* x, void* scratch, void* profile")
    gantry.Config(grid=1, block=32 * compiled.metadata.num_warps).launch(kernel, x, None, None)
    assert x.unique().tolist() == [7]


@pytest.mark.parametrize(
    ("declaration", "parameter"),
    [
        (" const float *__restrict__ x", ("x", "p", 8, "f32")),
        ("float* const", ("argument 1", "P", 8, "f32")),
        ("my_type** rows", ("rows", "P", 8, "undef")),
        ("unsigned long long", ("argument 1", "Q", 8, "undef")),
        ("\r\n std::int64_t n", ("n", "q", 8, "undef")),
        ("unsigned count", ("count", "I", 4, "undef")),
        ("char[24] settings", ("settings", "s", 24, "undef")),
    ],
)
def test_reads_a_parameter(declaration, parameter):
    assert parameter_of("kernel", 1, declaration) == parameter


def test_refuses_a_parameter_of_an_unknown_size():
    with pytest.raises(gantry.InvalidArgument, match="'dim3 size' is not a pointer"):
        parameter_of("kernel", 1, "dim3 size")


@pytest.mark.skipif(gantry.platform != "host", reason="a GPU runs modules")
def test_the_host_platform_refuses_modules():
    with pytest.raises(gantry.Unsupported, match="cannot run a GPU's code"):
        gantry.Module(".version 8.0")
