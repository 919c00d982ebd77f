"""A device's part of the JSON report."""

from collections.abc import Iterator, Mapping
from typing import Any

from webnn_py.comparison.blame import Finding, findings
from webnn_py.comparison.symptoms import Symptom
from webnn_py.comparison.verdicts import Assessment
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.ranges import HEADROOM, Ranges
from webnn_py.evaluation.subjects import Subject
from webnn_py.evaluation.words import for_json, identity, number

Record = dict[str, Any]


def device_record(found: Assessment, sets: InputSets, ranges: Ranges) -> Record:
    subject = found.subject
    blamed = {node.index: cause.symptom.cause for cause in found.causes for node in cause.nodes}
    causes = [
        _note(cause)
        | {"error_alone": for_json(cause.alone), "error_without": for_json(cause.without)}
        for cause in found.causes
    ]
    first = causes and {k: causes[0][k] for k in ("index", "label", "operator", "cause", "message")}
    cramped = (s for s in _short_of_headroom(subject, ranges) if s.node.index not in blamed)
    rows = zip(subject.graph.nodes, found.examined.survey.rows, subject.placement, strict=True)
    return {
        "description": subject.device.description,
        "hardware_note": subject.hardware_note,
        "verdict": "fail" if causes else "pass",
        "error": for_json(found.worst.error),
        "worst_set": sets.names[found.worst.place],
        "examined_set": sets.names[found.examined.place],
        "outputs": {name: gap._asdict() for name, gap in found.worst.outputs.items()},
        "first_divergence": first or None,
        "causes": causes,
        "remaining_error": for_json(found.remaining),
        "notes": list(_notes(found, blamed)),
        "warnings": list(map(_note, findings(cramped))),
        "nodes": [
            {
                **row,
                "device": place.device,
                "reason": place.reason,
                "cause": blamed.get(node.index),
                "range": ranges.of_node(node),
                "limits": [info.smallest_normal, info.largest] if info.is_float else None,
            }
            for node, row, place in rows
            for info in [subject.precision(node)]
        ],
    }


def _notes(found: Assessment, blamed: Mapping[int, str]) -> Iterator[Record]:
    if found.tie and found.tie.symptom.node.index not in blamed:
        yield _note(found.tie)
    for harmless in findings(s for s in found.overflows if s.node.index not in blamed):
        yield _note(harmless, ", but that does no harm to the outputs")
    if refused := [found.subject.graph.nodes[i] for i in sorted(found.subject.not_alone)]:
        message = "the device refuses it as a graph of its own, so it was not judged alone"
        yield _note(Finding(Symptom(refused[0], "refusal", message), refused))


def _short_of_headroom(subject: Subject, ranges: Ranges) -> Iterator[Symptom]:
    for node in ranges.short_of_headroom(subject):
        info, largest = subject.precision(node), max(map(ranges.magnitude, node.outputs))
        message = (
            f"it reaches {number(largest)}, within a factor of {HEADROOM} of {info.name}'s "
            f"{number(info.largest)}, so another input may overflow it"
        )
        yield Symptom(node, "headroom", message)


def _note(found: Finding, ending: str = "") -> Record:
    return {
        **identity(found.symptom.node),
        "cause": found.symptom.cause,
        "message": found.symptom.message + ending,
        "nodes": list(dict.fromkeys(node.index for node in found.nodes)),
    }
