"""Lengthening a plan until the target takes the graph at every size, its engine included."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

from webnn_py.adaptation.changes import place_of
from webnn_py.adaptation.lightening import FOLDED_SHARES, lighter_graph
from webnn_py.adaptation.limits import (
    Acceptance,
    FitLimits,
    UnfitError,
    at_sources,
    change_of,
    narrowed_inputs,
    range_advice,
)
from webnn_py.adaptation.plans import AdaptationPlan, PlanStage
from webnn_py.adaptation.weights import folded_weights
from webnn_py.evaluation.domain import Box
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.refusals import Interview, engine_refusal
from webnn_py.evaluation.sizing import node_keys
from webnn_py.graph.nodes import Graph, Node
from webnn_py.legalization.fitting import Fitter, Rewrite

_MAX_ROUNDS = 6


@dataclass(frozen=True)
class AvoidNodes:
    """A step that rewrites nodes that the limits allow, where they can be."""

    target: Acceptance
    # By the key of each node.
    reasons: Mapping[Hashable, str]
    avoided_rules: Set[str]

    def __call__(self, stage: PlanStage) -> PlanStage:
        pairs = zip(stage.graph.nodes, node_keys(stage.graph), strict=True)
        reasons = {node: self.reasons[key] for node, key in pairs if key in self.reasons}
        fitter = Fitter(self.target.any_refusal, folded_weights, dict(stage.bounds))
        graph, rewrites = fitter.rewritten(stage.graph, reasons, self.avoided_rules)
        done = [change_of(rewrite) for rewrite in rewrites if rewrite.kind]
        if not done or any(map(self.target.refusal, graph.nodes)):
            return stage
        return replace(stage.after(graph, done), bounds=fitter.bounds)


@dataclass(frozen=True)
class LightenWeights:
    """A step for an engine that lacks the memory to prepare them."""

    target: Acceptance
    reason: str
    share: float

    def __call__(self, stage: PlanStage) -> PlanStage:
        fitter = Fitter(self.target.refusal, folded_weights, dict(stage.bounds))
        graph, rewrites = lighter_graph(stage.graph, fitter, self.reason, self.share)
        return replace(stage.after(graph, map(change_of, rewrites)), bounds=fitter.bounds)


class LimitFitting:
    """`plan` is the result so far."""

    def __init__(self, plan: AdaptationPlan, target: Acceptance, evidence: Evidence) -> None:
        self._target, self._evidence = target, evidence
        self._originals = evidence.sets.distinct_graphs()
        # The rules that the nodes with each label have been through, so that none is undone.
        self._tried: dict[str, set[str]] = defaultdict(set)
        graphs, box = list(map(plan.applied, self._originals)), dict(evidence.domain.stated)
        for graph in graphs:
            box = {**narrowed_inputs(graph, target, evidence.domain.measured), **box}
        self.plan, self._before, self._box = plan.then(FitLimits(target, box)), plan, box
        # The ranges of integer inputs that the changes rest on.
        self.box: Box = {} if all(map(target.takes_graph, graphs)) else box

    def fit(self) -> None:
        """Raises UnfitError if something is left that the target refuses."""
        self._evidence.progress("fitting the limits")
        for original in self._originals:
            try:
                self.plan.applied(original)
            except UnfitError as error:
                graph = self._before.applied(original)
                advice = range_advice(graph, self._target, self._box, self._evidence)
                raise UnfitError("\n".join([str(error), *advice])) from None
        for original in () if self._target.device.limits_tell_all else self._originals:
            self._fit_engine(original)

    def _fit_engine(self, original: Graph) -> None:
        device = self._target.device
        for rounds_left in range(_MAX_ROUNDS, -1, -1):
            self._evidence.progress(f"asking {device.name}")
            interview = Interview(graph := self.plan.applied(original), device)
            if not (reasons := interview.refused(graph.nodes)):
                return
            remedy = self._lighten if interview.is_too_large else self.avoid
            if not rounds_left or not remedy(original, reasons):
                refused = (change_of(Rewrite(*pair)) for pair in reasons.items())
                raise self._target.failure(at_sources(refused, self.plan.stage(original)))

    def _lighten(self, original: Graph, reasons: dict[Node[Any], str]) -> bool:
        tried = {self.plan.stage(original).changes}
        for share in FOLDED_SHARES:
            plan = self.plan.then(LightenWeights(self._target, [*reasons.values()][-1], share))
            stage = plan.stage(original)
            if stage.changes not in tried and not engine_refusal(self._target.device, stage.graph):
                self.plan = plan
                return True
            tried.add(stage.changes)
        return False

    def avoid(self, original: Graph, reasons: dict[Node[Any], str]) -> bool:
        """Rewrite nodes of what one size has become, at every size. Says whether any could be."""
        before = self.plan.stage(original)
        keys = node_keys(before.graph)
        labels = {place_of(node): node.label for node in before.graph.nodes}
        avoided = {words for node in reasons for words in self._tried[node.label]}
        by_key = {keys[node.index]: reason for node, reason in reasons.items()}
        plan = self.plan.then(AvoidNodes(self._target, by_key, avoided))
        if not (done := plan.stage(original).changes[len(before.changes) :]):
            return False
        for change in done:
            self._tried[labels[change.place]].add(change.words)
        self.plan = plan
        return True
