"""How build and dispatch grow with the number of nodes, and the time of `import webnn_py` beside
numpy's: `python -m benchmarks.scaling`."""

import compileall
import statistics
import subprocess
import sys
import time

import numpy as np

import webnn_py
from webnn_py import MLGraphBuilder, ml


def microseconds_a_node(count):
    context, start = ml.create_context(), time.perf_counter()
    builder = MLGraphBuilder(context)
    y = x = builder.input("x", [4, 4], "float32")
    for _ in range(count // 5):
        weights = builder.constant(np.eye(4, dtype=np.float32))
        y = builder.transpose(
            builder.tanh(builder.relu(builder.add(builder.matmul(y, weights), x)))
        )
    graph = builder.build({"y": y})
    built = time.perf_counter()
    for _ in range(5):
        context.compute(graph, {"x": np.ones((4, 4), np.float32)})
    return (built - start) / count * 1e6, (time.perf_counter() - built) / 5 / count * 1e6


def import_seconds(module):
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


if __name__ == "__main__":
    for count in (10_000, 30_000, 100_000):
        build, dispatch = microseconds_a_node(count)
        print(f"{count:7} nodes: build {build:.0f} us, dispatch {dispatch:.2f} us a node")
    compileall.compile_dir(webnn_py.__path__[0], quiet=1)  # As an installation does.
    ratios = [import_seconds("webnn_py") / import_seconds("numpy") for _ in range(21)]
    low, middle, high = statistics.quantiles(ratios)
    print(f"import webnn_py: {middle:.2f} ({low:.2f}-{high:.2f}) times numpy's")
