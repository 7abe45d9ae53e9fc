"""Whole models under gantry.torch.enable()."""

import contextlib
import copy
import os

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional as f

import gantry.torch

PRODUCTS_AND_NORMS = ("mm", "addmm", "bmm", "convolution", "native_", "cudnn", "max_pool", "avg_pool", "_scaled_dot")
PRODUCTS_AND_NORMS += ("scaled_dot", "rms_norm", "rsqrt", "embedding", "cross_entropy", "nll_loss")


def convolutional():
    layers = [nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    layers += [nn.Upsample(scale_factor=1.7), nn.GroupNorm(2, 8), nn.SiLU(), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(8, 4)), torch.randn(4, 3, 16, 16)


def transformer():
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, activation="gelu", batch_first=True)
    return nn.Sequential(layer, nn.RMSNorm(16, 1e-5), nn.LogSoftmax(-1)), torch.randn(2, 5, 16)


def step(model, x):
    loss = model(x).square().mean()
    loss.backward()
    return [loss, *(each.grad for each in model.parameters()), *model.buffers()]


def fallen_back(report):
    return [key for key in report.on_pytorch if key[0].startswith(PRODUCTS_AND_NORMS)]


@pytest.mark.parametrize("make", [convolutional, transformer])
def test_a_step_matches_pytorchs_in_f64(make, device):
    model, x = (each.to(device) for each in make())
    wanted = step(copy.deepcopy(model).double(), x.double())
    with gantry.torch.enable() as report:
        got = step(copy.deepcopy(model), x)
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-5, check_dtype=False)
    assert report.on_gantry["addmm"] > 0
    assert not fallen_back(report), str(report)


@pytest.mark.parametrize("make", [convolutional, transformer])
@pytest.mark.parametrize("is_forward_inside", [True, False])
def test_either_pass_may_run_outside(make, is_forward_inside, device):
    model, x = (each.to(device) for each in make())
    wanted = step(copy.deepcopy(model).double(), x.double())[1:]
    with gantry.torch.enable() if is_forward_inside else contextlib.nullcontext():
        loss = model(x).square().mean()
    with contextlib.nullcontext() if is_forward_inside else gantry.torch.enable():
        loss.backward()
    got = [*(each.grad for each in model.parameters()), *model.buffers()]
    torch.testing.assert_close(got, wanted, rtol=2e-3, atol=2e-4, check_dtype=False)  # cuDNN may round to tf32.


@pytest.mark.parametrize("make", [convolutional, transformer])
def test_inference_mode_and_autocast(make, device):
    model, x = (each.to(device) for each in make())
    wanted = copy.deepcopy(model).double()(x.double())
    with torch.inference_mode(), gantry.torch.enable() as report:
        torch.testing.assert_close(model(x), wanted, rtol=1e-4, atol=1e-5, check_dtype=False)
    assert not fallen_back(report), str(report)
    with torch.autocast(device, torch.bfloat16), gantry.torch.enable():
        torch.testing.assert_close(step(model, x)[0], wanted.square().mean(), rtol=0.03, atol=0, check_dtype=False)


def test_a_gradient_penalty(device):
    def penalty_gradient(x):
        y = f.rms_norm(f.max_pool2d(x.requires_grad_(), 3, 2, 1, ceil_mode=True), [4], eps=1e-5)
        y = f.layer_norm(f.gelu(y @ y), [4]).sin()
        (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), x)

    x = torch.randn(2, 3, 6, 6, device=device)
    wanted = penalty_gradient(x.double())
    with gantry.torch.enable():
        got = penalty_gradient(x)
    torch.testing.assert_close(got, wanted, rtol=1e-3, atol=1e-3, check_dtype=False)


def test_tensors_of_other_kinds_stay_with_pytorch(device):
    x, weights = torch.randn(3, 4, device=device), torch.randn(2, 4, device=device)

    def results():
        nested = torch.nested.nested_tensor([x, x[:1]])
        whole = (4 * x).int()
        return [
            torch.fft.hfft2(x),
            f.linear(nested, weights).unbind(),
            x.to_sparse() @ weights.T,
            whole.sum(),
            whole.abs(),
            whole.sigmoid(),
        ]

    with torch.inference_mode():
        wanted = results()
        with gantry.torch.enable():
            got = results()
    torch.testing.assert_close(got, wanted)


EDGES = [-torch.inf, -100, -6, -3, -1, -0.0, 0, 0.5, 1, 2.5, 3, 6, 100, torch.inf, torch.nan]
ACTIVATIONS = [f.relu, f.relu6, f.elu, f.leaky_relu, f.hardtanh, f.hardswish, f.hardsigmoid, f.softplus, f.silu, f.gelu]
ACTIVATIONS += [
    f.mish,
    torch.sigmoid,
    torch.tanh,
    torch.round,
    lambda x: x.clamp(-1, 3),
    lambda x: x**3,
    lambda x: x**0.5,
]


@pytest.mark.parametrize("function", ACTIVATIONS)
def test_activations_at_their_corners(function, device):
    """Where PyTorch's formula gives NaN at an infinity, Gantry gives the limit."""

    def both(x):
        y = function(x.requires_grad_())
        return torch.stack([y, *torch.autograd.grad(y, x, torch.ones_like(y))]).detach()

    x = torch.tensor(EDGES, device=device)
    wanted = both(x.double())
    with gantry.torch.enable() as report:
        got = both(x).double()
    assert report.on_gantry
    assert got[0, -1].isnan()
    defined = ~wanted.isnan() & ~x.isnan()
    torch.testing.assert_close(got[defined], wanted[defined], rtol=1e-5, atol=1e-6)


