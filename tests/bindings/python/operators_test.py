"""The operators in gantry.torch.ops."""

import pytest
import torch
from gradients import expect_alike
from torch.nn import functional as f

import gantry
from gantry.torch import ops

NCX = {"data_format": "ncx"}


def rotated(x, cos, sin):
    return torch.cat([x[..., :2] * cos - x[..., 2:] * sin, x[..., :2] * sin + x[..., 2:] * cos], -1)


# An operator, its tensors' shapes, its attributes, and the same in PyTorch.
CASES = [
    ("softmax", [(3, 5)], {"axis": 0}, lambda x: x.softmax(0)),
    ("log_softmax", [(3, 5)], {}, lambda x: x.log_softmax(-1)),
    ("unary", [(3, 5)], {"function": "elu", "alpha": 0.5}, lambda x: f.elu(x, 0.5)),
    ("binary", [(3, 5), (5,)], {"function": "multiply"}, torch.mul),
    ("reduce", [(3, 4, 5)], {"function": "l2", "axes": [0, -1]}, lambda x: x.norm(dim=(0, 2))),
    ("matmul", [(2, 5, 3), (5, 4), (4,)], {"transpose_a": True, "scale": 2.0}, lambda a, b, c: 2 * a.mT @ b + c),
    ("matmul", [(5,), (2, 4, 5)], {"transpose_b": True}, lambda a, b: a @ b.mT),
    ("linear", [(2, 8), (6, 8), (8,)], {}, lambda x, w, g: f.rms_norm(x, [8], g, 1e-5) @ w.T),
    (
        "convolution",
        [(2, 3, 8), (4, 3, 3), (4,)],
        {"strides": [2], "weights_format": "oix", **NCX},
        lambda x, w, b: f.conv1d(x, w, b, 2),
    ),
    ("pool", [(2, 3, 8)], {"kernel": [3], "strides": [2], **NCX}, lambda x: f.max_pool1d(x, 3, 2)),
    ("interpolate", [(2, 3, 4)], {"mode": "linear", "sizes": [7], **NCX}, lambda x: f.interpolate(x, 7, mode="linear")),
    ("bias_add", [(2, 3), (3,)], {}, torch.add),
    ("prelu", [(2, 3), (3,)], {}, f.prelu),
    ("layer_norm", [(3, 8), (8,), (8,)], {}, lambda x, g, b: f.layer_norm(x, [8], g, b)),
    ("rms_norm", [(3, 8), (8,)], {}, lambda x, g: f.rms_norm(x, [8], g, 1e-5)),
    ("residual_rms_norm", [(3, 8), (3, 8)], {}, lambda x, y: f.rms_norm(x + y, [8], None, 1e-5)),
    ("group_norm", [(2, 4, 5), (4,), (4,)], {"groups": 2, **NCX}, lambda x, g, b: f.group_norm(x, 2, g, b)),
    ("batch_norm_training", [(6, 4), (4,), (4,)], {}, lambda x, g, b: f.batch_norm(x, None, None, g, b, True)),
    (
        "attention",
        [(1, 4, 3, 8), (1, 2, 3, 8), (1, 2, 3, 8)],
        {"causal": "top_left"},
        lambda *inputs: f.scaled_dot_product_attention(*inputs, is_causal=True, enable_gqa=True),
    ),
    ("rotary_embedding", [(1, 2, 3, 4), (3, 2), (3, 2)], {}, rotated),
    ("swiglu", [(3, 5), (3, 5)], {}, lambda gate, up: f.silu(gate) * up),
    ("transpose", [(2, 3, 4)], {"order": [2, 0, 1]}, lambda x: x.permute(2, 0, 1)),
    ("reshape", [(2, 3, 4)], {"shape": [-1, 2]}, lambda x: x.reshape(-1, 2)),
    ("cast", [(2, 3)], {}, torch.clone),
]


@pytest.mark.parametrize(("name", "shapes", "attributes", "reference"), CASES, ids=[case[0] for case in CASES])
def test_passes_opcheck_and_has_the_right_gradients(name, shapes, attributes, reference, device):
    inputs = expect_alike(lambda *tensors: getattr(ops, name)(*tensors, **attributes), reference, shapes, device)
    torch.library.opcheck(getattr(ops, name).default, inputs, attributes)


def test_operators_with_lists_caches_and_two_results_pass_opcheck(device):
    x, table = torch.randn(1, 2, 1, 4, device=device), torch.randn(3, 2, device=device)
    caches = [torch.zeros(1, 2, 3, 4, device=device) for _ in range(2)]
    position = torch.ones(1, 1, dtype=torch.int32, device=device)
    torch.library.opcheck(ops.rotary_append.default, (x, x, x, table, table, position, *caches))
    torch.library.opcheck(ops.quantize_to_fit.default, (x,), {"dtype": torch.int8})
    torch.library.opcheck(ops.concat.default, ([x.requires_grad_(), x],), {"axis": 1})


def test_a_missing_gradient_is_an_error(device):
    x = torch.ones(2, 2, device=device, requires_grad=True)
    with pytest.raises(NotImplementedError, match="no gradient for softmax_backward"):
        ops.softmax_backward(x, x).sum().backward()


def test_every_operation_is_an_operator():
    assert all(hasattr(ops, name) for name in gantry.dnn.__all__)


def test_compiles_with_no_graph_break(device):
    def block(x, w):
        return ops.softmax(ops.matmul(ops.rms_norm(x), w).relu(), axis=-1).square().sum()

    x, w = torch.randn(3, 8, device=device), torch.randn(8, 4, device=device, requires_grad=True)
    compiled = torch.compile(block, fullgraph=True, backend="aot_eager" if device == "cpu" else "inductor")
    torch.testing.assert_close(torch.autograd.grad(compiled(x, w), w), torch.autograd.grad(block(x, w), w))
