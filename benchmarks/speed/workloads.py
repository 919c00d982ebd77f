"""The workloads, each an ONNX file with inputs. Exports are kept in a folder between runs."""

from dataclasses import dataclass, field, replace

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
    # The contenders besides ONNX Runtime.
    only: tuple = ("cpu, fast", "cpu, numpy", "gpu:cpu", "pywebnn")


def minilm(file="model.onnx", tolerance=1e-4):
    tokens = np.random.default_rng(0).integers(1000, 30_000, (1, 128))
    inputs = {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": np.zeros_like(tokens),
    }
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}")
    return Workload(path, inputs, {"batch_size": 1, "sequence_length": 128}, tolerance)


def minilm_for_npu(folder):
    """With its mask mended, since the original gives NaN in float16."""
    workload, path = minilm(tolerance=1e-2), folder / "minilm-for-npu.onnx"
    model = onnx.load(workload.path)
    for tensor in [*model.graph.initializer, *(a.t for n in model.graph.node for a in n.attribute)]:
        if tensor.data_type == onnx.TensorProto.FLOAT and not tensor.dims:
            value = np.maximum(onnx.numpy_helper.to_array(tensor), np.float32(-1e4))
            tensor.CopyFrom(onnx.numpy_helper.from_array(value, tensor.name))
    onnx.save(model, path)
    return replace(workload, path=str(path), only=("npu:float16",))


def smollm(folder, in_four_bits=False):
    """One step of decoding, with 63 tokens cached."""
    path, small = folder / "smollm2.onnx", folder / "smollm2-4bit.onnx"
    if not path.exists():
        from examples.export_smollm import export

        export(path)
    if in_four_bits and not small.exists():
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=32, is_symmetric=True)
        quantizer.process()
        onnx.save(quantizer.model.model, small)
    random = np.random.default_rng(0)
    inputs = {
        f"past.{layer}.{kind}": random.standard_normal((1, 3, 63, 64), np.float32)
        for layer in range(30)
        for kind in ("key", "value")
    }
    inputs |= {"input_ids": np.int64([[504]]), "position_ids": np.int64([[63]])}
    inputs["attention_mask"] = np.ones((1, 64), np.int64)
    sizes = {"seq": 1, "past": 63, "total": 64}
    return Workload(str(small if in_four_bits else path), inputs, sizes)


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
    "smollm2": smollm,
    "smollm2-4bit": lambda folder: smollm(folder, in_four_bits=True),
    # A tie that goes the other way in one quantization moves the result by this much.
    "minilm-quantized": lambda folder: minilm("model_quantized.onnx", 0.1),
    "minilm-npu": minilm_for_npu,
    "resnet50-float16": lambda f: in_float16(exported("resnet50", f), f / "resnet50-float16.onnx"),
    "minilm-float16": lambda folder: in_float16(minilm(), folder / "minilm-float16.onnx"),
    "matmul-4bit": lambda folder: four_bit_matmul(folder / "matmul-4bit.onnx"),
    "two-nodes": lambda folder: two_nodes(folder / "two-nodes.onnx"),
}
