"""Time and peak memory of `load` against the size of the weights: `python -m benchmarks.loading`.

Each model loads in a process of its own. Memory is net of imports, and read from Linux's /proc.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

import webnn_py
import webnn_py.importers.onnx.model
from benchmarks.memory import PeakMemory


def write_model(path, layers, width, external):
    helper, weight = onnx.helper, np.ones((width, width), np.float32)
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(layers)]
    ends = [[helper.make_tensor_value_info(f"x{i}", 1, [1, width])] for i in (0, layers)]
    weights = [onnx.numpy_helper.from_array(weight, f"w{i}") for i in range(layers)]
    model = helper.make_model(helper.make_graph(nodes, "chain", *ends, weights))
    onnx.save(model, path, save_as_external_data=external, location=f"{path.name}.data")
    return layers * weight.nbytes


def main():
    print("layers  weights  external  seconds  ms/MB  peak/weights")
    shapes = [(25, 1024, False), (50, 1024, False), (100, 1024, False), (1, 8192, False)]
    for layers, width, external in [*shapes, (100, 1024, True)]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            size = write_model(path, layers, width, external)
            answer = subprocess.check_output([sys.executable, "-m", __spec__.name, path])
        seconds, peak = map(float, answer.split())
        row = f"{layers:6}  {size / 1e6:4.0f} MB  {external!s:8}  {seconds:7.2f}"
        print(f"{row}  {seconds / size * 1e9:5.1f}  {peak / size:12.2f}")


if __name__ == "__main__" and len(sys.argv) == 1:
    main()
elif __name__ == "__main__":
    memory, start = PeakMemory(), time.perf_counter()
    webnn_py.load(sys.argv[1], webnn_py.ml.create_context())
    print(time.perf_counter() - start, memory.since_start())
