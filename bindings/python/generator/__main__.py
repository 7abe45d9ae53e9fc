"""usage: python -m generator SOURCE_ROOT PACKAGE_FOLDER HEADER_FOLDER"""

import sys
from pathlib import Path

from generator import blas, descriptions, dnn
from generator.headers import read_library

root, package, header_folder = map(Path, sys.argv[1:])
library = read_library(root)
(package / "dnn.py").write_text(dnn.module(library), encoding="utf-8")
(package / "blas.py").write_text(blas.module(library), encoding="utf-8")
(header_folder / "descriptions.hpp").write_text(descriptions.header(library), encoding="utf-8")
