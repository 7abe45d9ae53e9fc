"""Gantry under PyTorch: `enable()` runs an unchanged model on it, and `ops` has its operations with autograd."""

import torch

from gantry.torch import _activations, _composites, _gradients, _images, _norms, _products, _reductions  # noqa: F401
from gantry.torch._enable import enable
from gantry.torch._mode import Report

ops = torch.ops.gantry

__all__ = ["Report", "enable", "ops"]
