"""One device's verdict over all the sets of inputs, and the reasons for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from webnn_py.comparison.blame import Finding, Inquiry, findings
from webnn_py.comparison.experiments import Experiments
from webnn_py.comparison.observations import Observations
from webnn_py.comparison.originals import Conversion, Cost
from webnn_py.comparison.outputs import OutputSummary
from webnn_py.comparison.survey import Survey
from webnn_py.comparison.symptoms import Symptom
from webnn_py.devices.device import Device
from webnn_py.errors import LimitError, NotSupportedError
from webnn_py.evaluation.criterion import Criterion, Score, error_of
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.expectations import Expectation
from webnn_py.evaluation.metrics import DEFAULT_MAX_ERROR
from webnn_py.evaluation.sizing import counterparts, node_keys
from webnn_py.evaluation.subjects import Subject
from webnn_py.evaluation.ties import pinned_graph, tie_words
from webnn_py.evaluation.words import error_text
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph


@dataclass(frozen=True)
class Attempt:
    """One set of inputs on the device. `own` has the baseline's outputs for the same graph."""

    place: int
    subject: Subject
    survey: Survey
    actual: list[NDArray]
    expected: Expectation
    own: list[NDArray]
    score: Score
    # The error in a metric that tells apart the sets that the user's one does not.
    smooth_error: float
    # If near ties alone put the error past the bound: those, and the score without them.
    tie: Finding | None = None
    settled: Score | None = None

    @property
    def error(self) -> float:
        return error_of(self.score)


