"""Small ONNX models, and manifests of the same nodes."""

from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.formats.test_onnx_more import QUANTIZED
from tests.fuzzing.seeds import Seed, json_seed
from tests.helpers.onnx_models import make_model, node_cases
from webnn_py.formats.onnx.handlers import HANDLERS
from webnn_py.graph.data_types import DATA_TYPES

_CASES_AN_OPERATOR = 4
_BY_BODY = ("Celu", "Mish", "MeanVarianceNormalization", "CenterCropPad", "Selu", "Shrink")
_FED = ("float32", "float16", "int8", "uint8", "bool")


def _small_node_cases():
    """For each operator, a few of ONNX's cases that differ in their attributes or inputs."""
    found = defaultdict(dict)
    for case in node_cases():
        nodes, inputs = case.model.graph.node, case.data_sets[0][0]
        if len(nodes) > 1 or nodes[0].op_type not in (*HANDLERS, *_BY_BODY, "Scan"):
            continue
        if all(isinstance(x, np.ndarray | np.generic) for x in inputs):
            arrays = dict(zip((x.name for x in case.model.graph.input), inputs, strict=True))
            if all(x.size <= 600 and x.dtype.name in DATA_TYPES for x in inputs):
                kind = (len(inputs), *(attribute.name for attribute in nodes[0].attribute))
                found[nodes[0].op_type].setdefault(kind, (case, arrays))
    for kinds in found.values():
        richest = sorted(kinds, key=len, reverse=True)[:_CASES_AN_OPERATOR]
        yield from map(kinds.get, richest)


def _one_node(operator, *arrays, outputs=1, **attributes):
    domain, _, op_type = operator.rpartition(".")
    named = {f"x{index}": x for index, x in enumerate(arrays) if x is not None}
    reads = ["" if x is None else f"x{index}" for index, x in enumerate(arrays)]
    writes = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(op_type, reads, writes, domain=domain, **attributes)
    fed = {name: x for name, x in named.items() if x is arrays[0]}
    return make_model([node], fed, writes, {n: x for n, x in named.items() if n not in fed})


def _ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def _runtime_operators():
    """Those of ONNX Runtime's own that the importer takes."""
    x, row, ms = _ones(1, 2, 8), _ones(8), "com.microsoft."
    cache, angles, lengths = _ones(1, 1, 0, 4), _ones(4, 2), [np.int32([1]), np.int32(2)]
    packed = _ones(2, 1, 8, dtype="uint8")
    return [
        *(_one_node(ms + name, *arrays, **options) for name, arrays, options in QUANTIZED),
        _one_node(f"{ms}FusedConv", x[None], _ones(2, 1, 1, 1), activation="Relu"),
        _one_node(f"{ms}QuickGelu", x, alpha=1.5),
        _one_node(f"{ms}SkipSimplifiedLayerNormalization", x, x, row, row, epsilon=1e-5),
        _one_node("SimplifiedLayerNormalization", x, row, axis=-1, epsilon=1e-5),
        _one_node(f"{ms}MultiHeadAttention", x, x, x, num_heads=2, scale=0.5),
        _one_node(f"{ms}RotaryEmbedding", x, np.int64([[0, 1]]), angles, angles, interleaved=1),
        _one_node(
            f"{ms}GroupQueryAttention",
            *(x, x[..., :4], x[..., :4], cache, cache, *lengths),
            outputs=3,
            num_heads=2,
            kv_num_heads=1,
        ),
        _one_node(f"{ms}MatMulNBits", _ones(1, 16), packed, _ones(2), K=16, N=2, block_size=16),
        _one_node(
            f"{ms}GatherBlockQuantized",
            *(_ones(2, 8, dtype="uint8"), np.int64([1]), _ones(2, 1)),
            block_size=16,
            quantize_axis=1,
        ),
    ]


def _structures():
    """A branch, a function, a sparse initializer and a computed shape."""
    x, node = {"x": _ones(2, 3)}, helper.make_node
    branch = helper.make_graph([node("Neg", "x", "z")], "b", [], [onnx.ValueInfoProto(name="z")])
    choice = node("If", "c", "y", then_branch=branch, else_branch=branch)
    called = make_model([node("F", "x", "y", domain="com.microsoft", a=0.5)], x, "y")
    inner = node("Elu", "p", "q")
    inner.attribute.add(name="alpha", ref_attr_name="a", type=onnx.AttributeProto.FLOAT)
    opsets = called.opset_import
    called.functions.append(helper.make_function("com.microsoft", "F", "p", "q", [inner], opsets))
    sparse = make_model([node("Add", "xw", "y")], x, "y")
    parts = numpy_helper.from_array(_ones(2), "w"), numpy_helper.from_array(np.int64([0, 4]))
    sparse.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    steps = [
        node("Shape", "x", "s"),
        node("Mul", "sk", "t"),
        node("ConstantOfShape", "t", "u"),
        node("Tile", "xk", "v"),
        node("Add", "uv", "y"),
    ]
    return [
        make_model([choice], x, "y", {"c": True}),
        called,
        sparse,
        make_model(steps, x, "y", {"k": np.int64([2, 1])}),
    ]


def _with_external_data():
    model = _one_node("Add", _ones(2, 3), _ones(3))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights", 4, 12)
    model.graph.initializer[0].ClearField("raw_data")
    return Seed("model.onnx", model.SerializeToString(), {"weights": bytes(16)})


def model_seeds():
    """A node case's data is all constant, or partly fed, or all fed."""
    models = (_runtime_operators() + _structures()) * 6
    for case, arrays in _small_node_cases():
        graph = case.model.graph
        outputs, opset = [y.name for y in graph.output], case.model.opset_import[0].version
        data = [name for name, x in arrays.items() if x.dtype.name in _FED and x.ndim > 1]
        for names in ([], data[:1], data):
            fed = {name: arrays[name] for name in names}
            constants = {name: x for name, x in arrays.items() if name not in fed}
            models.append(make_model(graph.node, fed, outputs, constants, opset))
    seeds = [Seed("model.onnx", model.SerializeToString()) for model in models]
    return seeds + [_with_external_data()] * 12


def _plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value).tolist()
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.decode() if isinstance(value, bytes) else value


def _entry(array, is_listed):
    data = {"data": {"kind": "values", "values": array.ravel().tolist()}} if is_listed else {}
    return {"dtype": array.dtype.name, "shape": array.shape, **data}


def manifest_seeds():
    for case, arrays in _small_node_cases():
        node, results = case.model.graph.node[0], case.data_sets[0][1]
        if any(attribute.HasField("g") for attribute in node.attribute):
            continue  # A manifest has no way to write a graph.
        if all(isinstance(y, np.ndarray) and y.dtype.name in DATA_TYPES for y in results):
            outputs = zip(case.model.graph.output, results, strict=True)
            entry = {
                "name": "case",
                "attrs": {a.name: _plain(helper.get_attribute_value(a)) for a in node.attribute},
                "inputs": {name: _entry(x, x.size <= 8) for name, x in arrays.items()},
                "outputs": {info.name: _entry(y, False) for info, y in outputs},
            }
            yield json_seed(f"{node.op_type}.json", {"cases": [entry]})
