"""For each reader: its seeds, how to change their structure, and how to use what it reads."""

import json
import pickle
import re
import struct
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from tests.fuzzing import mutations, seeds
from webnn_py import MLGraphBuilder, WebNNError, load, ml
from webnn_py.api.graph import source_of
from webnn_py.conformance.cases import Outcome, Result
from webnn_py.conformance.expectations import Expectations
from webnn_py.conformance.running import run_case
from webnn_py.conformance.suite import read_table

_MAX_COMPUTED = 2**16


class Reader(NamedTuple):
    """`use` takes a path and a random generator. It returns, or raises a WebNNError."""

    seeds: Callable
    mutate: Callable
    use: Callable


@cache
def _context(extended):
    return ml.create_context(extended=extended)


def _compute_if_small(context, graph):
    values = [value for node in source_of(graph).nodes for value in (*node.inputs, *node.outputs)]
    if all(value.descriptor.size <= _MAX_COMPUTED for value in values if value):
        inputs = {name: np.ones(d.shape, d.data_type) for name, d in graph.inputs.items()}
        context.compute(graph, inputs)


def _run_cases(path, rng):
    for case in read_table(path.with_name("test.json") if path.stem == "manifest" else path).cases:
        outcome = run_case(case, _context(False))
        if outcome.status == "error":
            raise WebNNError(outcome.message)


def _run_model(path, rng):
    context = _context(rng.random() < 0.5)
    _compute_if_small(context, load(path, context))


def _run_on_profile(path, rng):
    context = ml.create_context(device_type=f"npu:{path}")
    if rng.random() < 0.2:
        json.dumps(context.op_support_limits())
    builder = MLGraphBuilder(context)
    x = builder.input("x", [2, 2], rng.choice(["float32", "float16"]))
    y = rng.choice([builder.add, builder.matmul, lambda a, _: builder.relu(a)])(x, x)
    _compute_if_small(context, builder.build({"y": y}))


def _apply_expectations(path, rng):
    Expectations(path).apply(Result("a/b.json", "case", "cpu", Outcome("fail")))


def _split_safetensors(content):
    end = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:end])
    return header, header["__metadata__"]["webnn_graph"], content[end:]


def _mutate_saved(rng, content, donor):
    header, graph, weights = _split_safetensors(content)
    if rng.random() < 0.9:
        if rng.random() < 0.9:  # Version 1 has no checksum, so that a mutant gets further.
            graph = re.sub(r',"checksum":"\w+"', "", graph.replace('"version":2', '"version":1'))
        graph = mutations.mutate_json(rng, graph, _split_safetensors(donor)[1])
        text = json.dumps(header | {"__metadata__": {"webnn_graph": graph.decode()}}).encode()
    else:
        text = mutations.mutate_json(rng, json.dumps(header), json.dumps(header))
    return struct.pack("<Q", len(text)) + text + weights


def _mutate_onnx(rng, content, donor):
    from onnx import ModelProto

    model = ModelProto.FromString(content)
    mutations.mutate_proto(rng, model, ModelProto.FromString(donor))
    return model.SerializeToString()


@cache
def _pickled_tflite(content):
    from ai_edge_litert.schema_py_generated import ModelT

    model = ModelT.InitFromPackedBuf(content)
    for tensor in model.subgraphs[0].tensors:
        tensor.shape = tensor.shape.tolist()
    return pickle.dumps(model)


def _mutate_tflite(rng, content, donor):
    from tests.helpers.tflite_models import _pack

    while True:
        model, lender = (pickle.loads(_pickled_tflite(seed)) for seed in (content, donor))
        mutations.mutate_objects(rng, model, lender)
        try:
            return _pack(model).ljust(4096 * (len(content) > 4096), b"\0") + content[4096:]
        except (TypeError, OverflowError):  # The value does not fit its field.
            continue


READERS = {
    "tables": Reader(seeds.tables, mutations.mutate_json, _run_cases),
    "manifests": Reader(seeds.manifests, mutations.mutate_json, _run_cases),
    "profiles": Reader(seeds.profiles, mutations.mutate_json, _run_on_profile),
    "expectations": Reader(seeds.expectations, mutations.mutate_json, _apply_expectations),
    "saved": Reader(seeds.saved_graphs, _mutate_saved, _run_model),
    "onnx": Reader(seeds.onnx_models, _mutate_onnx, _run_model),
    "tflite": Reader(seeds.tflite_models, _mutate_tflite, _run_model),
}
