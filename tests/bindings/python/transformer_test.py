"""The operations for training and serving a transformer, beside PyTorch's in f64."""

import os
import re
import subprocess

import pytest
import torch
from gradients import expect_alike
from torch import nn
from torch.nn import functional as f

import gantry.torch
from gantry import dnn
from gantry.torch import ops


def s32(values, device):
    return torch.tensor(values, dtype=torch.int32, device=device)


def test_packed_attention_with_a_window_a_cap_and_sinks(device):
    offsets = s32([0, 7, 7, 12], device)

    def ours(query, key, value, sinks):
        settings = {"causal": "bottom_right", "window_left": 3, "soft_cap": 2.0}
        return ops.attention(query, key, value, query_offsets=offsets, key_offsets=offsets, sinks=sinks, **settings)

    def theirs(query, key, value, sinks):
        at = torch.arange(12, device=device)
        is_seen = ((at[:, None] < 7) == (at < 7)) & (at <= at[:, None]) & (at >= at[:, None] - 3)
        scores = (2 * (torch.einsum("qhd,khd->hqk", query, key) / 4 / 2).tanh()).masked_fill(~is_seen, -torch.inf)
        weights = torch.cat([scores, sinks[:, None, None].expand(2, 12, 1)], -1).softmax(-1)[..., :-1]
        return torch.einsum("hqk,khd->qhd", weights, value)

    expect_alike(ours, theirs, [(12, 2, 16)] * 3 + [(2,)], device)


def test_dropout_follows_pytorchs_seed_and_its_gradient_drops_the_same(device):
    def dropped(query, key, value):
        torch.manual_seed(1)
        with gantry.torch.enable() as report:
            result = f.scaled_dot_product_attention(query, key, value, dropout_p=0.5)
        assert report.on_gantry
        return result

    identity = torch.eye(16, device=device).expand(1, 2, 16, 16)
    factors = 16 * dropped(0 * identity, identity, identity)
    assert factors.unique().tolist() == [0, 2]
    expect_alike(dropped, lambda q, k, v: (q @ k.mT / 4).softmax(-1) * factors @ v, [identity.shape] * 3, device)


def test_a_paged_cache_and_a_merge(device):
    query, key, value = torch.randn(3, 7, 2, 8, device=device)
    cache = torch.full((2, 4, 2, 2, 8), torch.nan, device=device)
    table, lengths = s32([[3, 0, 2], [1, -1, -1]], device), s32([5, 2], device)
    offsets = s32([0, 5, 7], device)
    assert (
        dnn.paged_append(key, table, lengths, cache[0], value=value, value_cache=cache[1], query_offsets=offsets)
        is None
    )
    heads = [each.double().transpose(0, 1) for each in (query, key, value)]
    parts = zip(*(each.split([5, 2], 1) for each in heads), strict=True)
    wanted = torch.cat([f.scaled_dot_product_attention(*each, is_causal=True) for each in parts], 1)
    got = dnn.paged_attention(query, *cache, table, lengths, query_offsets=offsets)
    torch.testing.assert_close(got, wanted.transpose(0, 1).float())

    query, key, value = (each.float()[None] for each in heads)
    halves = [ops.attention_with_statistics(query, key[:, :, at], value[:, :, at]) for at in (slice(3), slice(3, 7))]
    torch.testing.assert_close(
        dnn.merge_attention(*halves[0], *halves[1])[0], f.scaled_dot_product_attention(*heads).float()
    )


@pytest.mark.parametrize("uses_sigmoid", [False, True])
def test_a_mixture_of_experts(uses_sigmoid, device):
    def ours(x, logits, experts):
        weights, chosen = ops.route_tokens(logits, 2, uses_sigmoid)
        rows, offsets, places = ops.permute_tokens(x, chosen, groups=5)
        return ops.unpermute_tokens(ops.grouped_matmul(rows, experts, offsets, transpose_b=True), places, weights)

    def theirs(x, logits, experts):
        weights, chosen = (logits.sigmoid() if uses_sigmoid else logits.softmax(1)).topk(2)
        return torch.einsum("te,tenk,tk->tn", weights / weights.sum(1, keepdim=True), experts[chosen], x)

    expect_alike(ours, theirs, [(9, 8), (9, 5), (5, 6, 8)], device)


def test_pytorchs_grouped_matmul(device):
    inputs = [
        torch.randint(-2, 3, shape, device=device).bfloat16().requires_grad_() for shape in ((24, 16), (3, 16, 8))
    ]
    x, experts = (each.double() for each in inputs)
    wanted = torch.cat([x[:8] @ experts[0], x[8:] @ experts[2]]).bfloat16()
    diff = torch.randint_like(wanted, 3)
    with gantry.torch.enable() as report:
        got = torch._grouped_mm(*inputs, s32([8, 8, 24], device))
        found = torch.autograd.grad(got, inputs, diff)
    torch.testing.assert_close((got, *found), (wanted, *torch.autograd.grad(wanted, inputs, diff)), rtol=0, atol=0)
    assert report.on_gantry["_grouped_mm"] == 3


