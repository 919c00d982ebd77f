"""Editing an ONNX model for a change that is made by hand, without `adapt` and its search."""

import numpy as np
import onnx

from tests.helpers.onnx_models import run_peer
from webnn_py.adaptation.halving import halved
from webnn_py.adaptation.weights import folded_weights
from webnn_py.devices.cpu import CPU
from webnn_py.errors import WebNNError
from webnn_py.formats import open_model_file
from webnn_py.formats.onnx.editing import Version, edited_model, telling_sizes
from webnn_py.formats.target import Target
from webnn_py.legalization.fitting import Fitter

TARGET = Target(CPU.compute)


def parsed(text, opset=21, functions="", **constants):
    """Each node has the name of its first output, in capitals."""
    imports = f'"" : {opset}, "local" : 1, "com.microsoft" : 1'
    header = f"<ir_version: 10, opset_import: [{imports}]>"
    functions = functions.replace("def ", f'<domain: "local", opset_import: ["" : {opset}]> ')
    model = onnx.parser.parse_model(f"{header} test {text} {functions}")
    for name, x in constants.items():
        array = np.asarray(x)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for node in all_nodes(model.graph):
        node.name = node.output[0].upper()
    return model


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def operators(model):
    return {node.name: node.op_type for node in all_nodes(model.graph)}


def in_float16(graph):
    sides = (("input", graph.input_descriptors), ("output", graph.output_descriptors))
    edges = {(role, name): x.data_type for role, side in sides for name, x in side.items()}
    return halved(graph, edges, set(range(len(graph.nodes))))


def without(*names):
    def refusal(node):
        return "it is lacking" if node.op.name in names else None

    return lambda graph: Fitter(refusal, folded_weights).fitted(graph)[0]


def edit(source, change, seen=(), fixed=None, baked=({},)):
    """`seen` has the sizes of the sets; by default each dimension is 2."""
    file, fixed, versions = open_model_file(source), fixed or {}, []
    seen = seen or [dict.fromkeys(file.free_dimensions, 2) | fixed]
    for values in baked:

        def loads(sizes, values=values):
            try:
                return bool(file.graph(TARGET, sizes, values))
            except WebNNError:
                return False

        for sizes in (*seen, *telling_sizes(file, seen, fixed, loads)):
            graph = file.graph(TARGET, sizes, values)
            versions.append(Version(sizes, graph, change(graph)))
    return edited_model(file, versions, fixed)


def written(edited, folder):
    edited.write(path := folder / "edited.onnx")
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def draw(model, sizes):
    random, weights = np.random.default_rng(0), {x.name for x in model.graph.initializer}
    inputs = {}
    for info in (info for info in model.graph.input if info.name not in weights):
        tensor = info.type.tensor_type
        shape = [sizes[d.dim_param] if d.dim_param else d.dim_value for d in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        x = random.uniform(0.5, 2, shape) if dtype.kind == "f" else random.integers(0, 2, shape)
        inputs[info.name] = np.asarray(x, dtype)
    return inputs


def assert_agree(original, edited, sizes, tolerance=3e-3, **given):
    """In ONNX Runtime."""
    inputs = draw(original, sizes) | given
    for actual, expected in zip(run_peer(edited, inputs), run_peer(original, inputs), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        bound = tolerance * np.abs(expected.astype(float)).max(initial=0)
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), atol=bound)


def read_back(model, sizes, **baked):
    return open_model_file(model).graph(TARGET, sizes, baked)
