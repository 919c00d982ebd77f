"""Writing an adapted model, and the proof that the file itself is right on the target."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from webnn_py.adaptation.changes import some_of, title_of
from webnn_py.adaptation.editions import Edition, ModelOrigin, ReadBack, edition_for
from webnn_py.adaptation.figures import error_figures, graph_figures
from webnn_py.adaptation.limits import UnfitError
from webnn_py.adaptation.plans import AdaptationPlan
from webnn_py.comparison import Assessment
from webnn_py.devices.cpu import CPU
from webnn_py.devices.device import Device
from webnn_py.errors import printable
from webnn_py.evaluation.criterion import Score, error_of
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.refusals import general_reason, refusals
from webnn_py.evaluation.subjects import Subject
from webnn_py.evaluation.words import error_text, name_of
from webnn_py.files import drafted, guarded_files
from webnn_py.formats.calls import needs_extended
from webnn_py.formats.target import Target
from webnn_py.graph.equality import is_same_graph
from webnn_py.graph.nodes import Graph, Value

_MAX_CAUSES = 3


@dataclass(frozen=True)
class ProvedPlan:
    """What a job decided, with the scores on each set before and after it."""

    evidence: Evidence
    device: Device
    extended: bool
    plan: AdaptationPlan
    before: Sequence[Score] | None
    after: Sequence[Score]
    report: Mapping[str, Any]


def deliver(proved: ProvedPlan, origin: ModelOrigin, path: Path) -> dict[str, Any]:
    """Gives the report, with the file's own figures. Raises UnfitError if the file fails its proof,
    and then leaves older files as they were."""
    evidence = proved.evidence
    evidence.progress(f"writing {path.name}")
    with np.errstate(all="ignore"):
        edition = edition_for(path, origin, evidence.sets, proved.plan)
        paths = edition.files(path)
        with drafted(paths) as draft:
            # A draft is both written and read, which no other file of a command may be.
            with guarded_files():
                edition.write(draft)
            with guarded_files():
                figures = _FileProof(proved, edition, path).figures(draft)
    return {**proved.report, **figures, **edition.usage(), "files": list(map(str, paths))}


class _FileProof:
    def __init__(self, proved: ProvedPlan, edition: Edition, path: Path) -> None:
        self._proved, self._edition, self._path = proved, edition, path
        self._evidence, self._device = proved.evidence, proved.device
        self._scores: dict[int, Score] = {}
        # The file's graph for each set that counts against the bound, should it be broken.
        self._suspects: dict[int, Graph] = {}
        self._last: Subject | None = None

    def figures(self, draft: Path) -> dict[str, Any]:
        proved, evidence, originals = self._proved, self._evidence, self._edition.originals
        is_extended = any(needs_extended(proved.plan.applied(graph)) for graph in originals)
        # As `check` reads it.
        target = Target(CPU.compute, extended=is_extended, int64=self._device.limits.has_int64)
        evidence.progress(f"reading {self._path.name} back")
        read, warnings = self._edition.reader(draft, target), list(proved.report["warnings"])
        if read is None:
            warnings.append(
                f"{self._path.name} was not read back, because this machine's JavaScript engine "
                "runs no modules; the figures are those of the graph that it was written from"
            )
        figures = self._run(read or proved.plan.built)
        return {
            **figures,
            **error_figures(evidence, proved.before, self._scores),
            "excused_by_ties": self._needs_excuse(),
            "sizes_not_run": [
                dict(sizes) for one, sizes in originals.items() if one not in evidence.sets.graphs
            ],
            "sets_at_other_sizes": [
                name for place, name in enumerate(evidence.sets.names) if place not in self._scores
            ],
            "warnings": warnings,
        }

    def _run(self, read: ReadBack) -> dict[str, Any]:
        """Gives the figures of the file's graph for the first set, unless it is the plan's own."""
        evidence, figures = self._evidence, {}
        for original in self._edition.originals:
            graph, planned = read(original), self._proved.plan.built(original)
            places = [place for place, one in enumerate(evidence.sets.graphs) if one is original]
            if places and is_same_graph(graph, planned):
                self._note(planned, {place: self._proved.after[place] for place in places})
                continue
            self._check(graph, original)
            if places:
                self._note(graph, self._scores_of(graph, places))
            if self._last and original is evidence.original:
                figures = graph_figures(self._last, original)
        return figures

    def _scores_of(self, graph: Graph, places: Sequence[int]) -> dict[int, Score]:
        self._evidence.progress(f"running {self._path.name} on {self._device.name}")
        subject = Subject(self._device.name, self._device, graph)
        if self._device.is_ours:
            _ = subject.executable  # It shares the weights that the last one has prepared.
        self._last = subject
        return dict(zip(places, self._evidence.scores(lambda _: subject, places), strict=True))

    def _note(self, graph: Graph, scores: Mapping[int, Score]) -> None:
        self._scores |= scores
        for place, score in scores.items():
            adds_up = self._evidence.criterion.is_mean or any(t.changed for t in score.values())
            if adds_up or error_of(score) > self._evidence.bound:
                self._suspects[place] = graph

    def _check(self, graph: Graph, original: Graph) -> None:
        sizes = self._edition.originals[original].items()
        where = f" at {', '.join(f'{name}={size}' for name, size in sizes)}" * bool(sizes)
        if not _has_edges_of(graph, original):
            raise self._failure(f"has other inputs or outputs than the model{where}")
        causes: dict[str, list[str]] = {}
        for one in refusals(graph, self._device, self._proved.extended):
            cause = f"{one.operator}: {general_reason(one.reason, one.label, one.operator)}"
            causes.setdefault(cause, []).append(one.label or f"#{one.index}")
        if causes:
            lines = (f"{cause}: {some_of(names)}" for cause, names in causes.items())
            raise self._failure(f"is refused by {title_of(self._device)}{where}:", *lines)

    def _needs_excuse(self) -> bool:
        """Raises if the error is past the bound for any reason but near ties."""
        evidence, error = self._evidence, error_of(*self._scores.values())
        if error <= evidence.bound:
            return False
        graphs = [self._suspects.get(i, graph) for i, graph in enumerate(evidence.sets.graphs)]
        found = Assessment(self._device.name, self._device, graphs, evidence, self._suspects)
        if found.is_excused and math.isfinite(error):
            return True
        symptoms = (cause.symptom for cause in found.causes[:_MAX_CAUSES])
        raise self._failure(
            f"has an {evidence.criterion.title} of {error_text(error, 3)} on "
            f"{title_of(self._device)}, past {evidence.bound:g}, because of:",
            *(f"{name_of(symptom.node)}: {symptom.message}" for symptom in symptoms),
        )

    def _failure(self, words: str, *causes: str) -> UnfitError:
        lines = [f"the adapted graph holds, but written as {self._path.name} it {words}"]
        lines += (f"  {cause}" for cause in causes)
        if self._path.suffix.lower() == ".onnx":
            lines.append("a .safetensors or .mjs file holds the graph as it is, at fixed sizes")
        return UnfitError("\n".join(map(printable, lines)))


def _has_edges_of(graph: Graph, original: Graph) -> bool:
    """Types may differ, and a reader leaves out an input that nothing needs."""
    inputs, outputs = _shapes(original.inputs), _shapes(original.outputs)
    return set(_shapes(graph.inputs)) <= set(inputs) and _shapes(graph.outputs) == outputs


def _shapes(edges: Mapping[str, Value]) -> list[tuple[str, tuple[int, ...]]]:
    return [(name, value.descriptor.shape) for name, value in edges.items()]