def test_operators_with_indices_pass_opcheck(device):
    x, labels = torch.randn(4, 6, device=device, requires_grad=True), torch.tensor([1, 3, 0, 3], device=device)
    expect_alike(lambda table: ops.embedding(table, labels), lambda table: table[labels], [(4, 6)], device)
    torch.library.opcheck(ops.embedding.default, (x, labels))
    torch.library.opcheck(ops.cross_entropy.default, (x, labels))
    torch.library.opcheck(ops.route_tokens.default, (x,))
    state = [[torch.zeros(3, device=device)] for _ in range(4)]
    torch.library.opcheck(ops.adamw.default, (*state, s32([0], device)), test_utils=["test_schema", "test_faketensor"])


def test_sampling(device):
    logits = torch.randn(50, 20, device=device)
    assert torch.equal(dnn.argmax(logits), logits.argmax(1).int())
    ranks = logits.argsort(1, descending=True).argsort(1).gather(1, dnn.sample(logits, top_k=3, seed=1).long()[:, None])
    assert ranks.unique().tolist() == [0, 1, 2]


def test_adamw_with_clipping(device):
    ours = [torch.randn(shape, device=device) for shape in ((5, 3), (7,))]
    theirs = [each.double() for each in ours]
    first, second = ([torch.zeros_like(each) for each in ours] for _ in range(2))
    step = s32([0], device)
    optimizer = torch.optim.AdamW([{"params": theirs[:1]}, {"params": theirs[1:], "weight_decay": 0}], 0.1)
    for _ in range(5):
        gradients = [torch.randn_like(each) for each in ours]
        dnn.adamw(ours, gradients, first, second, step, learning_rate=0.1, undecayed=[1], max_gradient_norm=4.5)
        for parameter, gradient in zip(theirs, gradients, strict=True):
            parameter.grad = gradient.double()
        nn.utils.clip_grad_norm_(theirs, 4.5)
        optimizer.step()
    torch.testing.assert_close(ours, theirs, check_dtype=False, rtol=1e-5, atol=1e-6)


@pytest.mark.skipif("GANTRY_SAMPLE_TRAIN" not in os.environ, reason="GANTRY_SAMPLE_TRAIN must name the built sample")
def test_the_training_samples_first_steps_match_pytorchs(tmp_path):
    text = torch.randint(97, 110, (500,), generator=torch.Generator().manual_seed(0))
    (tmp_path / "text").write_bytes(bytes(text.tolist()))
    printed = subprocess.check_output(
        [os.environ["GANTRY_SAMPLE_TRAIN"], tmp_path / "text", "6", "tiny"], errors="replace", text=True
    )
    layers, width, heads, context, batch = 2, 32, 2, 16, 4
    parameters, state = [], 1

    def parameter(*shape):
        """The sample draws from std::minstd_rand."""
        nonlocal state
        drawn = (
            [(state := state * 48271 % (2**31 - 1)) / 2**30 - 1 for _ in range(shape[0] * shape[1])]
            if shape[1:]
            else []
        )
        values = torch.tensor(drawn).view(shape) / shape[1] ** 0.5 if drawn else torch.ones(shape)
        parameters.append(values.double().requires_grad_())
        return parameters[-1]

    table = parameter(256, width)
    shapes = [(width,), (3 * width, width), (width, width), (width,), (6 * width, width), (width, 3 * width)]
    blocks = [[parameter(*shape) for shape in shapes] for _ in range(layers)]
    last_gamma, to_logits = parameter(width), parameter(256, width)
    angles = torch.arange(context)[:, None] * 1e4 ** (-torch.arange(8, dtype=torch.float64) / 8)

    def rotated(x):
        turned = torch.complex(*x.chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
        return torch.cat([turned.real, turned.imag], -1)

    groups = [
        {"params": [each for each in parameters if each.dim() == rank], "weight_decay": 0.01 * (rank - 1)}
        for rank in (1, 2)
    ]
    optimizer, losses = torch.optim.AdamW(groups, 3e-3), []
    for step in range(6):
        starts = [(step * batch + row) * 2_654_435_761 % (len(text) - context) for row in range(batch)]
        tokens = torch.stack([text[start : start + context + 1] for start in starts])
        x = table[tokens[:, :-1]]
        for gamma, to_heads, from_heads, mlp_gamma, gate_and_up, down in blocks:
            query, key, value = (
                f.linear(f.rms_norm(x, [width], gamma, 1e-5), to_heads)
                .view(batch, context, 3, heads, -1)
                .permute(2, 0, 3, 1, 4)
            )
            attended = f.scaled_dot_product_attention(rotated(query), rotated(key), value, is_causal=True)
            x = x + f.linear(attended.transpose(1, 2).flatten(2), from_heads)
            gate, up = f.linear(f.rms_norm(x, [width], mlp_gamma, 1e-5), gate_and_up).chunk(2, -1)
            x = x + f.linear(f.silu(gate) * up, down)
        loss = f.cross_entropy(
            f.linear(f.rms_norm(x, [width], last_gamma, 1e-5), to_logits).flatten(0, 1), tokens[:, 1:].flatten()
        )
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step(), optimizer.zero_grad()
        losses.append(loss.item())
    assert [float(each) for each in re.findall(r"loss ([\d.]+)", printed)] == pytest.approx(losses, abs=2e-4)
