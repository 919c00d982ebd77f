"""One device's verdict over all the sets of inputs, and the reasons for it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from webnn_py.comparison.blame import Finding, Inquiry, grouped
from webnn_py.comparison.experiments import Experiments
from webnn_py.comparison.originals import where_they_part
from webnn_py.comparison.survey import Survey
from webnn_py.comparison.symptoms import Symptom
from webnn_py.errors import LimitError, NotSupportedError
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.measures import Difference, measure, output_error
from webnn_py.evaluation.ranges import HEADROOM, Ranges
from webnn_py.evaluation.subjects import Subject, WideSubject
from webnn_py.evaluation.ties import pinned_graph, tie_words
from webnn_py.evaluation.words import error_text, for_json, identity, number
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node

DEFAULT_MAX_ERROR = 0.01


@dataclass(frozen=True)
class Standard:
    """What every device is held to."""

    baseline: Subject
    sets: InputSets
    # The bound that the user set, if any.
    max_error: float | None = None
    original: Subject | None = None
    # Takes the number of nodes just done, and what is going on.
    progress: Callable[[int, str], None] = lambda count, doing: None
    ranges: Ranges = field(default_factory=Ranges)

    @property
    def bound(self) -> float:
        return DEFAULT_MAX_ERROR if self.max_error is None else self.max_error

    def expected(self, inputs: Mapping[str, NDArray]) -> list[NDArray]:
        return (self.original or self.baseline).outputs(inputs)


@dataclass(frozen=True)
class _Attempt:
    """One set of inputs on the device."""

    place: int
    survey: Survey
    error: float
    outputs: dict[str, Difference]
    # The error against the graph's own baseline, and that baseline's against the original.
    own_error: float
    conversion_error: float
    # Set if near ties alone put the error past the bound.
    tie: Finding | None


class Assessment:
    def __init__(self, subject: Subject, standard: Standard) -> None:
        self._subject, self._standard = subject, standard
        self._wrong: dict[int, Symptom] = {}
        self._overflows: dict[int, Symptom] = {}
        self._tie: Finding | None = None
        self._remaining: float | None = None

    def report(self) -> dict[str, Any]:
        standard = self._standard
        worst = telling = self._attempt(0)
        for place in range(1, len(standard.sets)):
            attempt = self._attempt(place)
            worst = max(worst, attempt, key=lambda a: a.error)
            telling = max(telling, attempt, key=lambda a: (self._fails(a), not a.tie, a.error))
        if not self._fails(telling):
            telling = worst
        causes = self._causes(telling)
        blamed = {node.index: found.symptom.cause for found in causes for node in found.nodes}
        entries = list(map(_entry, causes))
        first = entries and {
            k: entries[0][k] for k in ("index", "label", "operator", "cause", "message")
        }
        return {
            "description": self._subject.device.description,
            "hardware_note": self._subject.hardware_note,
            "verdict": "fail" if causes else "pass",
            "error": for_json(worst.error),
            "worst_set": standard.sets.names[worst.place],
            "examined_set": standard.sets.names[telling.place],
            "outputs": {name: found._asdict() for name, found in worst.outputs.items()},
            "first_divergence": first or None,
            "causes": entries,
            "remaining_error": None if self._remaining is None else for_json(self._remaining),
            "notes": self._notes(telling, blamed),
            "warnings": self._headroom(blamed),
            "nodes": self._rows(telling.survey, blamed),
        }

    def _fails(self, attempt: _Attempt) -> bool:
        is_excused = attempt.tie is not None and self._standard.max_error is None
        return attempt.error > self._standard.bound and not is_excused

    def _attempt(self, place: int) -> _Attempt:
        subject, standard = self._subject, self._standard
        inputs, doing = standard.sets[place], f"{subject.name}: {standard.sets.names[place]}"
        survey = Survey(subject, standard.baseline, inputs, partial(standard.progress, 1, doing))
        is_wide = isinstance(standard.baseline, WideSubject)
        own = survey.expected if is_wide else standard.baseline.outputs(inputs)
        expected = standard.expected(inputs) if standard.original else own
        actual = subject.outputs(inputs)
        error = output_error(actual, expected)
        makers = {value: node for node in subject.graph.nodes for value in node.outputs}
        outputs = {
            name: measure(x, y, subject.precision(makers[value], value).name)
            for (name, value), x, y in zip(
                subject.graph.outputs.items(), actual, expected, strict=True
            )
        }
        tie = self._blame_ties(survey, inputs, expected, error) if error > standard.bound else None
        self._tie = self._tie or tie
        for index, symptom in survey.symptoms.items():
            if symptom.is_wrong:
                self._wrong.setdefault(index, symptom)
            elif symptom.cause == "overflow":
                self._overflows.setdefault(index, symptom)
        errors = output_error(actual, own), output_error(own, expected)
        return _Attempt(place, survey, error, outputs, *errors, tie)

    @cached_property
    def _pinned(self) -> Subject:
        subject = self._subject
        return Subject(subject.name, subject.device, pinned_graph(subject.graph))

    def _blame_ties(
        self, survey: Survey, inputs: Mapping[str, NDArray], expected: list[NDArray], error: float
    ) -> Finding | None:
        if not survey.ties:
            return None
        try:
            outputs, flips = survey.ties.run_pinned(self._pinned, inputs) or ([], {})
        except (LimitError, NotSupportedError):  # The cuts have a type that it takes only inside.
            return None
        if not flips or (without := output_error(outputs, expected)) > self._standard.bound:
            return None
        first, count = next(iter(flips)), sum(flips.values())
        message = (
            f"{tie_words(first)} went the other way, as it rightly may ({count:,} in all); "
            f"without that the error is {error_text(without)}, not {error_text(error)}"
        )
        return Finding(Symptom(first, "tie", message), list(flips), error, without)

    def _causes(self, attempt: _Attempt) -> list[Finding]:
        causes = self._explain(attempt) if self._fails(attempt) else []
        known = {node.index for found in causes for node in found.nodes}
        wrong = _findings(symptom for index, symptom in self._wrong.items() if index not in known)
        return sorted(
            causes + wrong, key=lambda f: (f.symptom.cause == "drift", f.symptom.node.index)
        )

    def _explain(self, attempt: _Attempt) -> list[Finding]:
        subject, standard = self._subject, self._standard
        if attempt.tie:
            self._remaining = attempt.tie.without
            return [attempt.tie]
        inputs, causes = standard.sets[attempt.place], []
        if standard.original and (error := attempt.conversion_error) > standard.bound / 2:
            symptom = where_they_part(standard.baseline, standard.original, inputs, error)
            causes.append(Finding(symptom, [symptom.node], error, attempt.own_error))
        if not causes or attempt.own_error > standard.bound / 2:
            on_run = partial(standard.progress, 0, f"{subject.name}: looking for the cause")
            experiments = Experiments(subject, standard.baseline, inputs, attempt.survey, on_run)
            inquiry = Inquiry(experiments, standard.bound)
            causes += inquiry.causes(attempt.own_error)
            self._remaining = None if standard.original else inquiry.remaining
        return causes

    def _notes(self, attempt: _Attempt, blamed: Mapping[int, str]) -> list[dict[str, Any]]:
        # When the device fails, only the set that was examined can show an overflow harmless.
        seen = attempt.survey.symptoms if self._fails(attempt) else self._overflows
        harmless = (s for i, s in seen.items() if s.cause == "overflow" and i not in blamed)
        notes = [
            _note(found, f"{found.symptom.message}, but that does no harm to the outputs")
            for found in _findings(harmless)
        ]
        if self._tie and self._tie.symptom.node.index not in blamed:
            notes.insert(0, _note(self._tie, self._tie.symptom.message))
        if refused := [self._subject.graph.nodes[i] for i in sorted(self._subject.not_alone)]:
            message = "the device refuses it as a graph of its own, so it was not judged alone"
            notes.append(_note(Finding(Symptom(refused[0], "refusal", message), refused), message))
        return notes

    def _headroom(self, blamed: Mapping[int, str]) -> list[dict[str, Any]]:
        ranges, symptoms = self._standard.ranges, []
        for node in ranges.short_of_headroom(self._subject):
            info, largest = self._subject.precision(node), max(map(ranges.magnitude, node.outputs))
            message = (
                f"it reaches {number(largest)}, within a factor of {HEADROOM} of {info.name}'s "
                f"{number(info.largest)}, so another input may overflow it"
            )
            symptoms += [] if node.index in blamed else [Symptom(node, "headroom", message)]
        return [_note(found, found.symptom.message) for found in _findings(symptoms)]

    def _rows(self, survey: Survey, blamed: Mapping[int, str]) -> list[dict[str, Any]]:
        subject = self._subject
        placement = subject.device.placement(subject.graph, subject.executable)
        return [
            {
                **row,
                "device": place.device,
                "reason": place.reason,
                "cause": blamed.get(node.index),
                "range": self._standard.ranges.of_node(node),
                "limits": _limits(subject, node),
            }
            for node, row, place in zip(subject.graph.nodes, survey.rows, placement, strict=True)
        ]


def _limits(subject: Subject, node: Node[Any]) -> list[float] | None:
    info = subject.precision(node)
    return [info.smallest_normal, info.largest] if info.is_float else None


def _findings(symptoms: Iterable[Symptom]) -> list[Finding]:
    return [Finding(group[0], [symptom.node for symptom in group]) for group in grouped(symptoms)]


def _note(found: Finding, message: str) -> dict[str, Any]:
    return {
        **identity(found.symptom.node),
        "cause": found.symptom.cause,
        "message": message,
        "nodes": list(dict.fromkeys(node.index for node in found.nodes)),
    }


def _entry(found: Finding) -> dict[str, Any]:
    return _note(found, found.symptom.message) | {
        "error_alone": None if found.alone is None else for_json(found.alone),
        "error_without": None if found.without is None else for_json(found.without),
    }
