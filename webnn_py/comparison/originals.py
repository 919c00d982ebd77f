"""Judging a converted graph by its original."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from webnn_py.comparison.symptoms import Symptom
from webnn_py.errors import ValidationError
from webnn_py.evaluation.measures import output_error
from webnn_py.evaluation.subjects import Live, Subject
from webnn_py.evaluation.words import error_text
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node

# Enough of a result to tell whether two graphs agree on it.
_SAMPLE = 1024


def aligned(original: Graph, graph: Graph, name: str) -> Graph:
    """The original with its outputs in the graph's order, if the two have the same interface."""
    for role, theirs, ours in (
        ("input", original.input_descriptors, graph.input_descriptors),
        ("output", original.output_descriptors, graph.output_descriptors),
    ):
        for key in dict.fromkeys([*ours, *theirs]):
            if key not in theirs:
                raise ValidationError(f"{name} has no {role} {key!r}, but the graph compared has")
            if key not in ours:
                raise ValidationError(
                    f"{name} has the {role} {key!r}, but the graph compared has not"
                )
            if theirs[key] != ours[key]:
                raise ValidationError(
                    f"{name} has the {role} {key!r} as {theirs[key]}, "
                    f"but the graph compared has it as {ours[key]}"
                )
    outputs = {key: original.outputs[key] for key in graph.outputs}
    return replace(original, outputs=outputs, state=graph.state, absent=graph.absent)


def _samples(
    subject: Subject, inputs: Mapping[str, NDArray]
) -> dict[object, tuple[Node[Any], NDArray]]:
    """Part of the result of the last node with each label and shape."""
    samples: dict[object, tuple[Node[Any], NDArray]] = {}

    def watch(node: Node[Any], live: Live, results: list[NDArray]) -> None:
        if node.label and node.output.type.is_float and (size := node.output.size):
            places = np.random.default_rng(0).integers(0, size, _SAMPLE)
            sample = results[0].ravel()[places] if size > _SAMPLE else results[0]
            samples[node.label, node.output.shape] = node, sample

    subject.watched(inputs, watch)
    return samples


def where_they_part(
    baseline: Subject, original: Subject, inputs: Mapping[str, NDArray], error: float
) -> Symptom:
    """The first node that differs from the original's of that label, even in wide arithmetic."""
    theirs, ours = _samples(original, inputs), _samples(baseline, inputs)
    errors = {
        node: output_error([sample], [theirs[key][1]])
        for key, (node, sample) in sorted(ours.items(), key=lambda item: item[1][0].index)
        if key in theirs
    }
    # A difference that dies out again, as a smaller mask's does, is not where they part.
    lasting: set[object] = set(baseline.graph.outputs.values())
    first = None
    for node in reversed(baseline.graph.nodes):
        if not lasting.isdisjoint(node.outputs) and errors.get(node, error) > min(error, 1) / 10:
            lasting.update(node.given_inputs)
            first = node if node in errors else first
    message = (
        f"even in wide arithmetic the outputs' error against the original is {error_text(error)}"
    )
    message += "; the two part here" if first else "; no label says where the two part"
    return Symptom(first or baseline.graph.nodes[-1], "conversion", message)
