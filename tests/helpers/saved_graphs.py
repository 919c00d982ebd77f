"""Graphs that the tests of saving and of export share."""

import struct
from dataclasses import astuple
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from tests.records import RECORDS
from tests.records.record import Operand
from webnn_py import MLGraphBuilder
from webnn_py.api.graph import source_of
from webnn_py.conformance.suite import read_table
from webnn_py.graph.data_types import DATA_TYPES, WEBNN_TYPES

# Written once by the first release, from cases of wpt_cases/; never write it again.
# Its inputs and outputs are named "case/operand".
VERSION_1 = Path(__file__).parents[1] / "fixtures/version1.safetensors"
TEXTS = ["__proto__", "class", "a\"b'`${c}`\\", "a\r\nb\u2028", "*/ </script>", "é😀", "0", "NaN"]


@cache
def own_cases():
    paths = sorted((Path(__file__).parents[2] / "wpt_cases").glob("*.json"))
    return {case.name: case for path in paths for case in read_table(path).cases}


def named_graph(context, texts=TEXTS):
    """Output `text` is input `text` plus its place in `texts`."""
    builder = MLGraphBuilder(context)
    results = {}
    for place, text in enumerate(texts):
        x = builder.input(text, [2], "float32")
        results[text] = builder.add(x, builder.constant(np.float32(place)), label=text)
    return builder.build(results)


def recorded_graph(context):
    """Every record's valid call and its variants, each on inputs of its own."""
    builder, places, results = MLGraphBuilder(context), count(), []

    def create(value):
        if isinstance(value, Operand):
            return builder.input(f"x{next(places)}", value.shape, value.data_type)
        return list(map(create, value)) if isinstance(value, list) else value

    for record in RECORDS:
        for change, _ in [({}, record.result), *record.variants]:
            given = {key: create(x) for key, x in (record.values | change).items() if x is not None}
            result = getattr(builder, record.method)(**given)
            results += result if isinstance(result, list) else [result]
    return builder.build({f"y{index}": y for index, y in enumerate(results)})


def extreme_graph(context):
    """Options at the edges of their types, and constants of every type with random bits."""
    builder = MLGraphBuilder(context)
    types = ("float32", "float16", "int64", "uint64")
    f32, f16, i64, u64 = (builder.input(name, [2], name) for name in types)
    results = [builder.pad(f32, [1], [0], value=v) for v in (np.nan, -np.inf, -0.0, 0.1, 1e-45)]
    results += [
        builder.clamp(f32, min_value=np.nan, max_value=np.inf),
        builder.clamp(i64, min_value=-(2**63), max_value=2**53 + 1),
        builder.pad(u64, [1], [0], value=2**64 - 1),
        builder.linear(f16, alpha=-1e6, beta=-0.0),
        builder.elu(f32, alpha=1e300),
        *builder.split(f32, 1),
    ]
    random = np.random.default_rng(0)
    for name in WEBNN_TYPES:
        for shape, size in (([], 1), ([3, 1, 3], 9)):
            raw = random.bytes((size * DATA_TYPES[name].bits + 7) // 8)
            results.append(builder.identity(builder.constant(raw, shape, name)))
    return builder.build({f"y{index}": y for index, y in enumerate(results)})


def structure(graph):
    """All that a graph holds, in a form that compares bit for bit."""
    source, numbers = source_of(graph), {}

    def value(v):
        data = None if v is None or v.data is None else v.data.tobytes()
        return v and (numbers.setdefault(v, len(numbers)), v.descriptor, data)

    def node(n):
        options = [struct.pack("d", x) if isinstance(x, float) else x for x in astuple(n.op)]
        return n.op.name, n.label, n.index, options, list(map(value, n.inputs + n.outputs))

    inputs = [(name, value(v)) for name, v in source.inputs.items()]
    nodes = list(map(node, source.nodes))
    return inputs, nodes, [(name, value(v)) for name, v in source.outputs.items()]
