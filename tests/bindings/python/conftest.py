import importlib.util
import sys
import types
import unittest

import pytest
import torch

import gantry

# PyTorch's test helpers import this package only for the base of their own TestCase, which is not used here.
if importlib.util.find_spec("expecttest") is None:
    sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase, ACCEPT=False)

torch.set_num_threads(1)
torch.backends.cudnn.allow_tf32 = False  # The tests hold f32 convolutions to f32's accuracy.


@pytest.fixture
def device():
    torch.manual_seed(0)
    return "cpu" if gantry.platform == "host" else "cuda"
