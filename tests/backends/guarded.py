"""The fuzzer's graphs on generated kernels, with guard pages round every buffer.

python -m tests.backends.guarded COUNT [FIRST]
"""

import os
import sys
from collections import Counter
from unittest.mock import patch

import numpy as np

from tests.backends.guards import guarded_memory
from tests.helpers.drawn import assert_same, drawn
from webnn_py.backends.llvm import program
from webnn_py.devices import open_device
from webnn_py.generation.rich.fairness import mismatch

HEAVY = (
    *("conv2d", "conv2d", "matmul", "gemm", "maxPool2d", "averagePool2d", "softmax", "concat"),
    *("layerNormalization", "reduceMean", "reduceMax", "quantizeLinear", "slice", "where"),
)


def computed(device, solution, mode):
    os.environ["WEBNN_GENERATE"] = mode
    return open_device(device).compute(solution.graph, solution.inputs)


def check(seed):
    solution = drawn(
        seed, HEAVY[seed // 2 % len(HEAVY)] if seed % 2 else None, "float32" if seed % 3 else None
    )
    # First, so that the last line names the case that crashed.
    print(seed, [node.op for node in solution.graph.nodes], file=sys.stderr, flush=True)
    with guarded_memory(at_end=seed % 4 < 2):
        assert not (problem := mismatch(solution, computed("cpu", solution, "always"))), problem
    # This run shares one workspace, as real ones do.
    ours, plain = (computed("npu:float16", solution, mode) for mode in ("always", "never"))
    for name, y in plain.items():
        if y.dtype.kind == "f":
            assert_same(ours[name], y, tolerance=2e-3)
            assert np.array_equal(ours[name], ours[name].astype("float16"), True) >= np.array_equal(
                y, y.astype("float16"), True
            )


def main(count, first=0):
    uses, source_of = Counter(), program.source_of

    def counted(kernel, vectors):
        uses[type(kernel).__name__] += 1
        return source_of(kernel, vectors)

    with patch.object(program, "source_of", counted), np.errstate(all="ignore"):
        for seed in range(first, first + count):
            check(seed)
    print(*sorted(uses))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
