"""The workloads, each an ONNX file with inputs. Exports are kept in a folder between runs."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper


@dataclass(frozen=True)
class Workload:
    path: str
    inputs: dict
    dimensions: dict = field(default_factory=dict)
    # The largest difference from ONNX Runtime's first output, over its largest magnitude.
    tolerance: float = 1e-4


def minilm():
    tokens = np.random.default_rng(0).integers(1000, 30_000, (1, 128))
    inputs = {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": np.zeros_like(tokens),
    }
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return Workload(path, inputs, {"batch_size": 1, "sequence_length": 128})


def exported(name, folder):
    path = folder / f"{name}.onnx"
    if not path.exists():
        from benchmarks.exports import export

        export(name, folder)
    x = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    return Workload(str(path), {"x": x})


def in_float16(workload, path):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.save(convert_float_to_float16(onnx.load(workload.path), keep_io_types=True), path)
    return Workload(str(path), workload.inputs, workload.dimensions, tolerance=1e-2)


def _written(path, nodes, shape, constants):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)] for name in "xy"]
    weights = [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, path.stem, *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return Workload(str(path), {"x": x})


def four_bit_matmul(path, size=4096, block=32):
    random, blocks = np.random.default_rng(1), size // block
    constants = {
        "steps": random.integers(0, 256, (size, blocks, block // 2), np.uint8),
        "scales": random.uniform(0.001, 0.01, size * blocks).astype(np.float32),
    }
    options = {"K": size, "N": size, "bits": 4, "block_size": block, "domain": "com.microsoft"}
    node = helper.make_node("MatMulNBits", ["x", *constants], ["y"], **options)
    return _written(path, [node], (1, size), constants)


def two_nodes(path):
    nodes = [helper.make_node("Add", ["x", "b"], ["s"]), helper.make_node("Relu", ["s"], ["y"])]
    return _written(path, nodes, (4, 4), {"b": np.full((4, 4), 0.5, np.float32)})


WORKLOADS = {
    "minilm": lambda folder: minilm(),
    "resnet50": lambda folder: exported("resnet50", folder),
    "mobilenetv2": lambda folder: exported("mobilenetv2", folder),
    "resnet50-float16": lambda f: in_float16(exported("resnet50", f), f / "resnet50-float16.onnx"),
    "minilm-float16": lambda folder: in_float16(minilm(), folder / "minilm-float16.onnx"),
    "matmul-4bit": lambda folder: four_bit_matmul(folder / "matmul-4bit.onnx"),
    "two-nodes": lambda folder: two_nodes(folder / "two-nodes.onnx"),
}
