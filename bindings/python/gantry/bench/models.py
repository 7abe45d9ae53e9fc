"""The rows for training and serving a transformer."""

import copy
import functools
import itertools
import re
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from gantry import dnn
from gantry.bench.cases import Case, SkippedError, WrongResultError, checked, needed
from gantry.bench.names import NUMBER, TYPES
from gantry.bench.timing import DEVICE, Timer, Work, device_timer, drain, host_timer

HEADLINE = [
    "torch/attention_packed/bf16",
    "torch/grouped_matmul/bf16/8x8192x14336x4096",
    "torch/grouped_matmul/bf16/128x32768x1536x2048",
    "torch/top_p/bf16/64x128256",
    "torch/llama_train/bf16/1b",
]


def attention_packed(dtype: torch.dtype) -> Case:
    if DEVICE == "cpu":
        raise SkippedError("its peer needs a GPU")
    lengths = [5000, 700, 2300, 130, 4096, 4158]
    offsets = torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device=DEVICE)
    inputs = torch.randn(3, sum(lengths), 32, 128, dtype=dtype, device=DEVICE).unbind()
    query, key, value = (each[: lengths[0]].double().transpose(0, 1) for each in inputs)
    exact = functional.scaled_dot_product_attention(query, key, value).transpose(0, 1)
    varlen_attn = needed("torch.nn.attention.varlen").varlen_attn
    return checked(
        lambda: [dnn.attention(*inputs, query_offsets=offsets, key_offsets=offsets)],
        lambda: [varlen_attn(*inputs, offsets, offsets, max(lengths), max(lengths))],
        [exact],
        "cold L2; six sequences, 32 heads of 128; peer: PyTorch's varlen_attn",
    )


def grouped_matmul(dtype: torch.dtype, groups: int, rows: int, n: int, k: int) -> Case:
    """The largest group is up to four times the smallest."""
    shares = (1 + 3 * torch.rand(groups, dtype=torch.float64)).cumsum(0)
    ends = (rows * shares / shares[-1]).round().int()
    src, weights = (torch.randn(shape, dtype=dtype, device=DEVICE) for shape in ((rows, k), (groups, n, k)))
    parts = zip(src.tensor_split(ends[:-1].tolist()), weights, strict=True)
    exact, offsets = torch.cat([part.double() @ own.double().T for part, own in parts]), ends.to(DEVICE)

    def multiply() -> Sequence[Tensor]:
        return [torch._grouped_mm(src, weights.mT, offsets)]

    return checked(multiply, multiply, [exact], "cold L2; uneven groups; peer: PyTorch's _grouped_mm")


def top_p(dtype: torch.dtype, rows: int, classes: int) -> Case:
    share, logits = 0.9, 3 * torch.randn(rows, classes, dtype=dtype, device=DEVICE)

    def by_sorting() -> Tensor:
        weights, order = logits.float().softmax(1).sort(descending=True)
        weights = weights.masked_fill(weights.cumsum(1) - weights > share, 0)
        return order.gather(1, weights.multinomial(1))

    exact, drawn = logits.double().softmax(1), dnn.sample(logits, top_p=share)
    if (exact * (exact > exact.gather(1, drawn.long()[:, None]))).sum(1).max() > share + 1e-5:
        raise WrongResultError("wrong result: a class that should be cut off was drawn")
    label = f"cold L2; top_p = {share}; peer: PyTorch's softmax, sort and multinomial"
    return Case(device_timer(lambda: dnn.sample(logits, top_p=share)), device_timer(by_sorting), label)


def eager_timer(work: Work) -> Timer:
    """While a graph is captured, transformers takes a slower path, with a dense mask."""
    return host_timer(lambda: (work(), drain()), 1)  # type: ignore[func-returns-value]


def llama_training(dtype: torch.dtype, is_compiled: bool) -> Case:
    """A forward and a backward pass of Llama 3.2 1B's sizes, on 4 by 2048 tokens."""
    if DEVICE == "cpu":
        raise SkippedError("it is too large for a CPU")
    transformers = needed("transformers")
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, "vocab_size": 128_256}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=32, num_key_value_heads=8, tie_word_embeddings=True)
    with torch.device(DEVICE):
        model, tokens = transformers.LlamaForCausalLM(config).to(dtype), torch.randint(config.vocab_size, (4, 2048))

    def step(forward: torch.nn.Module) -> Sequence[Tensor]:
        result = forward(tokens, labels=tokens, use_cache=False)
        torch.autograd.grad(result.loss, [*model.parameters()])
        return [result.logits.detach()]

    with torch.no_grad():
        exact = copy.deepcopy(model).double()(tokens[:1]).logits
    peer = functools.partial(step, torch.compile(model) if is_compiled else model)  # type: ignore[arg-type]
    label = f"a step, with Python's time; peer: {'torch.compile' if is_compiled else 'eager PyTorch'}"
    return checked(lambda: step(model), peer, [exact], label, timer=eager_timer)


def case_named(text: str) -> Callable[[], Case] | None:
    if parts := re.fullmatch(rf"torch/(\w+)/({'|'.join(TYPES)})(?:/(1b|1b/compiled)|/({NUMBER}(?:x{NUMBER})*))?", text):
        dtype, extents = TYPES[parts[2]], [int(each) for each in re.findall(NUMBER, parts[4] or "")]
        match parts[1], parts[3], extents:
            case "attention_packed", None, []:
                return lambda: attention_packed(dtype)
            case "grouped_matmul", None, [_, _, _, _]:
                return lambda: grouped_matmul(dtype, *extents)
            case "top_p", None, [_, _]:
                return lambda: top_p(dtype, *extents)
            case "llama_train", str(variant), []:
                return lambda: llama_training(dtype, variant != "1b")
    return None
