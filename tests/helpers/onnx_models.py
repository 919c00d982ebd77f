"""ONNX's own node cases, and one-node models checked against ONNX Runtime.

`python -m tests.helpers.onnx_models TEXT...` lists the failing cases with TEXT in their name.
"""

import sys
import warnings
from collections import Counter
from functools import cache

import numpy as np
import onnx
from onnx.backend.test.runner import Runner

from tests.judges.libraries import onnxruntime
from webnn_py import NotSupportedError, onnx_backend


@cache
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return collect_testcases()


def _plain(values):
    return [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def verdict(case, device="CPU"):
    """ "pass", "refused" or "wrong", with the reason."""
    try:
        for inputs, expected in case.data_sets:
            actual = onnx_backend.run_model(case.model, inputs, device)
            expected = [np.asarray(x) for x in _plain(expected)]
            Runner.assert_similar_outputs(expected, actual, case.rtol, case.atol)
    except NotSupportedError as error:
        return "refused", str(error)
    except Exception as error:
        return "wrong", f"{type(error).__name__}: {error}"
    return "pass", ""


def make_model(nodes, inputs, outputs, constants=None, opset=21):
    """`inputs` and `constants` map names to arrays."""
    helper = onnx.helper
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [
            onnx.numpy_helper.from_array(np.asarray(x), name)
            for name, x in (constants or {}).items()
        ],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def free_model(text, **constants):
    """From a graph in ONNX's text format, whose dimensions may be names. Floats are float32."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> test {text}')
    for name, x in constants.items():
        array = np.array(x, np.float32) if isinstance(x, float) else x
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def run_peer(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def check_node(operator, *arrays, constant=(), outputs=1, opset=21, tolerance=1e-5, **attributes):
    """One node agrees with ONNX Runtime. `constant` lists the inputs that are initializers."""
    domain, _, op_type = operator.rpartition(".")
    names = ["" if x is None else f"x{index}" for index, x in enumerate(arrays)]
    named = {index: np.asarray(x) for index, x in enumerate(arrays) if x is not None}
    inputs = {names[i]: x for i, x in named.items() if i not in constant}
    constants = {names[i]: x for i, x in named.items() if i in constant}
    results = [f"y{index}" for index in range(outputs)]
    node = onnx.helper.make_node(op_type, names, results, domain=domain, **attributes)
    model = make_model([node], inputs, results, constants, opset)
    for ours, theirs in zip(
        onnx_backend.run_model(model, inputs), run_peer(model, inputs), strict=True
    ):
        theirs = theirs.view(np.uint8) if theirs.dtype == bool else theirs
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, theirs)


if __name__ == "__main__":
    counts = Counter()
    for case in node_cases():
        if any(text in case.name for text in sys.argv[1:] or [""]):
            status, reason = verdict(case)
            counts[status] += 1
            if status != "pass":
                print(status, case.name, " ".join(reason.split()).split("WebNN: ")[-1][:200])
    print(dict(counts))
