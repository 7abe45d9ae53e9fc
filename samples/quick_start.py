"""Gantry's operations on PyTorch's tensors, and then a whole model on Gantry."""

import torch

import gantry
import gantry.torch

device = "cpu" if gantry.platform == "host" else "cuda"
x = torch.randn(8, 64, device=device)

chances = gantry.dnn.softmax(x, axis=-1)  # A PyTorch tensor, on PyTorch's current stream.
assert torch.allclose(chances, x.softmax(-1))

model = torch.nn.Sequential(torch.nn.Linear(64, 32), torch.nn.LayerNorm(32), torch.nn.GELU()).to(device)
with gantry.stream_defaults(priority="highest"), gantry.torch.enable() as report:
    model(x).square().mean().backward()
print(report)  # Which operators ran on Gantry, and why the others did not.
