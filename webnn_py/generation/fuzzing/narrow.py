"""Whether a result that misses WPT's tolerance is only the rounding of a narrow device."""

from typing import Any

import numpy as np

from webnn_py.comparison.judging import Judge, ordinary_error
from webnn_py.devices.device import Device
from webnn_py.errors import WebNNError
from webnn_py.evaluation.measures import is_far_worse
from webnn_py.evaluation.subjects import Live, Subject, folded
from webnn_py.generation.sketches import Solution
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.nodes import Node


def is_rounding(device: Device, solution: Solution, outputs: dict[str, NDArray]) -> bool:
    """Each node must be right alone, on what the device gave before it, and the whole graph must
    be about as good as that. The twin's outputs would not do: one tipped rounding changes them."""
    subject, verdicts = Subject(device.name, device, solution.graph), []
    if not device.twin or not any(_is_narrow(subject, node) for node in solution.graph.nodes):
        return False

    def step(node: Node[Any], live: Live) -> list[NDArray]:
        judge, results = Judge(node, live, subject), subject.step(node, live)
        verdicts.append(judge.accepts(results, folded(node, live)))
        return results

    with np.errstate(all="ignore"):
        try:
            apart = subject.stepped(solution.inputs, step)
        except WebNNError:
            return False
        ordinary = max((ordinary_error(DATA_TYPES[name]) for name in device.narrowed), default=0)
        return all(verdicts) and not any(
            is_far_worse(outputs[name], usual, y, ordinary)
            if y.dtype.kind == "f"
            else _has_other_integers(outputs[name], usual, y)
            for usual, (name, y) in zip(apart, solution.expected.items(), strict=True)
        )


def _has_other_integers(actual: NDArray, usual: NDArray, expected: NDArray) -> bool:
    return bool(((actual != usual) & (actual != expected)).any())


def _is_narrow(subject: Subject, node: Node[Any]) -> bool:
    values = *node.given_inputs, *node.outputs
    is_rounded = any(subject.precision(node, v) is not v.descriptor.type for v in values)
    return is_rounded or subject.stepper.accumulator(node) is not None
