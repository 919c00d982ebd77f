"""How the command `adapt` grows with the number of nodes, from ONNX to ONNX.

python -m benchmarks.adapting npu:float16|npu [--free]

For `npu` it is given --float16. With --free, the model's length is a free dimension.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTH, BLOCK_NODES = 16, 16
TARGETS = {"npu:float16": [], "npu": ["--float16"]}


def write_model(folder, count, length):
    """Each block has a mask, squares that overflow float16, and an erf, which the targets lack."""
    random, nodes, weights = np.random.default_rng(0), [], []

    def node(operator, *inputs, **options):
        name = f"{operator}_{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], name, **options))
        return name

    def constant(x):
        weights.append(numpy_helper.from_array(np.float32(x), f"constant_{len(weights)}"))
        return weights[-1].name

    def projected(x, gain):
        return node("MatMul", x, constant(random.normal(0, gain / WIDTH**0.5, (WIDTH, WIDTH))))

    y, mask = "x", node("Mul", node("Sub", constant(1), "mask"), constant(-3e38))
    for _ in range(count // BLOCK_NODES):
        x = node("Add", y, "x")
        scores = node("MatMul", projected(x, 0.1), node("Transpose", x))
        mixed = node("MatMul", node("Softmax", node("Add", scores, mask)), x)
        large = projected(node("Add", mixed, x), 1000)
        mean = node("ReduceMean", node("Mul", large, large), axes=[1])
        normal = node("Div", large, node("Sqrt", node("Add", mean, constant(1e-6))))
        y = node("Mul", node("Erf", normal), constant(0.25))
    shapes = {"x": [length, WIDTH], "mask": [length], y: [length, WIDTH]}
    *inputs, output = (helper.make_tensor_value_info(k, 1, shape) for k, shape in shapes.items())
    graph = helper.make_graph(nodes, "blocks", inputs, [output], weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), folder / "model.onnx")
    x = random.standard_normal((8, WIDTH), np.float32)
    np.savez(folder / "inputs.npz", x=x, mask=np.float32(np.arange(8) < 6))


def measure(folder, target):
    """The processor's seconds and the MiB of the whole command."""
    limits = {"erf": {"*": {"dataTypes": []}}}
    profile = folder / "profile.json"
    profile.write_text(json.dumps({"extends": target, "limits": limits, "unsupported": "refuse"}))
    command = [sys.executable, "-m", "webnn_py", "adapt", folder / "model.onnx", *TARGETS[target]]
    command += ["--limits", profile, "--input", folder / "inputs.npz"]
    child = subprocess.Popen([*command, "-o", folder / "adapted.onnx"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("the model was not adapted")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    (target, *flags), found = sys.argv[1:], []
    for count in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as name:
            write_model(Path(name), count, "length" if "--free" in flags else 8)
            found.append(measure(Path(name), target))
        print("{:,} nodes: {:.1f} s, {:.0f} MiB".format(count, *found[-1]), flush=True)
    print("time grows {:.1f} times, and memory {:.1f}".format(*np.divide(found[1], found[0])))
