"""Nodes and values know what they were in the model's file, whatever is done to them."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.helpers.graphs import build
from tests.helpers.motifs import motif_graph
from tests.helpers.onnx_models import make_model
from tests.helpers.tflite_models import Tensor, constant, operator, write_model
from webnn_py import load, ml
from webnn_py.adaptation.halving import halved as with_halves
from webnn_py.api.graph import executable_of, source_of
from webnn_py.devices.npu.device import npu_with
from webnn_py.evaluation.timing import time_nodes
from webnn_py.graph.nodes import part_of
from webnn_py.legalization.fitting import Fitter
from webnn_py.legalization.tidying import tidied


def onnx_graph(folder):
    """Its nodes are out of order, and one is not needed."""

    def branch(name):
        node = make_node("Add", ["c", "bias"], ["inner"], name)
        bias = onnx.numpy_helper.from_array(np.float32([1, 2]), "bias")
        return onnx.helper.make_graph([node], name, [], [onnx.ValueInfoProto(name="inner")], [bias])

    nodes = [
        make_node("Abs", ["x"], ["unused"], "idle"),
        make_node("Twice", ["a"], ["c"], "call", domain="own"),
        make_node("Mul", ["x", "minus"], ["a"], "first"),
        make_node("Neg", ["w"], ["minus"], "folded"),
        make_node("If", ["flag"], ["d"], "if", then_branch=branch("yes"), else_branch=branch("no")),
        make_node("Sub", ["d", "w"], ["e"]),
        make_node("Sigmoid", ["e"], ["f"], "gate"),
        make_node("Mish", ["f"], ["y"], "last"),
    ]
    constants = {"w": np.float32([3, 4]), "flag": np.array(False)}
    model = make_model(nodes, {"x": np.float32([1, 2])}, ["y"], constants)
    body = [make_node("Sin", ["p"], ["a"], "one"), make_node("Cos", ["a"], ["q"], "two")]
    function = onnx.helper.make_function("own", "Twice", ["p"], ["q"], body, model.opset_import)
    model.functions.append(function)
    model.opset_import.add(domain="own", version=1)
    onnx.save(model, folder / "m.onnx")
    nodes = [((2,), "first"), ((1, 0), "one"), ((1, 1), "two"), ((4, "else_branch", 0), "no")]
    nodes += [((5,), ""), ((6,), "gate"), ((7,), "last")]
    results = [((), "a"), ((1,), "a"), *(((), name) for name in "cdefy")]
    constants = {((), "minus"), ((4, "else_branch"), "bias"), ((), "w")}
    return folder / "m.onnx", dict(zip(nodes, results, strict=True)), constants


def tflite_graph(folder):
    tensors = {name: Tensor((2,)) for name in ("x", "unused", "a", "y")}
    operators = [
        operator("ABS", ["x"], ["unused"]),
        operator("ADD", ["x", "w"], ["a"], "Add", fusedActivationFunction=1),
        operator("LOGISTIC", ["a"], ["y"]),
    ]
    tensors["w"] = constant(np.float32([3, 4]))
    path = write_model(folder / "m.tflite", tensors, operators, ["x"], ["y"])
    return path, {((1,), "a"): ((), "a"), ((2,), "y"): ((), "y")}, {((), "w")}


def fitted(graph):
    new, _ = Fitter(lambda node: "no" if node.op.name == "sigmoid" else None).fitted(graph)
    assert "sigmoid" not in {node.op.name for node in new.nodes}
    return new


def halved(graph):
    edges = {("input", "x"): "float16", ("output", "y"): "float16"}
    return with_halves(graph, edges, {*range(0, len(graph.nodes), 2), len(graph.nodes) - 1})


@pytest.mark.parametrize("write", [onnx_graph, tflite_graph])
@pytest.mark.parametrize("steps", [(), (fitted,), (fitted, halved)], ids=len)
def test_origins_in_the_file(write, steps, tmp_path):
    path, results, constants = write(tmp_path)
    graph = built = source_of(load(path, ml.create_context()))
    for step in steps:
        graph = step(graph)
    nodes = [node for node in graph.nodes if node.op.name != "cast"]
    # The last of the nodes that stand for one of the file's gives its result.
    last = {node.origin.in_file: node.outputs[0] for node in nodes}
    assert {node: value.origin for node, value in last.items()} == results
    inner = [node.outputs[0] for node in nodes if node.outputs[0] not in last.values()]
    assert {value.origin for value in inner} == {None}
    assert {value.origin for value in graph.constants} - {None} == constants
    assert graph.inputs["x"].origin == ((), "x")
    for node in graph.nodes:
        assert node.origin == built.nodes[node.origin.place].origin
        assert node.op.name != "cast" or node.outputs[0].origin == node.inputs[0].origin


def test_a_part_numbers_its_nodes_anew_and_keeps_their_places():
    graph, _ = motif_graph(0)
    part = part_of(graph.nodes[2:5], graph.nodes[4].outputs)
    assert [(node.index, node.origin.place) for node in part.nodes] == [(0, 2), (1, 3), (2, 4)]
    device = npu_with("trial", {"extends": "npu:float16", "keepFloat32": [0, 3]})
    assert [bool(place.reason) for place in device.placement(part, None)][:2] == [False, True]


def moves(b, x):
    return b.sin(b.reshape(b.reshape(b.reshape(b.identity(x), [6]), [1, 6]), [3, 2]))


def test_tidying_notes_the_nodes_that_it_joined():
    graph = source_of(build("cpu", moves, x=np.ones((2, 3), "float32"))[1])
    origins = [node.origin for node in tidied(graph, (), lambda node: None).nodes]
    assert [(o.place, {j.place for j in o.joined}) for o in origins] == [(3, {1, 2}), (4, set())]


def test_timings_have_the_places_of_the_graph_as_built():
    x = np.ones((2, 3), "float32")
    graph = build("cpu", moves, x=x)[1]
    assert [t.place for t in time_nodes(graph._device, executable_of(graph), {"x": x})] == [3, 4]