class Assessment:
    """`graphs` has what the device runs for each set. `worst` is the set with the largest error,
    and `examined` the one that the causes are from, whose graph all findings refer to."""

    def __init__(
        self,
        name: str,
        device: Device,
        graphs: Sequence[Graph],
        evidence: Evidence,
        places: Iterable[int] | None = None,
        observations: Observations | None = None,
        weighs: bool = True,
    ) -> None:
        self._evidence, self._criterion = evidence, evidence.criterion
        self._observations, self._weighs = observations, weighs
        if not observations:
            evidence.scales()
        # The first symptom of each node on any set, with its graph.
        self._seen: dict[object, tuple[Graph, Symptom]] = {}
        # The error with all causes undone, if that is known; and the layers that cost most.
        self.remaining: float | None = None
        self.costs: list[Cost] = []
        scores, settled, kept = [], [], list[Attempt]()
        subject = None
        order = evidence.sets.by_size(places)
        last_places = {graphs[place]: place for place in order}
        for place in order:
            if not subject or subject.graph is not graphs[place]:
                subject = Subject(name, device, graphs[place])
            attempt = self._attempt(place, subject, place == last_places[subject.graph])
            scores.append(attempt.score)
            settled.append(attempt.settled or attempt.score)
            rivals = [*kept, attempt]
            kept = [max(rivals, key=key) for key in (_badness, self._tells)]
        self.error = error_of(*scores)
        is_forgiving = self._criterion.max_error is None
        self.is_past = error_of(*(settled if is_forgiving else scores)) > evidence.bound
        self.worst = kept[0]
        self.examined = kept[1] if self.is_past else self.worst
        for one in (attempt, *kept):
            one.subject.forget_executable()
        self.causes = self._causes(self.examined)

    @cached_property
    def outputs(self) -> OutputSummary:
        return OutputSummary(self._evidence.scales())

    @property
    def is_excused(self) -> bool:
        """Whether it passes, although near ties put its error past the bound."""
        return not self.causes and self.error > self._evidence.bound

    def symptoms(self) -> list[Symptom]:
        """Wrong kernels, overflows and near ties. When the device fails, only the set that was
        examined can show an overflow harmless."""
        graph, found = self.examined.subject.graph, []
        twins = cache(lambda other: counterparts(other, graph))
        for other, symptom in self._seen.values():
            node = twins(other).get(symptom.node, graph.nodes[-1] if symptom.is_wrong else None)
            if node and (symptom.is_wrong or symptom.cause == "tie" or not self.is_past):
                found.append(replace(symptom, node=node))
        if self.is_past:
            seen = self.examined.survey.symptoms.values()
            found += (s for s in seen if s.cause == "overflow" and not s.is_wrong)
        return found

    def _tells(self, attempt: Attempt) -> tuple[bool, tuple[float, float]]:
        return attempt.error > self._evidence.bound and not attempt.tie, _badness(attempt)

    def _attempt(self, place: int, subject: Subject, is_last: bool) -> Attempt:
        evidence, graph = self._evidence, subject.graph
        baseline, inputs = evidence.on_baseline(graph, place), evidence.sets.given(place)
        on_node = partial(evidence.progress, f"{subject.name}: {evidence.sets.names[place]}", 1)
        watch = self._observations.watcher(place) if self._observations else None
        survey = Survey(subject, baseline, inputs, on_node, watch)
        if is_last:
            subject.forget_steps()
        own = survey.expected if baseline.is_stepwise else baseline.outputs(inputs)
        if evidence.originals[place] is graph:
            with evidence.sets.naming(place):
                expected = self._criterion.expectation(graph, survey.tracer, own, inputs)
            evidence.take_in(place, expected)
        else:
            expected = evidence.observe(place)
        if self._observations and watch:
            self._observations.complete(place)
        actual = subject.outputs(inputs)
        self.outputs.add(actual, expected)
        score = evidence.score(actual, expected)
        guide = (
            score
            if self._criterion.is_smooth
            else evidence.score(actual, expected, self._criterion.smoothed())
        )
        attempt = Attempt(place, subject, survey, actual, expected, own, score, error_of(guide))
        attempt = self._with_ties(attempt) if attempt.error > evidence.bound else attempt
        keys = node_keys(graph)
        for symptom in survey.symptoms.values():
            if symptom.is_wrong or symptom.cause == "overflow":
                self._seen.setdefault(
                    (keys[symptom.node.index], symptom.is_wrong), (graph, symptom)
                )
        if attempt.tie:
            self._seen.setdefault("tie", (graph, attempt.tie.symptom))
        return attempt

    def _with_ties(self, attempt: Attempt) -> Attempt:
        subject, ties, evidence = attempt.subject, attempt.survey.ties, self._evidence
        if not ties:
            return attempt
        try:
            pinned = Subject(subject.name, subject.device, pinned_graph(subject.graph))
            outputs, flips = ties.run_pinned(pinned, evidence.sets[attempt.place]) or ([], {})
        except (LimitError, NotSupportedError):  # The cuts have a type that it takes only inside.
            return attempt
        settled = evidence.score(outputs, attempt.expected) if flips else attempt.score
        if (without := error_of(settled)) > evidence.bound:
            return attempt
        first, count = next(iter(flips)), sum(flips.values())
        message = (
            f"{tie_words(first)} went the other way, as it rightly may ({count:,} in all); "
            f"without that the error is {error_text(without)}, not {error_text(attempt.error)}"
        )
        tie = Finding(Symptom(first, "tie", message), list(flips), attempt.error, without)
        return replace(attempt, tie=tie, settled=settled)

    def _causes(self, attempt: Attempt) -> list[Finding]:
        causes = self._explain(attempt) if self.is_past else []
        if self._criterion.strict:
            known = {node for found in causes for node in found.nodes}
            causes += findings(s for s in self.symptoms() if s.is_wrong and s.node not in known)
        return sorted(causes, key=lambda f: (f.symptom.cause == "drift", f.symptom.node.index))

    def _explain(self, attempt: Attempt) -> list[Finding]:
        subject, evidence, bound = attempt.subject, self._evidence, self._evidence.bound
        if attempt.tie:
            self.remaining = attempt.tie.without
            return [attempt.tie]
        own = attempt.expected.with_values(attempt.own)
        is_converted = evidence.originals[attempt.place] is not subject.graph
        own_error = error_of(evidence.score(attempt.actual, own)) if is_converted else attempt.error
        causes = []
        if not attempt.smooth_error:
            message = f"the outputs are as expected, but {self._criterion.name} gives no 0 for them"
            last = subject.graph.nodes[-1]
            return [Finding(Symptom(last, "metric", message), [last], attempt.error)]
        if is_converted:
            error = error_of(evidence.score(attempt.own, attempt.expected))
            if error > bound / 2 or own_error <= bound / 2:
                causes.append(self._conversion(attempt, error))
        if not causes or own_error > bound / 2:

            def measure(criterion: Criterion, outputs: Sequence[NDArray]) -> float:
                return error_of(evidence.score(outputs, own, criterion))

            guide = self._criterion
            if not guide.is_smooth or attempt.error <= bound:
                guide = guide.smoothed(
                    min(measure(guide.smoothed(), attempt.actual) / 2, DEFAULT_MAX_ERROR)
                )
            on_run = partial(evidence.progress, f"{subject.name}: looking for the cause")
            baseline, inputs = evidence.on_baseline(subject.graph), evidence.sets[attempt.place]
            experiments = Experiments(
                subject, baseline, inputs, attempt.survey, on_run, partial(measure, guide)
            )
            reported = (
                experiments
                if guide is self._criterion
                else experiments.measuring(partial(measure, self._criterion))
            )
            inquiry = Inquiry(experiments, guide.bound, reported, bound)
            causes += inquiry.causes(measure(guide, attempt.actual), own_error, self._weighs)
            self.remaining = None if is_converted else inquiry.remaining
        return causes

    def _conversion(self, attempt: Attempt, error: float) -> Finding:
        evidence, graph = self._evidence, attempt.subject.graph
        inputs, criterion = evidence.sets.given(attempt.place), self._criterion

        def measure(criterion: Criterion, trial: Graph) -> float:
            evidence.progress("looking for the layers that cost most")
            outputs = evidence.on_baseline(trial).outputs(inputs)
            return error_of(evidence.score(outputs, attempt.expected, criterion))

        original = evidence.on_baseline(evidence.originals[attempt.place])
        conversion = Conversion(evidence.on_baseline(graph), original, inputs)
        guide = criterion if criterion.is_smooth else criterion.smoothed()
        self.costs = conversion.costs(partial(measure, guide), partial(measure, criterion))
        message = f"even in wide arithmetic the error against the original is {error_text(error)}"
        message += " on that set" * (len(evidence.sets) > 1)
        if not self.costs:
            last = graph.nodes[-1]
            message += ", which comes from the types of the inputs; no layer differs"
            return Finding(Symptom(last, "conversion", message), [last], error)
        (node, alone, without), count = self.costs[0], len(conversion.layers)
        message += (
            "; only this layer differs"
            if count == 1
            else f"; of {count:,} layers that differ, this costs most"
        )
        return Finding(Symptom(node, "conversion", message), [node], alone, without)


def _badness(attempt: Attempt) -> tuple[float, float]:
    return attempt.error, attempt.smooth_error