def test_the_report_gives_reasons(device):
    x = torch.ones(2, 2, device=device)
    with gantry.torch.enable() as report:
        x.softmax(0), x.double().softmax(0), x.cumsum(0), x.T
    assert report.on_gantry == {"_softmax": 1}
    assert "_softmax: softmax: src's type = f64 is not offered" in str(report)
    assert report.on_pytorch["cumsum", "Gantry has no aten.cumsum.default"] == 1


def train_rank(rank, folder, batches):
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(torch.load(folder / "model", weights_only=False))
    with gantry.torch.enable() as report:
        found = step(model, batches[rank])[1:]
    torch.save((found, report.on_gantry.total()), folder / str(rank))
    torch.distributed.barrier()
    os._exit(0)  # gloo's threads may still hold Python objects, and then abort an interpreter that is shutting down.


@pytest.mark.skipif(gantry.platform != "host", reason="two ranks need two devices")
def test_two_ranks_under_ddp_have_the_whole_batchs_gradients(tmp_path, device, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    model, x = transformer()
    torch.save(model, tmp_path / "model")
    torch.multiprocessing.spawn(train_rank, (tmp_path, x.chunk(2)), nprocs=2)
    wanted = step(model.double(), x.double())[1:]
    for rank in "01":
        found, calls = torch.load(tmp_path / rank)
        assert calls > 20
        torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-5, check_dtype=False)


def resnet():
    model = pytest.importorskip("torchvision").models.resnet50(zero_init_residual=True)
    labels = torch.randint(1000, (16,), device="cuda")
    x = torch.randn(16, 3, 128, 128, device="cuda").bfloat16().to(memory_format=torch.channels_last)
    return model, lambda model, dtype: f.cross_entropy(
        model(x.to(dtype)).to(torch.promote_types(dtype, torch.float32)), labels
    )


def llama():
    sizes = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2, "vocab_size": 1000}
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2)
    )
    tokens = torch.randint(1000, (2, 128), device="cuda")
    return model, lambda model, dtype: model(tokens, labels=tokens).loss


@pytest.mark.skipif(gantry.platform == "host", reason="they are too large for the CPU")
@pytest.mark.parametrize("make", [resnet, llama])
def test_a_public_model_is_as_accurate_as_without_gantry(make, device):
    model, loss_of = make()
    model = model.to(device, torch.bfloat16)

    def run(dtype):
        own = copy.deepcopy(model).to(dtype)
        loss = loss_of(own, dtype)
        return loss.double(), torch.cat([each.flatten() for each in torch.autograd.grad(loss, [*own.parameters()])])

    (exact_loss, exact), (_, theirs) = run(torch.float64), run(torch.bfloat16)
    with gantry.torch.enable() as report:
        loss, ours = run(torch.bfloat16)
    our_error, their_error = (((each - exact).norm() / exact.norm()).item() for each in (ours, theirs))
    print(
        f"loss {loss:.5f} for {exact_loss:.5f}; gradient's error {our_error:.4f}, PyTorch's {their_error:.4f}\n{report}"
    )
    assert abs(loss / exact_loss - 1) < 2**-8
    assert our_error <= 2 * their_error
    assert not fallen_back(report)


def test_a_llama_trains_with_its_matmuls_attention_norms_and_loss_on_gantry(device):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "vocab_size": 50}
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2)
    )
    tokens, own_forward = torch.randint(50, (2, 12), device=device), type(model.model.norm).forward

    def losses(model):
        optimizer, found = torch.optim.AdamW(model.parameters(), 1e-2), []
        for _ in range(4):
            found.append(model(tokens, labels=tokens).loss)
            found[-1].backward()
            optimizer.step(), optimizer.zero_grad()
        return torch.stack(found)

    wanted = losses(copy.deepcopy(model).to(device, torch.float64))
    with gantry.torch.enable() as report:
        got = losses(model.to(device))
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=0)
    assert got[-1] < 0.9 * got[0]
    ran = [report.on_gantry[name] for name in ("rms_norm", "attention_backward", "cross_entropy", "embedding")]
    assert ran == [20, 8, 4, 4]
    assert not fallen_back(report), str(report)
    assert type(model.model.norm).forward is own_forward


def test_group_norm_beside_f32_parameters_writes_its_gradient_in_the_inputs_type(device):
    x, diff = torch.randn(2, 3, 4, 5, device=device).bfloat16(), torch.randn(2, 3, 4, 5, device=device).bfloat16()
    exact, gamma = x.double().requires_grad_(), torch.randn(3, device=device)
    _, mean, inverse = torch.ops.aten.native_group_norm(x.float(), gamma, None, 2, 3, 20, 1, 1e-5)
    (wanted,) = torch.autograd.grad(f.group_norm(exact, 1, gamma.double()), exact, diff.double())
    with gantry.torch.enable() as report:
        got, *_ = torch.ops.aten.native_group_norm_backward(diff, x, mean, inverse, gamma, 2, 3, 20, 1, [True] * 3)
    assert not fallen_back(report)
    torch.testing.assert_close(got, wanted.bfloat16())


def test_a_convolution_rounds_to_tf32_only_where_pytorch_would(device):
    x, weights = torch.full((8, 64, 16, 16), 1 + 2**-15, device=device), torch.ones(64, 64, 1, 1, device=device)
    for is_allowed in (False, True):
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=is_allowed), gantry.torch.enable():
            y = torch.nn.functional.conv2d(x.contiguous(memory_format=torch.channels_last), weights)
        assert y.unique().tolist() == [64 if is_allowed and device == "cuda" else 64 + 2**-9]
