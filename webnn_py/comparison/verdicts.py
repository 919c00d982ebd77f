"""One device's verdict over all the sets of inputs, and the reasons for it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from webnn_py.comparison.blame import Finding, Inquiry, findings
from webnn_py.comparison.experiments import Experiments
from webnn_py.comparison.originals import where_they_part
from webnn_py.comparison.survey import Survey
from webnn_py.comparison.symptoms import Symptom
from webnn_py.errors import LimitError, NotSupportedError
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.measures import Difference, measure, output_error
from webnn_py.evaluation.subjects import Subject
from webnn_py.evaluation.ties import pinned_graph, tie_words
from webnn_py.evaluation.words import error_text
from webnn_py.graph.data_types import NDArray


@dataclass(frozen=True)
class Attempt:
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
    fails: bool


class Assessment:
    """`worst` is the set with the largest error, and `examined` the one that the causes are from.
    `remaining` is the error with all of them undone, if that is known."""

    def __init__(
        self, subject: Subject, evidence: Evidence, places: Iterable[int] | None = None
    ) -> None:
        self.subject, self._evidence = subject, evidence
        self._baseline = evidence.on_baseline(subject.graph)
        is_original = evidence.original is subject.graph
        self._original = None if is_original else evidence.on_baseline(evidence.original)
        self._wrong: dict[int, Symptom] = {}
        self._overflows: dict[int, Symptom] = {}
        self.tie: Finding | None = None
        self.remaining: float | None = None
        attempts = map(self._attempt, range(len(evidence.sets)) if places is None else places)
        self.worst = telling = next(attempts)
        for attempt in attempts:
            self.worst = max(self.worst, attempt, key=lambda a: a.error)
            telling = max(telling, attempt, key=lambda a: (a.fails, not a.tie, a.error))
        self.examined = telling if telling.fails else self.worst
        self.causes = self._causes(self.examined)

    @property
    def is_excused(self) -> bool:
        """Whether it passes, although near ties put its error past the bound."""
        return not self.causes and self.worst.tie is not None

    @property
    def overflows(self) -> list[Symptom]:
        """When the device fails, only the set that was examined can show an overflow harmless."""
        seen = self.examined.survey.symptoms if self.examined.fails else self._overflows
        return [symptom for symptom in seen.values() if symptom.cause == "overflow"]

    def _attempt(self, place: int) -> Attempt:
        subject, evidence, baseline = self.subject, self._evidence, self._baseline
        inputs, doing = evidence.sets[place], f"{subject.name}: {evidence.sets.names[place]}"
        survey = Survey(subject, baseline, inputs, partial(evidence.progress, doing, 1))
        own = survey.expected if baseline.is_stepwise else baseline.outputs(inputs)
        expected = self._original.outputs(inputs) if self._original else own
        actual = subject.outputs(inputs)
        error = output_error(actual, expected)
        makers = {value: node for node in subject.graph.nodes for value in node.outputs}
        outputs = {
            name: measure(x, y, subject.precision(makers[value], value).name)
            for (name, value), x, y in zip(
                subject.graph.outputs.items(), actual, expected, strict=True
            )
        }
        tie = self._blame_ties(survey, inputs, expected, error) if error > evidence.bound else None
        self.tie = self.tie or tie
        for index, symptom in survey.symptoms.items():
            if symptom.is_wrong:
                self._wrong.setdefault(index, symptom)
            elif symptom.cause == "overflow":
                self._overflows.setdefault(index, symptom)
        errors = output_error(actual, own), output_error(own, expected)
        fails = error > evidence.bound and not (tie and evidence.max_error is None)
        return Attempt(place, survey, error, outputs, *errors, tie, fails)

    @cached_property
    def _pinned(self) -> Subject:
        return Subject(self.subject.name, self.subject.device, pinned_graph(self.subject.graph))

    def _blame_ties(
        self, survey: Survey, inputs: Mapping[str, NDArray], expected: list[NDArray], error: float
    ) -> Finding | None:
        if not survey.ties:
            return None
        try:
            outputs, flips = survey.ties.run_pinned(self._pinned, inputs) or ([], {})
        except (LimitError, NotSupportedError):  # The cuts have a type that it takes only inside.
            return None
        if not flips or (without := output_error(outputs, expected)) > self._evidence.bound:
            return None
        first, count = next(iter(flips)), sum(flips.values())
        message = (
            f"{tie_words(first)} went the other way, as it rightly may ({count:,} in all); "
            f"without that the error is {error_text(without)}, not {error_text(error)}"
        )
        return Finding(Symptom(first, "tie", message), list(flips), error, without)

    def _causes(self, attempt: Attempt) -> list[Finding]:
        causes = self._explain(attempt) if attempt.fails else []
        known = {node.index for found in causes for node in found.nodes}
        wrong = findings(symptom for index, symptom in self._wrong.items() if index not in known)
        return sorted(
            causes + wrong, key=lambda f: (f.symptom.cause == "drift", f.symptom.node.index)
        )

    def _explain(self, attempt: Attempt) -> list[Finding]:
        subject, evidence = self.subject, self._evidence
        if attempt.tie:
            self.remaining = attempt.tie.without
            return [attempt.tie]
        inputs, causes = evidence.sets[attempt.place], []
        if self._original and (error := attempt.conversion_error) > evidence.bound / 2:
            symptom = where_they_part(self._baseline, self._original, inputs, error)
            causes.append(Finding(symptom, [symptom.node], error, attempt.own_error))
        if not causes or attempt.own_error > evidence.bound / 2:
            on_run = partial(evidence.progress, f"{subject.name}: looking for the cause")
            experiments = Experiments(subject, self._baseline, inputs, attempt.survey, on_run)
            inquiry = Inquiry(experiments, evidence.bound)
            causes += inquiry.causes(attempt.own_error)
            self.remaining = None if self._original else inquiry.remaining
        return causes
