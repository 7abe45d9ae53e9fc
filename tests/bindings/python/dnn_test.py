import inspect

import pytest
import torch
from torch.nn import functional

import gantry
from gantry import dnn


def expect(got, wanted):
    torch.testing.assert_close(got.double(), wanted, rtol=1e-5, atol=1e-5)


def test_takes_strides_and_writes_only_out(device):
    x = torch.randn(6, 9, device=device).T[::2]
    whole = torch.full((7, 14), torch.nan, device=device)
    out = whole[1:6, 1:13:2]
    assert dnn.softmax(x, axis=0, out=out) is out
    expect(out, x.double().softmax(0))
    assert whole.isnan().sum() == whole.numel() - out.numel()


def test_a_new_output_has_the_shape_and_the_order_that_follow(device):
    x = torch.randn(2, 8, 7, 7, device=device).to(memory_format=torch.channels_last)
    weights = torch.randn(4, 8, 3, 3, device=device)
    y = dnn.convolution(x, weights, strides=(2, 2), data_format="ncx", weights_format="oix")
    expect(y, functional.conv2d(x.double(), weights.double(), stride=2))
    assert y.is_contiguous(memory_format=torch.channels_last)


def test_types_of_new_outputs(device):
    x = torch.tensor([1.0, 2.0], device=device)
    assert dnn.unary(x, dtype=torch.bfloat16).dtype == dnn.cast(x, dtype="bf16").dtype == torch.bfloat16
    assert dnn.binary(x, x.flip(0), function="less").tolist() == [True, False]
    assert dnn.select(x > 1, x, -x).tolist() == [-1, 2]
    assert dnn.concat([x, x]).tolist() == [1, 2, 1, 2]
    assert dnn.reduce(x, axes=0).shape == ()


def test_optional_outputs_are_written_where_they_are_given(device):
    x, mean, variance = torch.randn(3, 8, device=device), torch.empty(3, device=device), torch.empty(3, device=device)
    expect(dnn.layer_norm(x, mean=mean, variance=variance), functional.layer_norm(x.double(), [8]))
    expect(torch.stack([variance, mean]), torch.stack(torch.var_mean(x.double(), 1, correction=0)))


def test_weights_of_four_bits(device):
    weights = torch.randint(-7, 8, (16, 64), device=device).float()
    weights[:, ::32] = 7
    codes, scales = dnn.quantize_to_fit(weights, dtype="s4", qtype="per_block", block_size=32)
    assert (codes.shape, codes.array.shape, scales.tolist()) == ((16, 64), (16, 32), [[1, 1]] * 16)
    assert torch.equal(dnn.dequantize(codes, scales=scales, qtype="per_block", block_size=32), weights)
    x = torch.randint(-2, 3, (3, 64), device=device).half()
    y = dnn.matmul(x, gantry.Bits(codes.array.T, "s4"), weight_scales=scales.T, block_size=32, dtype="f32")
    expect(y, x.double() @ weights.double().T)


def test_weights_from_a_checkpoint(device):
    codes = torch.randint(16, (32, 8), device=device)
    shifts = 4 * torch.arange(8, device=device)
    qweight = (codes.view(4, 8, 8) << shifts[:, None]).sum(1).int()
    qzeros = torch.full((2, 1), 0x7777_7777, dtype=torch.int32, device=device)
    weights, zps = dnn.repack_weights(qweight, qzeros, format="gptq")
    x = torch.randint(-2, 3, (3, 32), device=device).half()
    y = dnn.matmul(x, weights, weight_zps=zps, transpose_b=True, block_size=16, dtype="f32")
    expect(y, x.double() @ (codes.double() - 8))


def test_options_reach_the_plan(device):
    x = torch.ones(64, 64, device=device)
    with pytest.raises(gantry.Unsupported, match="matmul"):
        dnn.matmul(x, x, options=gantry.Options(kernel=gantry.KernelConfig(tile_rows=3)))
    expect(
        dnn.matmul(x, x, options=gantry.Options(workspace_limit=0), hints=gantry.Config(priority=-1)), x.double() * 64
    )


