"""Holds a function and its gradients to PyTorch's in f64."""

import torch


def expect_alike(ours, theirs, shapes, device):
    """Returns the inputs that it drew."""
    inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    got, wanted = ours(*inputs), theirs(*(each.double() for each in inputs))
    diff = torch.randn_like(got)
    torch.testing.assert_close(
        (got, *torch.autograd.grad(got, inputs, diff)),
        (wanted.float(), *torch.autograd.grad(wanted, inputs, diff.double())),
        rtol=1e-4,
        atol=1e-4,
    )
    return inputs
