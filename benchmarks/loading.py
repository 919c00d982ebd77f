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
import webnn_py.formats.onnx.model
from benchmarks.memory import PeakMemory
from webnn_py.backends.llvm import compiling

MODELS = [
    ("float32", 25, 1024, "inline"),
    ("float32", 50, 1024, "inline"),
    ("float32", 1, 8192, "inline"),
    *(
        (kind, 100, width, storage)
        for kind, width in [("float32", 1024), ("float16", 1024), ("int8", 1024), ("uint4", 2048)]
        for storage in ("inline", "external", "saved")
    ),
]


def layer(kind, index, width):
    """The nodes from x{index} to the next x, and their weights by name."""
    node = onnx.helper.make_node
    x, y = f"x{index}", [f"x{index + 1}"]
    w, scale, real = f"w{index}", f"scale{index}", f"real{index}"
    if kind == "uint4":
        sizes = {"K": width, "N": width, "bits": 4, "block_size": 32}
        return [node("MatMulNBits", [x, w, scale], y, domain="com.microsoft", **sizes)], {
            w: np.ones((width, width // 32, 16), np.uint8),
            scale: np.ones(width * width // 32, np.float32),
        }
    weights = {w: np.ones((width, width), kind)}
    if kind == "int8":
        nodes = [node("DequantizeLinear", [w, scale], [real]), node("MatMul", [x, real], y)]
        return nodes, weights | {scale: np.ones(width, np.float32)}
    return [node("MatMul", [x, w], y)], weights


def write_model(folder, kind, layers, width, storage):
    """The model's path, and the bytes of its weights."""
    helper, path, nodes, weights = onnx.helper, Path(folder, "model.onnx"), [], []
    for index in range(layers):
        own, arrays = layer(kind, index, width)
        nodes += own
        weights += [onnx.numpy_helper.from_array(x, name) for name, x in arrays.items()]
    element = onnx.TensorProto.FLOAT16 if kind == "float16" else onnx.TensorProto.FLOAT
    ends = [[helper.make_tensor_value_info(f"x{i}", element, [1, width])] for i in (0, layers)]
    model = helper.make_model(helper.make_graph(nodes, "chain", *ends, weights))
    onnx.save(model, path, save_as_external_data=storage == "external", location="model.data")
    if storage == "saved":
        graph = webnn_py.load(path, webnn_py.ml.create_context())
        graph.save(path := path.with_suffix(".safetensors"))
    return path, sum(len(weight.raw_data) for weight in weights)


def main():
    print("type     layers  weights  storage   seconds  ms/MB  peak/weights")
    for kind, layers, width, storage in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            path, size = write_model(folder, kind, layers, width, storage)
            answer = subprocess.check_output([sys.executable, "-m", __spec__.name, path])
        seconds, peak = map(float, answer.split())
        row = f"{kind:7}  {layers:6}  {size / 1e6:4.0f} MB  {storage:8}  {seconds:7.2f}"
        print(f"{row}  {seconds / size * 1e9:5.1f}  {peak / size:12.2f}")


if __name__ == "__main__" and len(sys.argv) == 1:
    main()
elif __name__ == "__main__":
    # The compiler is among the imports.
    compiling.Function("define void @run() { ret void }", is_kept=False)
    memory, start = PeakMemory(), time.perf_counter()
    webnn_py.load(sys.argv[1], webnn_py.ml.create_context())
    print(time.perf_counter() - start, memory.since_start())
