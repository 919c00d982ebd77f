"""graph.save, and loading what it wrote."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from tests.helpers.graphs import build
from tests.helpers.saved_graphs import (
    TEXTS,
    VERSION_1,
    extreme_graph,
    named_graph,
    own_cases,
    recorded_graph,
    structure,
)
from webnn_py import DataError, InvalidStateError, MLGraphBuilder, load, ml
from webnn_py.api.graph import source_of
from webnn_py.conformance.building import build_case
from webnn_py.conformance.checking import check_output
from webnn_py.conformance.suite import read_table


@pytest.fixture
def context():
    return ml.create_context()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a gräph.safetensors"


def reloaded(graph, path, context):
    graph.save(path)
    loaded = load(path, context)
    assert structure(loaded) == structure(graph)
    return loaded


def assert_all_survive(cases, path, extended=False):
    for case in cases:
        context = ml.create_context(extended=extended)
        built = build_case(case, context)
        before = context.compute(built.graph, built.inputs)
        after = context.compute(reloaded(built.graph, path, context), built.inputs)
        for name, array in before.items():
            assert after[name].tobytes() == array.tobytes(), case.name


def test_every_operator_survives(context, path):
    reloaded(recorded_graph(context), path, context)


def test_own_tables_survive(path):
    assert_all_survive(own_cases().values(), path, extended=True)


def test_wpt_tables_survive(shared, path):
    tables = map(read_table, sorted((shared / "wpt/conformance").glob("*.json")))
    cases = [case for table in tables for case in table.cases if not case.skip_reason]
    assert len(cases) == 1829
    assert_all_survive(cases, path)


def test_version_1_still_gives_the_oracles_values(context):
    def find(name):
        case, _, operand = name.rpartition("/")
        return own_cases()[case], operand

    graph = load(VERSION_1, context)
    with safe_open(VERSION_1, "numpy") as file:
        document = json.loads(file.metadata()["webnn_graph"])
    operators = [node.op.name for node in source_of(graph).nodes]
    assert operators == [node["operator"] for node in document["nodes"]]
    for side, loaded in (("inputs", graph.inputs), ("outputs", graph.outputs)):
        assert list(loaded) == [entry["name"] for entry in document[side]]
    inputs = {}
    for name, descriptor in graph.inputs.items():
        case, operand = find(name)
        inputs[name] = np.resize(case.inputs[operand].values, descriptor.shape)
    for name, array in context.compute(graph, inputs).items():
        case, operand = find(name)
        assert check_output(name, array, case.expected[operand], case.tolerance).problem == ""


def test_extreme_options_and_every_type_survive(context, path):
    reloaded(extreme_graph(context), path, context)
    _, graph = build("cpu", lambda b, x: b.pad(x, [1], [1], value=-np.nan), x=np.ones(1, "f4"))
    reloaded(graph, path, context)


def test_names_and_labels_survive(context, path):
    texts = [*TEXTS, "\0", "\ud800", "__metadata__", "constant_0"]
    graph = reloaded(named_graph(context, texts), path, context)
    assert list(graph.inputs) == list(graph.outputs) == [n.label for n in graph.placement] == texts


def test_a_graph_gives_the_same_bytes_from_any_device(path):
    load(VERSION_1, ml.create_context(device_type="npu")).save(path)
    first = path.read_bytes()
    load(path, ml.create_context()).save(path)
    assert path.read_bytes() == first


def test_a_failed_save_leaves_the_old_file(context, path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(Path, "replace", fail)
    graph = named_graph(context)
    with pytest.raises(DataError, match="No space left"):
        graph.save(path)
    with pytest.raises(TypeError, match="save: path must be a path"):
        graph.save(3)
    graph.destroy()
    with pytest.raises(InvalidStateError):
        graph.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["version"], 3, "version 3.*upgrade"),
        (["version"], "1", "version: '1' is not one of"),
        (["extended"], 1, "extended: 1 is not of type"),
        (["nodes"], {}, "nodes: .* not of type 'array'"),
        (["nodes", 0, "operator"], "build", r"nodes\[0\]: unknown operator 'build'"),
        (["nodes", 0, "options"], {"a": 1}, "add has no option 'a'"),
        (["nodes", 0, "operands"], {"a": "input_0"}, "add needs b"),
        (["nodes", 0, "operands", "c"], "input_0", "add has no operand 'c'"),
        (["nodes", 0, "operands", "a"], "add_1", "'add_1' is no input"),
        (["nodes", 0, "operands", "a"], [], "must be an MLOperand"),
        (["nodes", 0, "outputs"], [], "gives 1 outputs, not 0"),
        (["nodes", 0, "outputs"], ["input_0"], "defined twice"),
        (["constants", 0, "id"], "other", "no tensor 'other'"),
        (["constants", 0, "dataType"], "int32", r"must be int32 \[\], not float32"),
        (["inputs", 0, "dataType"], "float128", r"inputs\[0\].*float128"),
        (["outputs", 0, "shape"], [3], r"is float32 \[2\], not float32 \[3\]"),
        (["outputs", 0, "name"], "class", "two outputs"),
        (["outputs"], [], "at least one"),
        (["nodes", 0, "operator"], "sub", "checksum"),
        (["state"], [{"name": "x", "id": "s", "dataType": "int8", "shape": []}], "no input 'x'"),
    ],
)
def test_an_inconsistent_file(context, path, place, value, message):
    named_graph(context).save(path)
    with safe_open(path, "numpy") as file:
        parent = document = json.loads(file.metadata()["webnn_graph"])
    for step in place[:-1]:
        parent = parent[step]
    parent[place[-1]] = value
    save_file(load_file(path), path, {"webnn_graph": json.dumps(document)})
    with pytest.raises(DataError, match=message):
        load(path, context)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [(None, "weights but no graph"), ({"webnn_graph": "{"}, "not valid JSON")],
)
def test_a_file_without_a_graph(context, path, metadata, message):
    save_file({"w": np.ones(2)}, path, metadata)
    with pytest.raises(DataError, match=message):
        load(path, context)


def test_no_flipped_bit_goes_unnoticed(context, path):
    def make(b, x):
        return b.linear(b.add(x, b.constant(np.float32([1, 2]))), alpha=3, label="a")

    build("cpu", make, x=np.ones(2, "f"))[1].save(path)
    content = path.read_bytes()
    for place in range(len(content)):
        damaged = bytearray(content)
        damaged[place] ^= 1 << place % 8
        with pytest.raises(DataError):
            load(damaged, context)


@pytest.mark.parametrize("length", [9, 5000, -1])
def test_a_truncated_file(context, path, length):
    path.write_bytes(VERSION_1.read_bytes()[:length])
    with pytest.raises(DataError, match="truncated"):
        load(path, context)


def test_loading_peaks_under_three_times_the_weights(context, path):
    weights = np.ones((2048, 2048), np.float32)
    builder = MLGraphBuilder(context)
    y = builder.matmul(builder.input("x", [1, 2048], "float32"), builder.constant(weights))
    reloaded(builder.build({"y": y}), path, context)
    tracemalloc.start()
    load(path, context)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert weights.nbytes <= peak < 3 * weights.nbytes
