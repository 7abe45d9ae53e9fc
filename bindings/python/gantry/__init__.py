"""Typed GPU launch attributes, and BLAS and DNN kernels, for the arrays of any framework that has DLPack."""

import atexit

from gantry import _native, blas, dnn
from gantry._config import Config, KernelConfig, Options, Window
from gantry._errors import Error, InvalidArgument, Unsupported
from gantry._frameworks import Bits
from gantry._kernels import Module, Tuned, tune
from gantry._native import Event, Graph, Kernel, Partition, Prepared, Report, capabilities, platform, split_device
from gantry._streams import Stream, capture, l2_reservation, stream_defaults

__all__ = [
    "Bits",
    "Config",
    "Error",
    "Event",
    "Graph",
    "InvalidArgument",
    "Kernel",
    "KernelConfig",
    "Module",
    "Options",
    "Partition",
    "Prepared",
    "Report",
    "Stream",
    "Tuned",
    "Unsupported",
    "Window",
    "blas",
    "capabilities",
    "capture",
    "dnn",
    "l2_reservation",
    "platform",
    "split_device",
    "stream_defaults",
    "tune",
]

atexit.register(_native.release_arrays)
