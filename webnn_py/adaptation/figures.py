"""The figures in `adapt`'s report that depend on what ran: its own graph, or the written file."""

from collections.abc import Mapping, Sequence
from typing import Any

from webnn_py.evaluation.criterion import Score, error_of
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.subjects import Subject
from webnn_py.evaluation.words import for_json
from webnn_py.graph.nodes import Graph


def error_figures(
    evidence: Evidence, before: Sequence[Score] | None, after: Mapping[int, Score]
) -> dict[str, Any]:
    """Over the sets whose places are in `after`. `before` is for all, if the original ran."""
    sets, places = evidence.sets, sorted(after)
    unseen = [place for place in evidence.unseen if place in after]
    return {
        "error": for_json(error_of(*after.values())),
        "error_before": for_json(error_of(*(before[i] for i in places))) if before else None,
        "error_unseen": for_json(error_of(*(after[i] for i in unseen))) if unseen else None,
        "input_sets": [sets.names[place] for place in places],
        "unseen_sets": [sets.names[place] for place in unseen],
        "sizes_proved": len(sets.distinct_graphs(places)),
    }


def graph_figures(subject: Subject, original: Graph) -> dict[str, Any]:
    graph = subject.graph
    return {
        "hardware_note": subject.hardware_note,
        "input_shapes": {name: list(x.shape) for name, x in graph.input_descriptors.items()},
        "nodes": len(graph.nodes),
        "nodes_before": len(original.nodes),
        "float32_nodes": sum(
            subject.precision(node).name == "float32" and not subject.stepper.accumulator(node)
            for node in graph.nodes
        ),
        "fallback_nodes": sum(bool(place.reason) for place in subject.placement),
        "weight_bytes": _weight_bytes(graph),
        "weight_bytes_before": _weight_bytes(original),
    }


def _weight_bytes(graph: Graph) -> int:
    return sum(value.descriptor.byte_length for value in graph.constants)
