"""Blame by experiment: a node is to blame if undoing its error brings the outputs back.

The survey's symptoms name the suspects, and experiments convict or clear them a group at a time.
What they leave unexplained is searched for by halving the graph.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from webnn_py.comparison.experiments import Experiments
from webnn_py.comparison.symptoms import Symptom
from webnn_py.evaluation.searches import narrowed, shortest_run
from webnn_py.evaluation.subjects import Live
from webnn_py.evaluation.words import error_text, kind_of, name_of, number
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node, Value, prune
from webnn_py.operators.conversion import Cast
from webnn_py.operators.elementwise import Abs, Neg

# Each search by halving takes some twenty runs of the graph.
_MAX_SEARCHES = 4
# Symptoms of one kind, and the nodes that are undone to leave only those.
_Convicted: TypeAlias = tuple[list[Symptom], set[int]]


@dataclass(frozen=True)
class Finding:
    """A symptom, with the later nodes that have the same one."""

    symptom: Symptom
    nodes: Sequence[Node[Any]]
    # The error of the outputs if only this is left, and if only this is undone.
    alone: float | None = None
    without: float | None = None


def grouped(symptoms: Iterable[Symptom]) -> list[list[Symptom]]:
    """Those that repeat from layer to layer, in the order of the first of each."""
    groups = defaultdict(list)
    for symptom in sorted(symptoms, key=lambda symptom: symptom.node.index):
        operator, label = kind_of(symptom.node)
        groups[symptom.cause, symptom.is_wrong, operator, symptom.is_wrong or label].append(symptom)
    return list(groups.values())


def findings(symptoms: Iterable[Symptom]) -> list[Finding]:
    return [Finding(group[0], [symptom.node for symptom in group]) for group in grouped(symptoms)]


def _only_moves(node: Node[Any]) -> bool:
    """Whether it moves or picks elements, and so passes on what was lost before it."""
    picks = node.op.selects or isinstance(node.op, Abs | Cast | Neg)
    return node.op.moves or (picks and node.output.type.is_float)


class Inquiry:
    """The search follows `experiments` and `bound`, whose metric is smooth. The figures that it
    gives, and whether they are enough, are those of `reported` and `allowed`, the user's own."""

    def __init__(
        self, experiments: Experiments, bound: float, reported: Experiments, allowed: float
    ) -> None:
        self._reported, self._allowed = reported, allowed
        self._experiments, self._survey = experiments, experiments.survey
        self._nodes = experiments.subject.graph.nodes
        self._producers = {value: node for node in self._nodes for value in node.outputs}
        self._readers: dict[Value, list[Node[Any]]] = defaultdict(list)
        for node in self._nodes:
            for value in node.given_inputs:
                self._readers[value].append(node)
        self._bound = bound
        # The error that is left when all the causes found are undone.
        self.remaining = 0.0

    def causes(self, error: float, reported_error: float, weighs: bool) -> list[Finding]:
        """Why the graph, compiled whole, has this error. If it `weighs` the causes, each gets its
        figures, which take two more runs."""
        stepwise = self._experiments.undoing(set())
        if stepwise <= min(self._bound, error / 2):
            return [self._when_compiled(error, reported_error)]
        if stepwise <= self._bound:
            self._bound = stepwise / 2
            self._allowed = min(self._allowed, self._reported.undoing(set()) / 2)
        found, undone = self._convict_suspects()
        for _ in range(_MAX_SEARCHES):
            left = self._experiments.undoing(undone)
            threshold = max(self._bound, min(left, 1) / 2)
            if left <= self._bound or not (hidden := self._search(undone, threshold)):
                break
            found.append(([hidden], set(range(len(self._nodes))) - {hidden.node.index}))
            undone |= self._reach([hidden])
        self.remaining = self._reported.undoing(undone)
        findings = [
            Finding(
                self._at_its_source(group[0]),
                [self._at_its_source(symptom).node for symptom in group],
                self._reported.undoing(others) if weighs else None,
                self._reported.undoing(self._reach(group)) if weighs else None,
            )
            for group, others in found
        ]
        findings.sort(key=lambda finding: finding.symptom.node.index)
        is_explained = findings and self.remaining <= self._allowed
        return findings if is_explained else [*findings, self._drift(undone)]

    def _convict_suspects(self) -> tuple[list[_Convicted], set[int]]:
        """Undo every suspect, and put groups of them back on the device. Gives the groups that do
        harm, and the nodes that must be undone for them."""
        suspects = list(self._survey.symptoms.values())
        everything = self._reach(suspects)
        threshold = max(self._bound, 2 * self._experiments.undoing(everything))

        def all_but(symptoms: Iterable[Symptom]) -> set[int]:
            return everything - {symptom.node.index for symptom in symptoms}

        def is_harmful(symptoms: Iterable[Symptom]) -> bool:
            return self._experiments.undoing(all_but(symptoms)) > threshold

        def convict(groups: list[list[Symptom]]) -> None:
            # Back on the device, a reader of a harmful value would only repeat that harm.
            groups = grouped(s for group in groups for s in group if s.node.index not in undone)
            if not groups or not is_harmful(symptom for group in groups for symptom in group):
                return
            if len(groups) > 1:
                convict(groups[: len(groups) // 2])
                convict(groups[len(groups) // 2 :])
                return
            (group,) = groups
            # If it takes several together, the earlier ones have their share of the blame.
            culprit, *others = narrowed(group, is_harmful)
            first = 0 if others else group.index(culprit)
            found.append((group[first:], all_but(group[first:])))
            undone.update(self._reach(group[first:]))

        found: list[_Convicted] = []
        undone: set[int] = set()
        convict(grouped(suspects))
        return found, undone

    def _reach(self, symptoms: Iterable[Symptom]) -> set[int]:
        """The nodes to undo for these symptoms. A value that the device cannot hold has to stay
        wide from the node that makes it to those that use it up."""
        reached, rows = set[int](), self._survey.rows
        for symptom in symptoms:
            reached.add(symptom.node.index)
            if symptom.cause in ("cancellation", "rounding"):
                reached.update(node.index for node in self._sources(symptom.node))
            is_hidden = self._survey.symptoms.get(symptom.node.index) is not symptom
            carries_on = is_hidden or symptom.cause in ("overflow", "underflow")
            pending = list(symptom.node.outputs) if carries_on else []
            seen = set(pending)
            while pending:
                for reader in self._readers[pending.pop()]:
                    reached.add(reader.index)
                    is_flushed = is_hidden and rows[reader.index]["isolated"]["flushed"]
                    passes_on = is_flushed or _only_moves(reader)
                    for value in reader.outputs:
                        if value not in seen and (passes_on or value in self._survey.misfits):
                            seen.add(value)
                            pending.append(value)
        return reached

    def _sources(self, node: Node[Any]) -> list[Node[Any]]:
        """The nodes that computed its float operands, and those that moved them here."""
        found: dict[Node[Any], None] = {}
        pending = [node]
        while pending:
            for value in pending.pop().given_inputs:
                source = self._producers.get(value)
                if source and source not in found and value.descriptor.type.is_float:
                    found[source] = None
                    pending += [source] if _only_moves(source) else []
        return list(found)

    def _at_its_source(self, symptom: Symptom) -> Symptom:
        """Digits are lost where a result is rounded, although it shows only at a later node."""
        is_seen = self._survey.symptoms.get(symptom.node.index) is symptom
        if not is_seen or symptom.cause not in ("cancellation", "rounding"):
            return symptom
        rows = self._survey.rows
        losses = {
            node: rows[node.index]["isolated"]["absolute"]
            for node in self._sources(symptom.node)
            if not _only_moves(node) or isinstance(node.op, Cast)
        }
        if not any(losses.values()):
            return replace(symptom, message=f"it {symptom.message}")
        source = max(losses, key=losses.__getitem__)
        row, later = rows[source.index], f"and {name_of(symptom.node)} then {symptom.message}"
        if symptom.cause == "rounding" and (count := row["isolated"]["flushed"]):
            lost = f"{count:,} of its results are too small for {row['precision']} and become 0"
            return Symptom(source, "underflow", f"{lost}, {later}")
        lost = f"rounding to {row['precision']} loses up to {number(losses[source])} of its result"
        return Symptom(source, symptom.cause, f"{lost}, {later}")

    def _search(self, undone: set[int], threshold: float) -> Symptom | None:
        """The first node that is past the threshold when it alone runs on the device."""
        everything = set(range(len(self._nodes)))

        def error_of(indices: Sequence[int]) -> float:
            return self._experiments.undoing(everything.difference(indices))

        found = narrowed(sorted(everything - undone), lambda some: error_of(some) > threshold)
        if len(found) != 1:
            return None
        node, error = self._nodes[found[0]], error_of(found)
        seen = self._survey.symptoms.get(node.index)
        if seen and seen.cause not in ("cancellation", "rounding"):
            return seen
        return self._explain(node, error)

    def _explain(self, node: Node[Any], error: float) -> Symptom:
        """Tell underflow from rounding, by giving the node back only its smallest results."""
        experiments, lost = self._experiments, [0.0]
        info = experiments.subject.precision(node)

        def step(other: Node[Any], live: Live) -> list[NDArray]:
            wide = experiments.baseline.step(other, live)
            if other is not node:
                return wide
            own = experiments.subject.step(node, live)
            tiny = [np.abs(x) < info.smallest_normal for x in wide]
            lost.extend(
                float(np.abs(x).max(initial=0, where=t)) for x, t in zip(wide, tiny, strict=True)
            )
            return list(map(np.where, tiny, wide, own))

        if info.is_float and experiments.run(step, node.index) < error / 2:
            limit = f"{info.name}'s smallest normal number, {number(info.smallest_normal)}"
            message = f"results of up to {number(max(lost))} are below {limit}, and lose digits"
            return Symptom(node, "underflow", f"{message} that later nodes need")
        gap = number(self._survey.rows[node.index]["isolated"]["absolute"])
        if accumulator := experiments.subject.stepper.accumulator(node):
            message = f"its {accumulator} accumulator moves its result by up to {gap}"
            return Symptom(node, "accumulator", f"{message}, and later nodes magnify that")
        message = f"rounding to {info.name} moves its result by up to {gap}"
        return Symptom(node, "rounding", f"{message}, and later nodes magnify that")

    def _when_compiled(self, error: float, whole: float) -> Finding:
        """Why the error is so much larger than when the nodes run one at a time."""
        bound, compiling = min(self._bound, error / 2), self._experiments.compiling
        run = shortest_run(range(len(self._nodes)), lambda some: compiling(some) > bound)
        last, stepwise = self._nodes[run[-1]], self._reported.undoing(set())
        if not self._experiments.is_wrong_together(run):
            message = (
                "no node is wrong, but the graph magnifies rounding, so the order of the device's "
                f"sums decides its error: {error_text(whole)} when it is compiled whole, and "
                f"{error_text(stepwise)} when its nodes run one at a time"
            )
            self.remaining = whole
            return Finding(Symptom(last, "drift", message), [last], whole)
        self.remaining = stepwise
        nodes = prune([self._nodes[index] for index in run], last.outputs)
        others = ", ".join(map(name_of, nodes[:-1][-4:])) or "the nodes before it"
        others += f" and {len(nodes) - 5} more" if len(nodes) > 5 else ""
        message = f"it is right on its own, but wrong when the device fuses it with {others}"
        return Finding(
            Symptom(last, "fusion", message), [last], self._reported.compiling(run), stepwise
        )

    def _drift(self, undone: set[int]) -> Finding:
        rows = self._survey.rows
        rounding = [
            n
            for n in self._nodes
            if n.index not in undone and rows[n.index]["isolated"]["absolute"]
        ]
        pairs, rounds = zip(self._nodes, self._survey.accumulated(), strict=True), set(rounding)
        past = (n for n, found in pairs if n in rounds and found.relative > self._bound)
        node = next(past, rounding[-1]) if rounding else self._nodes[-1]
        message = (
            f"slow drift, with no single cause: the rounding of {len(rounding):,} nodes adds up to "
            f"an error of {error_text(self.remaining)}"
        )
        without = None if undone else 0.0
        return Finding(Symptom(node, "drift", message), [node], self.remaining, without)
