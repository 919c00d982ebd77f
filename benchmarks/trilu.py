"""Peak memory of `webnn-py test` on a manifest's Trilu case of 67 million float16 elements.

Usage: python benchmarks/trilu.py [DEVICE]
"""

import json
import sys
import tempfile
from pathlib import Path

from memory import PeakMemory

TENSOR = {"dtype": "float16", "shape": [1, 16, 2048, 2048]}
CASE = {
    "name": "causal mask",
    "attrs": {"upper": 0},
    "inputs": {"input": {**TENSOR, "data": {"kind": "cycle", "values": [1, -2, 0.25]}}},
    "outputs": {"output": TENSOR},
}


def main(device="cpu"):
    peak = PeakMemory()  # Before the imports, so that they count.
    from webnn_py import ml
    from webnn_py.conformance.suite import run_file

    context = ml.create_context(device_type=device)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trilu.json")
        path.write_text(json.dumps({"cases": [CASE]}), encoding="utf-8")
        (result,) = run_file(path, {device: context})
    gigabytes = peak.since_start() / 1e9
    print(f"{context.device}: {result.outcome.status}, peak {gigabytes:.2f} GB")
    return result.outcome.status != "pass" or gigabytes >= 1.5


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