@pytest.mark.parametrize("module", [gantry.dnn, gantry.blas])
def test_every_function_has_a_docstring_and_annotations(module):
    for name in module.__all__:
        function = getattr(module, name)
        assert len(function.__doc__) > 10
        assert all(each.annotation is not each.empty for each in inspect.signature(function).parameters.values())


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: dnn.softmax(x, axis=2), gantry.InvalidArgument, "softmax: axis = 2"),
        (lambda x: dnn.softmax(x, axis=0.5), TypeError, "axis = 0.5 is not an integer"),
        (lambda x: dnn.softmax(x, axis=2**70), TypeError, "not an integer in range"),
        (lambda x: dnn.softmax(x, mode="zero"), ValueError, "'zero' is not 'none' or 'inf_as_zero'"),
        (lambda x: dnn.softmax(x.double()), gantry.Unsupported, "f64"),
        (lambda x: dnn.softmax(x.long()), gantry.Unsupported, "src has a type of 64 bits"),
        (lambda x: dnn.softmax(x, dtype="f31"), gantry.InvalidArgument, "'f31' is not a type"),
        (lambda x: dnn.softmax(x, out=x[:1]), gantry.InvalidArgument, "dst"),
        (lambda x: dnn.softmax(x, out=x.flip(0)[0].expand(2, 3)), gantry.InvalidArgument, "dst"),
        (lambda x: dnn.softmax(x, out=[1]), TypeError, "dst must be an array"),
        (lambda x: dnn.softmax(x.tolist()), TypeError, "takes arrays"),
        (lambda x: dnn.softmax(None), TypeError, "takes arrays"),
        (lambda x: dnn.softmax(x.to("meta")), Exception, "meta"),
        (lambda x: dnn.softmax(x.to_sparse(), out=x), Exception, "[Ss]parse|storage|pointer"),
        (lambda x: dnn.softmax(x.view(2, 3, *[1] * 7)), gantry.Unsupported, "9 axes"),
        (lambda x: dnn.softmax(x.requires_grad_()), gantry.InvalidArgument, "requires a gradient"),
        (lambda x: dnn.softmax(torch.complex(x, x).conj().imag), gantry.InvalidArgument, "negated"),
        (lambda x: dnn.softmax(x, stream=12345), TypeError, "stream = 12345"),
        (lambda x: dnn.softmax(x, hints={}), TypeError, "not a gantry.Config"),
        (lambda x: dnn.softmax(x, hints=gantry.Config(grid=1)), gantry.InvalidArgument, "grid"),
        (lambda x: dnn.softmax(x, options=(1,)), Exception, "allow_atomics"),
        (lambda x: dnn.matmul(x, x), gantry.InvalidArgument, "matmul"),
        (lambda x: dnn.concat([]), TypeError, "takes arrays"),
        (lambda x: dnn.quantize(x, scales=x[0, :1]), gantry.InvalidArgument, "give dtype or out"),
        (lambda x: dnn.cast(x, dtype="s4"), gantry.InvalidArgument, "even last extent"),
        (lambda x: dnn.cast(gantry.Bits(x, "f64"), out=x), gantry.InvalidArgument, "cannot hold f64"),
        (lambda x: dnn.interpolate_backward(x, sizes=2), gantry.InvalidArgument, "give out, or the shape"),
    ],
)
def test_a_mistake_is_an_exception_and_changes_nothing(call, error, text, device):
    x = torch.ones(2, 3, device=device)
    with pytest.raises(error, match=text):
        call(x)
    assert x.tolist() == [[1] * 3] * 2


def test_autograd_sees_that_out_was_overwritten(device):
    x = torch.ones(3, device=device)
    loss = (torch.ones(3, device=device, requires_grad=True) * x).sum()
    dnn.unary(x, function="negate", out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
