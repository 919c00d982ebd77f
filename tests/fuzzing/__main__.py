"""Exits with 1 if a mutant shows a fault. After a crash, its file is in the folder `current`."""

import argparse
import faulthandler
import os
import shutil
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np

from tests.fuzzing.campaign import run
from tests.fuzzing.readers import READERS

parser = argparse.ArgumentParser("python -m tests.fuzzing", description=__doc__)
parser.add_argument("reader", choices=[*READERS, "all"])
parser.add_argument("count", type=int)
parser.add_argument("seed", type=int, nargs="?", default=0)
arguments = parser.parse_args()

faulthandler.enable()
warnings.simplefilter("ignore")
# Neither the compiler, scipy nor the first buffers of BLAS fit in what one mutant is allowed.
os.environ["WEBNN_GENERATE"] = "never"
import_module("scipy.special")
np.ones((256, 256)) @ np.ones((256, 256))

faults = 0
for name in READERS if arguments.reader == "all" else [arguments.reader]:
    folder = Path(tempfile.mkdtemp(prefix=f"fuzzing-{name}-"))
    counts = run(READERS[name], arguments.count, arguments.seed, folder)
    print(f"{name}: {', '.join(f'{n} {kind}' for kind, n in sorted(counts.items()))}", flush=True)
    faults += counts["fault"]
    if not counts["fault"]:
        shutil.rmtree(folder)
sys.exit(bool(faults))
