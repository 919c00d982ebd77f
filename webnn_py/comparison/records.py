"""A device's part of the JSON report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from webnn_py.comparison.blame import Finding, findings
from webnn_py.comparison.symptoms import Symptom
from webnn_py.comparison.verdicts import Assessment
from webnn_py.devices.device import Device
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.measures import measure
from webnn_py.evaluation.ranges import HEADROOM, Ranges
from webnn_py.evaluation.refusals import Refusal, general_reason, refused_node
from webnn_py.evaluation.subjects import Subject
from webnn_py.evaluation.words import for_json, identity, number
from webnn_py.graph.nodes import Graph

Record = dict[str, Any]


def device_record(found: Assessment, sets: InputSets, ranges: Ranges, is_brief: bool) -> Record:
    """`ranges` are for the graph that was examined. A brief record has no accumulated errors."""
    subject, worst = found.examined.subject, found.worst
    blamed = {node.index: cause.symptom.cause for cause in found.causes for node in cause.nodes}
    cramped = (s for s in _short_of_headroom(subject, ranges) if s.node.index not in blamed)
    survey = found.examined.survey
    for row, gap in zip(survey.rows, () if is_brief else survey.accumulated(), strict=False):
        row["accumulated"] = gap._asdict()
    rows = zip(subject.graph.nodes, survey.rows, subject.placement, strict=True)
    return {
        **_verdict(subject.device, found.causes),
        "hardware_note": subject.hardware_note,
        "error": for_json(found.error),
        "worst_set": sets.names[worst.place],
        "examined_set": sets.names[found.examined.place],
        "outputs": dict(_outputs(found)),
        "unjudged_outputs": [n for n in worst.expected.names if n not in worst.expected.outputs],
        "worst_place": found.outputs.worst_place(worst.actual, worst.expected),
        "remaining_error": for_json(found.remaining),
        "costliest_layers": [
            identity(node) | {"error_alone": for_json(alone), "error_without": for_json(without)}
            for node, alone, without in found.costs
        ],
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


def refusal_record(device: Device, graph: Graph, refusals: Sequence[Refusal]) -> Record:
    """Of a device that ran nothing."""
    symptoms = []
    for refusal in refusals:
        node = refused_node(graph, refusal)
        reason = general_reason(refusal.reason, node.label, node.op.name)
        what = "it" if refusal.index is not None else f"the {refusal.operator} {refusal.label!r}"
        symptoms.append(Symptom(node, "refusal", f"the device refuses {what}: {reason}", True))
    unknown = (
        "hardware_note",
        "error",
        "worst_set",
        "examined_set",
        "worst_place",
        "remaining_error",
    )
    lists = "unjudged_outputs", "costliest_layers", "notes", "warnings", "nodes"
    empty: Record = {key: [] for key in lists}
    return _verdict(device, findings(symptoms)) | dict.fromkeys(unknown) | empty | {"outputs": {}}


def _verdict(device: Device, found: Sequence[Finding]) -> Record:
    causes = [
        _note(one) | {"error_alone": for_json(one.alone), "error_without": for_json(one.without)}
        for one in found
    ]
    first = causes and {k: causes[0][k] for k in ("index", "label", "operator", "cause", "message")}
    return {
        "description": device.description,
        "float32_narrowed": dict(device.narrowed),
        "verdict": "fail" if causes else "pass",
        "first_divergence": first or None,
        "causes": causes,
    }


def _outputs(found: Assessment) -> Iterator[tuple[str, Record]]:
    worst, subject = found.worst, found.worst.subject
    makers = {value: node for node in subject.graph.nodes for value in node.outputs}
    for name, (x, expected) in worst.expected.paired(worst.actual).items():
        value = subject.graph.outputs[name]
        gap = measure(x, expected.values, subject.precision(makers[value], value).name)
        yield name, gap._asdict() | found.outputs.record(name)


def _notes(found: Assessment, blamed: Mapping[int, str]) -> Iterator[Record]:
    subject = found.examined.subject
    others = findings(s for s in found.symptoms() if s.node.index not in blamed)
    for one in sorted(others, key=lambda f: (f.symptom.cause != "tie", not f.symptom.is_wrong)):
        if one.symptom.is_wrong and found.is_past:
            yield _note(one, "; that is not among the causes, but may add to the error")
        elif one.symptom.is_wrong:
            yield _note(one, "; that spoils no output, so it fails the device only with --strict")
        elif one.symptom.cause == "tie":
            yield _note(one)
        else:
            yield _note(one, ", but that does no harm to the outputs")
    if refused := [subject.graph.nodes[index] for index in sorted(subject.not_alone)]:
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
