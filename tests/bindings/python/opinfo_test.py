"""Holds gantry.torch.enable() to the samples of PyTorch's OpInfo database, against PyTorch's own results in f64."""

import collections
import random
import warnings

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import gantry.torch
from gantry.torch._call import HANDLERS
from gantry.torch._mode import COMPOSITES

NAMES = """
    abs add addmm addmv amax amin baddbmm bmm ceil clamp_max clamp_min div dot einsum erf exp floor
    linalg.vector_norm log log_softmax matmul max maximum mean min minimum mm mul mv native_batch_norm native_layer_norm
    _native_batch_norm_legit neg prod reciprocal round rsqrt sigmoid sin softmax _softmax_backward_data sqrt square
    sub sum tan tanh tensordot where
"""
FUNCTIONAL = """
    adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d avg_pool1d avg_pool2d avg_pool3d batch_norm conv1d
    conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d cross_entropy elu embedding gelu group_norm
    hardsigmoid hardswish hardtanh instance_norm interpolate layer_norm leaky_relu linear max_pool1d max_pool2d
    max_pool3d mish normalize prelu relu relu6 rms_norm scaled_dot_product_attention silu softmin upsample_bilinear
    upsample_nearest
"""
TAKEN = {*NAMES.split(), *(f"nn.functional.{name}" for name in FUNCTIONAL.split())}
OTHER_VARIANTS = ("bicubic", "floor_rounding", "trunc_rounding", "reduction_with_dim", "decimals", "with_dtype")
OPS = [op for op in op_db if op.name in TAKEN and not op.variant_test_name.startswith(OTHER_VARIANTS)]
HANDLED = {operator._opname for operator in (*HANDLERS, *COMPOSITES)}

# Of the largest expected value. A gradient sums more terms, and in bf16 it starts from rounded results.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 2**-9, torch.bfloat16: 2**-6}

passed = collections.Counter()


def name_of(op):
    return op.full_name


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def run(op, sample, convert):
    """Returns the results, the inputs as the call left them, and a function that gives the gradients."""

    def own(value):
        if isinstance(value, torch.dtype):
            return convert(torch.empty(0, dtype=value)).dtype if value.is_floating_point else value
        return convert(value.detach()).requires_grad_(value.requires_grad) if is_float(value) else value

    x, args, kwargs = tree_map(own, (sample.input, sample.args, sample.kwargs))
    results = [each for each in tree_leaves(op(x, *args, **kwargs)) if is_float(each)]
    inputs = [each for each in tree_leaves((x, args, kwargs)) if is_float(each)]

    def gradients(diff):
        leaves = [each for each in inputs if each.requires_grad]
        if not leaves or not results[0].requires_grad:
            return []
        return torch.autograd.grad(
            results[0], leaves, diff.to(results[0].dtype), allow_unused=True, materialize_grads=True
        )

    return results, inputs, gradients


def same_layout(tensor):
    reach = sum((extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True)) + 1
    if tensor.numel() == 0:
        return tensor.clone()
    return tensor.as_strided([reach], [1]).clone().as_strided(tensor.shape, tensor.stride())


def expect_close(got, wanted, own, dtype, what):
    """Gantry's error may be the tolerance, or twice PyTorch's own in that type, where the sample is ill-conditioned."""
    assert len(got) == len(wanted), what
    for ours, exact, theirs in zip(got, wanted, own, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), what
        ours, exact, theirs = (each.detach().double() for each in (ours, exact, theirs))
        finite = exact.to(dtype).isfinite()
        torch.testing.assert_close(ours[~finite], exact.to(dtype).double()[~finite], equal_nan=True, msg=what)
        if finite.any():
            their_error = (theirs - exact)[finite].abs().nan_to_num(0, 0).max()
            allowed = max(TOLERANCES[dtype] * max(exact[finite].abs().max(), 1), 2 * their_error)
            error = (ours - exact)[finite].abs().max()
            assert error <= allowed, f"{what}: off by {error}, where {allowed} is allowed"


def check(op, sample, dtype):
    """Returns None if the sample ran on Gantry, and else why it did not."""
    what = f"{op.full_name} of {sample.summary()}"
    if sample.kwargs.get("dropout_p"):
        return "it is random"
    try:
        own, own_inputs, own_gradients = run(op, sample, same_layout)
    except RuntimeError:
        with pytest.raises(RuntimeError), gantry.torch.enable():
            run(op, sample, same_layout)
        return "PyTorch refuses it"
    with gantry.torch.enable() as report:
        results, inputs, gradients = run(op, sample, same_layout)
    reasons = [reason for name, reason in report.on_pytorch if name in HANDLED]
    if reasons or not report.on_gantry:
        return reasons[0] if reasons else "it takes other operators"
    exact, exact_inputs, exact_gradients = run(op, sample, lambda x: x.to(torch.float64, copy=True))
    dtype = results[0].dtype
    expect_close([*results, *inputs], [*exact, *exact_inputs], [*own, *own_inputs], dtype, what)

    diff = torch.randn_like(results[0])
    with gantry.torch.enable():
        found = gradients(diff)
    expect_close(found, exact_gradients(diff), own_gradients(diff), dtype, f"the gradient of {what}")
    return None


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("op", OPS, ids=name_of)
def test_samples(op, dtype, device):
    if dtype not in op.supported_dtypes(device):
        pytest.skip("PyTorch lacks it in this type")
    has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes(device)
    samples = list(op.sample_inputs(device, dtype, requires_grad=has_gradient))
    samples = random.Random(0).sample(samples, min(len(samples), 400))  # Max pooling has thousands.
    if dtype == torch.float32:
        samples += [each.noncontiguous() for each in samples]
    with warnings.catch_warnings(action="ignore"):
        outcomes = collections.Counter(check(op, each, dtype) for each in samples)
    print(op.full_name, dtype, dict(outcomes))
    assert outcomes[None] > 0, f"every sample fell back: {outcomes}"
    passed[op.name] += outcomes[None]


@pytest.mark.parametrize("op", [op for op in OPS if op.error_inputs_func], ids=name_of)
def test_error_inputs_raise_what_pytorch_raises(op, device):
    def outcome(sample):
        try:
            op(sample.input, *sample.args, **sample.kwargs)
        except Exception as error:
            return type(error), str(error).partition("\n")[0]
        return None

    for case in op.error_inputs(device):
        expected = outcome(case.sample_input)
        with gantry.torch.enable():
            assert outcome(case.sample_input) == expected


def test_enough_ran_on_gantry(request):
    if request.config.option.keyword or hasattr(request.config, "workerinput"):
        pytest.skip("this process ran only some of the samples")
    print(f"\n{len(passed)} operators and {passed.total()} samples ran on Gantry")
    assert len(passed) >= 60
    assert passed.total() >= 3000
