"""Each contender imports what it needs, and gives a function that builds a workload.

That function gives another, which runs it once from numpy arrays to the first output.
"""

import sys
from functools import partial


def onnx_runtime():
    import onnxruntime

    def build(job):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        for name, size in job["dimensions"].items():
            options.add_free_dimension_override_by_name(name, size)
        session = onnxruntime.InferenceSession(job["path"], options, ["CPUExecutionProvider"])
        names, inputs = [session.get_outputs()[0].name], job["inputs"]
        return lambda: session.run(names, inputs)[0]

    return build


def ours(device, fast=False):
    if not fast:
        sys.modules["llvmlite.binding"] = None  # As if the extra were not installed.
    import webnn_py.formats.onnx.model

    context = webnn_py.ml.create_context(device_type=device)

    def build(job):
        graph = webnn_py.load(job["path"], context, job["dimensions"])
        name, inputs = next(iter(graph.outputs)), job["inputs"]
        return lambda: context.compute(graph, inputs)[name]

    return build


def pywebnn():
    """It reads no ONNX, so it is given the builder calls that our importer makes."""
    import pickle

    import webnn

    context = webnn.ML().create_context(accelerated=False, device_type="cpu")

    def build(job):
        with open(job["calls"], "rb") as file:
            constants, calls, output = pickle.load(file)
        builder, inputs = context.create_graph_builder(), job["inputs"]
        operands = {name: builder.constant(array) for name, array in constants.items()}
        operands |= {k: builder.input(k, list(x.shape), x.dtype.name) for k, x in inputs.items()}
        for method, positional, named, options, result in calls:
            options |= {key: operands[name] for key, name in named.items()}
            operands[result] = getattr(builder, method)(*map(operands.get, positional), **options)
        graph = builder.build({"y": operands[output]})
        return lambda: context.compute(graph, inputs)["y"]

    return build


CONTENDERS = {
    "ONNX Runtime": onnx_runtime,
    "cpu, fast": partial(ours, "cpu", fast=True),
    "cpu, numpy": partial(ours, "cpu"),
    "npu:float16": partial(ours, "npu:float16", fast=True),
    "gpu:cpu": partial(ours, "gpu:cpu"),
    "pywebnn": pywebnn,
}
