"""Converts a file of raw values in place, by ml_dtypes: ml_dtypes_oracle.py FROM TO FILE"""

import sys

import ml_dtypes  # noqa: F401 (it teaches NumPy the names of its types)
import numpy as np

source, target, path = sys.argv[1:]
with np.errstate(all="ignore"):
    np.fromfile(path, source).astype(target).tofile(path)
