"""One model, healthy and damaged: the default verdict, and what became of the task's answers."""

from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from benchmarks.tasks.answers import count_changed
from webnn_py import Model
from webnn_py.devices import open_device
from webnn_py.evaluation.criterion import error_of
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import InputSets, sizing_for
from webnn_py.evaluation.subjects import Subject

HEALTHY = "npu:float16"
BITS = 10, 8, 6, 4
# A verdict must not pass a model with more than this share of its answers changed.
TOLERATED = 0.05


class Trial(NamedTuple):
    name: str
    error: float
    passes: bool
    changed: int
    answers: int

    @property
    def is_harmed(self):
        return self.changed > TOLERATED * self.answers

    @property
    def is_healthy(self):
        return self.name == HEALTHY and not self.changed

    @property
    def is_miss(self):
        return self.is_harmed if self.passes else self.is_healthy


def rounded(path, bits):
    """The model with the weights of its products rounded, on a scale for each output channel."""
    model = onnx.load(path)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type in ("MatMul", "Gemm", "Conv") and node.input[1] in weights:
            tensor = weights[node.input[1]]
            x = numpy_helper.to_array(tensor)
            is_transposed = any(a.name == "transB" and a.i for a in node.attribute)
            summed = tuple(range(1, x.ndim)) if node.op_type == "Conv" or is_transposed else 0
            step = np.abs(x).max(summed, keepdims=True) / (2 ** (bits - 1) - 1)
            steps = np.round(x / np.where(step, step, 1))
            tensor.CopyFrom(numpy_helper.from_array(steps * step, tensor.name))
    return model


def _joined(sets):
    return {name: np.concatenate([one[name] for one in sets]) for name in sets[0]}


def _by_onnxruntime(path, sets):
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(names, one), strict=True)) for one in sets]


def trials(path, sets, read_answers):
    """The verdicts of `compare`, without its search for causes. All sets have one size."""
    inputs, places = _joined(sets), range(len(sets))
    expected = read_answers(_joined(_by_onnxruntime(path, sets)), inputs)
    evidence = Evidence(InputSets.of(sizing_for("model", Model(path)), sets))

    def trial(name, device, graph):
        runs = list(map(Subject(device, open_device(device), graph).outputs, evidence.sets))
        error = error_of(*map(evidence.score, runs, map(evidence.expected, places)))
        outputs = _joined([dict(zip(graph.outputs, run, strict=True)) for run in runs])
        changed = count_changed(read_answers(outputs, inputs), expected)
        return Trial(name, error, error <= evidence.bound, changed, sum(map(len, expected)))

    yield trial(HEALTHY, HEALTHY, evidence.original)
    for bits in BITS:
        yield trial(f"{bits} bits", "cpu", sizing_for("model", Model(rounded(path, bits)))(sets[0]))
