"""Small valid files for each reader."""

import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from webnn_py import ml
from webnn_py.conformance.building import build_case
from webnn_py.conformance.tables import parse_table
from webnn_py.devices.npu.profile import SHIPPED

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Seed:
    """`content` is what gets mutated. The files `beside` it stay as they are."""

    name: str
    content: bytes
    beside: dict = field(default_factory=dict)


def json_seed(name, document, **more):
    return Seed(name, json.dumps(document).encode(), **more)


def _written(write):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "file"))
        return Path(folder, "file").read_bytes()


def tables():
    """The shortest of our cases for each choice of operators and options."""
    paths = sorted((ROOT / "wpt_cases").glob("*.json"))
    documents = [json.loads(path.read_bytes()) for path in paths]
    shortest = {}
    for document, case in ((d, case) for d in documents for case in d["tests"]):
        calls = case["graph"]["operators"]
        options = [key for c in calls for a in c["arguments"] for key in a.get("options", ())]
        kind = (*(call["name"] for call in calls), *sorted(options))
        seed = json_seed("table.json", document | {"tests": [case]})
        shortest[kind] = min(shortest.get(kind, seed), seed, key=lambda s: len(s.content))
    return list(shortest.values())


def saved_graphs():
    context = ml.create_context(extended=True)
    cases = [parse_table(json.loads(seed.content), Path()).cases[0] for seed in tables()]
    graphs = [build_case(case, context).graph for case in cases]
    return [Seed("graph.safetensors", _written(graph.save)) for graph in graphs]


def profiles():
    limits = ml.create_context().op_support_limits()
    edges = "preferredInputLayout", "maxTensorByteLength", "input"
    dumps = [{key: limits[key] for key in (*edges, name)} for name in ("add", "relu", "matmul")]
    arithmetic = {"accumulator": "float16", "overflow": "saturate", "flushSubnormals": True}
    documents = [
        *dumps,
        *(json.loads(path.read_bytes()) for path in SHIPPED.values()),
        {"version": 1, "extends": "npu:float16", "arithmetic": arithmetic, "keepFloat32": ["y", 0]},
        {"description": "a", "limits": {"*": {}, "add": limits["add"]}, "unsupported": "refuse"},
        {"limits": {"relu": {"*": {"rankRange": {"max": 4}}}}, "unsupported": "fallback"},
    ]
    return [json_seed("profile.json", document) for document in documents]


def expectations():
    entry = {"file": "a/b.json", "reason": "why", "subtests": ["[required] case", "other"]}
    entries = [entry, entry | {"file": "b.json", "devices": ["cpu"], "asScript": False}]
    return [json_seed("xfail.json", {"version": 1, "description": "", "xfail": entries})]


def manifests():
    from tests.conformance.test_manifests import OPERATORS, tensor
    from tests.fuzzing.onnx_seeds import manifest_seeds

    def manifest(inputs, output, attrs):
        case = {"name": "case", "attrs": attrs, "inputs": inputs, "outputs": {"y": output}}
        return {"fixtureArrays": {"a": [7, 8, 9]}, "cases": [case | {"tolerance": 0.5}]}

    fills = [
        {"kind": "values", "values": {"$ref": "#/fixtureArrays/a"}},
        {"kind": "constant", "value": 1},
        {"kind": "cycle", "values": [4, 5]},
        {"kind": "linspace", "start": -3, "end": 0.5},
        {"kind": "negativeInfinity", "nanStart": 2, "nanCount": 1},
        {"kind": "fillFloat32", "sinStep": 0.5, "cosStep": 1, "scale": 2, "offset": 1},
    ]
    plain = [manifest({"x": tensor([3], data=fill)}, tensor([3]), {}) for fill in fills]
    description = {
        "domain": "ai.onnx",
        "name": "Abs",
        "sinceVersion": 13,
        "inputs": [{"name": "x"}],
    }
    beside = {"test.json": json.dumps(plain[0]).encode()}
    return [
        *[json_seed("manifest.json", description, beside=beside)] * 6,
        *(json_seed("abs.json", document) for document in plain * 3),
        *(json_seed(f"{name}.json", manifest(*parts)) for name, parts in OPERATORS.items()),
        *manifest_seeds(),
    ]


def onnx_models():
    from tests.fuzzing.onnx_seeds import model_seeds

    return model_seeds()


def tflite_models():
    """The models of the operators' tests, one for each operator, type and set of options."""
    from tests.formats import test_tflite_operators as cases
    from tests.helpers.tflite_models import operator, write_model

    def seed(name, inputs, kind, options, out, count, _, fields):
        rng = np.random.default_rng(0)
        reads = [tensor and f"x{index}" for index, tensor in enumerate(inputs)]
        tensors = {n: cases.typed(x, kind, rng) for n, x in zip(reads, inputs, strict=True) if n}
        fed = [n for n, tensor in tensors.items() if tensor.data is None]
        writes = [f"y{index}" for index in range(count)]
        tensors |= dict.fromkeys(writes, cases.typed(out or cases.x(), kind, rng))
        parts = tensors, [operator(name, reads, writes, options, **fields)], fed, writes
        is_appended = name == "FULLY_CONNECTED"
        return Seed("model.tflite", _written(lambda path: write_model(path, *parts, is_appended)))

    chosen = {(*c.values[0:3:2], *c.values[-1]): c.values for c in cases.CASES}
    return [seed(*values) for values in chosen.values()] + _stateful_tflite_models()


def _stateful_tflite_models():
    """Those that the tests of state, sparse weights and custom operators write."""
    from tests.formats import test_tflite_state as cases

    writers = [
        cases.running_total,
        cases.test_svdf,
        cases.test_pooling_with_places_and_back,
        lambda folder: cases.sparse_model(folder, [0, 1, 1]),
        lambda folder: cases.test_quantized_svdf(folder, True),
        lambda folder: cases.test_simple_network(folder, "RNN"),
        lambda folder: cases.test_lstm(folder, "UNIDIRECTIONAL_SEQUENCE_LSTM", "projection"),
        lambda folder: cases.test_transposed_convolution_with_a_bias(folder, 1, 3, (8, 6)),
    ]

    def seed(write):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder))
            return Seed("model.tflite", next(Path(folder).iterdir()).read_bytes())

    return [seed(write) for write in writers] * 3
