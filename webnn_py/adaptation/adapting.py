"""`adapt`: a graph that its target takes and computes accurately, and the proof of that."""

import copy
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from webnn_py.adaptation.changes import Change, grouped_changes, title_of
from webnn_py.adaptation.delivery import ProvedPlan, deliver
from webnn_py.adaptation.editions import ModelOrigin, check_edition_name
from webnn_py.adaptation.figures import error_figures, graph_figures
from webnn_py.adaptation.fitting import LimitFitting
from webnn_py.adaptation.float16 import HalfFitting
from webnn_py.adaptation.limits import Acceptance, UnfitError
from webnn_py.adaptation.overflows import OverflowSearch
from webnn_py.adaptation.plans import AdaptationPlan
from webnn_py.adaptation.rescaling import is_rescaling
from webnn_py.adaptation.sources import source_node
from webnn_py.api.context import MLContext, build_on, device_of, is_extended
from webnn_py.api.graph import MLGraph
from webnn_py.api.loading import Model, file_of
from webnn_py.builder.calls import Call
from webnn_py.comparison import Assessment, Finding
from webnn_py.devices.cpu import CPU
from webnn_py.devices.device import Device
from webnn_py.errors import LimitError, NotSupportedError, OperationError, RefusalError, printable
from webnn_py.evaluation.criterion import DEFAULT_METRIC, Criterion, MetricChoice, Score, error_of
from webnn_py.evaluation.domain import Box
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import Feeds, InputSets, sizing_for
from webnn_py.evaluation.refusals import past_limits
from webnn_py.evaluation.sizing import Running
from webnn_py.evaluation.subjects import Subject
from webnn_py.evaluation.ties import has_steps
from webnn_py.evaluation.words import error_text, name_of
from webnn_py.graph.nodes import Graph, Node
from webnn_py.operators.arguments import refuse, to_bool
from webnn_py.operators.conversion import Cast
from webnn_py.operators.movement import Concat, Identity
from webnn_py.probing import calibrated

_MAX_REPAIRS = 4
_MAX_CAUSES = 3
# Under a metric that moves in steps, each try aims at half the smooth error of the last.
_MAX_TRIES, _FIRST_AIM = 8, 0.04
_MEASURED_KINDS = ("mask", "scale", "epsilon", "float16", "float32")
_ENGINE_FAULTS = ("tolerance", "nan", "fusion", "inexact")


class Adaptation:
    """What `adapt` made. `graph` is built for the context that was given, at the sizes of the
    first set of inputs."""

    def __init__(self, graph: MLGraph, proved: ProvedPlan, origin: ModelOrigin) -> None:
        self.graph, self._proved, self._origin = graph, proved, origin

    def to_dict(self) -> dict[str, Any]:
        """The changes and the measured errors, as JSON."""
        return copy.deepcopy(dict(self._proved.report))

    def export(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        """Write .onnx, .mjs, .js or .safetensors. From an ONNX `Model` to .onnx, that is the model
        itself with the changes, and its dimensions stay free. The file is read back and proved on
        the same inputs, and gives the report with its own figures. Raises NotSupportedError if
        that proof fails, which leaves older files whole."""
        with Call("export"):
            if not isinstance(path, str | os.PathLike):
                raise refuse("path", "a path", path)
            check_edition_name(Path(path))
            report = deliver(self._proved, self._origin, Path(path))
        for warning in report["warnings"][len(self._proved.report["warnings"]) :]:
            warnings.warn(warning, stacklevel=2)
        return copy.deepcopy(report)


def adapt(
    graph: MLGraph | Model,
    context: MLContext,
    inputs: Feeds | Sequence[Feeds] | None = None,
    float16: bool = False,
    max_error: float | None = None,
    *,
    ranges: Mapping[str, tuple[int, int]] | None = None,
    metric: MetricChoice = DEFAULT_METRIC,
    only: str | Sequence[str] | None = None,
    mask: str | None = None,
) -> Adaptation:
    """Change a graph, built on any context, until this context takes it and computes it accurately.

    `inputs`, `metric`, `max_error`, `only` and `mask` are as in `compare`. With `float16`,
    as much of the graph as the bound allows is put in float16. `ranges` has the least and the
    greatest value that integer inputs can have. Raises NotSupportedError if no change is enough,
    or if one needs real inputs or a range that it was not given.
    """
    with Call("adapt"):
        sizing = sizing_for("graph", graph)
        if not isinstance(context, MLContext):
            raise refuse("context", "an MLContext", context)
        criterion = Criterion.of(metric, max_error, only, mask)
        evidence = Evidence(InputSets.of(sizing, inputs), criterion, stated_ranges=ranges)
        origin = ModelOrigin(file_of(graph) if isinstance(graph, Model) else None)
        device, is_halved = device_of(context), to_bool("float16", float16)
        job = Job(evidence, device, is_extended(context), is_halved, origin.is_onnx)
    proved = job.prove()
    for warning in proved.report["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return Adaptation(build_on(context, proved.plan.applied(evidence.original)), proved, origin)


@dataclass
class _Proof:
    """A plan on the target, with its error on each set."""

    plan: AdaptationPlan
    changes: list[Change]
    scores: Sequence[Score]
    # The ranges of integer inputs that its types rest on.
    box: Box
    # Why the error is past the bound, if it is.
    causes: Sequence[Finding] = ()
    # The set whose graph the causes are in.
    examined: int = 0
    is_excused: bool = False
    # Whether it fails, and would also on a faultless device that rounds alike.
    is_rounding: bool = False

    @property
    def error(self) -> float:
        return error_of(*self.scores)


@dataclass
class Job:
    evidence: Evidence
    device: Device
    extended: bool
    float16: bool
    # Whether the result may be the user's own file, edited.
    is_edited: bool = False
    _cautions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._bound, self._originals = self.evidence.bound, self.evidence.sets.distinct_graphs()
        self.evidence.domain.check_stated()

    def run(self) -> tuple[AdaptationPlan, Mapping[str, Any]]:
        proved = self.prove()
        return proved.plan, proved.report

    def prove(self) -> ProvedPlan:
        """Raises UnfitError if no change is enough."""
        if self.float16 and "float16" not in self.device.limits.boundary("constant").types:
            raise UnfitError(f"float16 was asked for, but {title_of(self.device)} takes no float16")
        with Call("adapt"), np.errstate(all="ignore"):
            self.device = calibrated(self.device)
            self._halving = halving = HalfFitting(self.device, self.evidence, self.float16)
            halving.measure_early()
            before = self._scores_before()
            proof = self._best_proof(halving, before)
            if not self._holds(proof):
                raise self._failure(proof)
            proof.plan.forget_earlier_stages()
            box = self._box(proof, halving.is_needed)
            report = self._report(proof, before, box, halving.is_needed)
        return ProvedPlan(
            self.evidence, self.device, self.extended, proof.plan, before, proof.scores, report
        )

    def _best_proof(self, halving: HalfFitting, before: Sequence[Score] | None) -> _Proof:
        if not halving.is_needed:
            proof = self._proved(halving.plain, before)
            if halving.coarse and not self._holds(proof):
                changes = (one.changes(self._originals) for one in (halving.plain, halving.joined))
                if next(changes) != next(changes):
                    return self._best_of([proof, self._proved(halving.joined)])
            return proof
        plain, is_safe = None, False
        is_accurate = before is not None and error_of(*before) <= self._bound
        may_stay = is_accurate and halving.has_halves  # It may have been adapted already.
        if may_stay or (not halving.must_convert and (is_accurate or before is None)):
            plain = self._proved(halving.plain, before)
            is_safe = (
                self._holds(plain) and halving.has_headroom() and self._search(plain).stays_finite()
            )
            if is_safe and not (halving.must_convert and self._wide_nodes(plain)):
                return plain
        proof = self._in_float16(halving)
        if not plain:
            return proof
        # If making room for other inputs fails on the given ones, the model is better as it is.
        is_worse = plain.error <= self._bound and not self._holds(proof)
        gains_nothing = is_safe and self._wide_nodes(proof) >= self._wide_nodes(plain)
        return plain if is_worse or gains_nothing else proof

    def _wide_nodes(self, proof: _Proof) -> int:
        """Those that compute on float32. A model in float16 still has casts and scales at its
        edges, and extends its caches there."""
        return sum(
            any(value.descriptor.data_type == "float32" for value in node.given_inputs)
            for original in self._originals
            for node in proof.plan.applied(original).nodes
            if not isinstance(node.op, Cast | Concat | Identity) and not is_rescaling(node)
        )

    def _search(self, proof: _Proof) -> OverflowSearch:
        return OverflowSearch(self._on_target(proof.plan), self.evidence)

    def _on_target(self, plan: AdaptationPlan) -> Running:
        return lambda original: Subject(self.device.name, self.device, plan.built(original))

    def _need_real_inputs(self) -> None:
        if random := self.evidence.sets.random:
            raise NotSupportedError(
                f"{title_of(self.device)} needs changes that rest on the ranges of the model's "
                f"values, and random inputs do not show those. Give real inputs for "
                f"{printable(', '.join(random))}, with --input FOLDER or in Python inputs="
            )
        self.evidence.check_numbers()

    def _box(self, proof: _Proof, has_halves: bool) -> Box:
        """The range of each input for which the graph holds, as far as anything limits it."""
        rests_on_ranges = _rests_on_ranges(proof.changes)
        if rests_on_ranges:
            self._need_real_inputs()
        if self.evidence.sets.random or not (has_halves or rests_on_ranges):
            return proof.box
        box = (search := self._search(proof)).safe_box()
        culprit = search.culprit and self._source(proof, search.culprit, search.culprit_place)
        if box is None and culprit and rests_on_ranges:
            raise UnfitError(
                f"no change keeps {title_of(self.device)} from overflowing on inputs within the "
                f"range of yours, because of:\n  {printable(name_of(culprit))}: "
                "its values are too large for float16, at any scale that suits the given inputs"
            )
        if culprit:
            others = "only within the stated ranges" if box else "within no range that was tried"
            self._cautions.append(
                f"{name_of(culprit)} overflows on some inputs within the range of yours, so "
                f"the file holds for your sets, and for others {others}"
            )
        return proof.box if box is None else box

    def _source(self, proof: _Proof, node: Node[Any], place: int) -> Node[Any]:
        original = self.evidence.originals[place]
        return source_node(node.index, proof.plan.applied(original), original)

    def _holds(self, proof: _Proof) -> bool:
        return proof.is_excused or proof.error <= self._bound

    def _scores(self, plan: AdaptationPlan) -> list[Score]:
        self.evidence.progress(f"running on {self.device.name}")
        return self.evidence.all_scores(self._on_target(plan))

    def _scores_before(self) -> list[Score] | None:
        """None if the target does not run the original."""
        if any(past_limits(graph, self.device.limits) for graph in self._originals):
            return None
        try:
            return self._scores(AdaptationPlan())
        except (LimitError, OperationError, RefusalError):
            return None

    def _in_float16(self, halving: HalfFitting) -> _Proof:
        if halving.must_convert:
            self._need_real_inputs()

        def choose() -> tuple[_Proof, Sequence[Score]]:
            proof = self._accepted(halving)
            return proof, [] if proof.is_excused else proof.scores

        return self.evidence.learn(choose, self._bound)[0]

    def _accepted(self, halving: HalfFitting) -> _Proof:
        """A search follows a smooth metric, and goes no further than the user's one needs."""
        evidence, criterion = self.evidence, self.evidence.criterion
        trials = self.device if self.device.compiles_quickly else self.device.twin or CPU
        guide = criterion if criterion.is_smooth else criterion.smoothed(math.inf)
        for _ in range(_MAX_TRIES):
            plan = halving.fitted(guide, trials, self.is_edited)
            if not self._changes_nothing(plan):
                self._need_real_inputs()
            if guide is criterion or evidence.seen_error(plan.on(trials)) <= self._bound:
                break
            reached = evidence.seen_error(plan.on(trials), guide)
            if not 0 < reached <= guide.bound:
                break
            guide = guide.smoothed(min(reached / 2, _FIRST_AIM))
        return self._proved(plan)

    def _changes_nothing(self, plan: AdaptationPlan) -> bool:
        return all(plan.applied(original) is original for original in self._originals)

    def _proved(self, plan: AdaptationPlan, before: Sequence[Score] | None = None) -> _Proof:
        """Fit the limits, and then write otherwise what the engine computes wrongly."""
        fitting = LimitFitting(plan, Acceptance(self.device, self.extended), self.evidence)
        proofs = []
        for _ in range(_MAX_REPAIRS):
            fitting.fit()
            plan = fitting.plan
            scores = before if before and self._changes_nothing(plan) else self._scores(plan)
            proofs.append(proof := _Proof(plan, plan.changes(self._originals), scores, fitting.box))
            if self._holds(proof):
                break
            proof.is_rounding = self._is_rounding(plan)
            if proof.is_rounding and self._needs_no_diagnosis(proof):
                break
            original, faults = self._diagnose(proof)
            if (proof.is_rounding and self.device.twin) or not fitting.avoid(original, faults):
                break
        return self._best_of(proofs)

    def _best_of(self, proofs: Sequence[_Proof]) -> _Proof:
        return min(proofs, key=lambda proof: (not self._holds(proof), proof.error))

    def _is_rounding(self, plan: AdaptationPlan) -> bool:
        if twin := self.device.twin:
            return error_of(*self.evidence.all_scores(plan.on(twin))) > self._bound
        return self.device.is_ours

    def _needs_no_diagnosis(self, proof: _Proof) -> bool:
        """Where every node loses digits, none is the cause. But a NaN has one, and near ties may
        excuse an output that moves in steps."""
        may_tie = any(has_steps(node) for graph in self._originals for node in graph.nodes)
        return self._halving.lacks_only_digits and math.isfinite(proof.error) and not may_tie

    def _diagnose(self, proof: _Proof) -> tuple[Graph, dict[Node[Any], str]]:
        """Gives the original at one size, and the nodes that the engine is at fault for there."""
        evidence, count = self.evidence, len(proof.scores)
        failed = [i for i in range(count) if error_of(proof.scores[i]) > self._bound]
        places = None if evidence.criterion.is_mean or not failed else failed
        graphs = list(map(cache(proof.plan.built), evidence.originals))
        found = Assessment(self.device.name, self.device, graphs, evidence, places, weighs=False)
        proof.causes, proof.examined = found.causes, found.examined.place
        # No near tie makes an infinity.
        proof.is_excused = found.is_excused and math.isfinite(proof.error)
        faults = (cause for cause in found.causes if cause.symptom.cause in _ENGINE_FAULTS)
        nodes = (node for cause in faults for node in cause.nodes)
        original = evidence.originals[found.examined.place]
        return original, dict.fromkeys(nodes, "the target computes it wrongly")

    def _failure(self, proof: _Proof) -> UnfitError:
        *others, (_, name) = sorted(
            zip(map(error_of, proof.scores), self.evidence.sets.names, strict=True)
        )
        place = f" on {name} (at most {error_text(others[-1][0])} on the others)" if others else ""
        place = "" if self.evidence.criterion.is_mean else place
        lines = [
            f"no change brings the {self.evidence.criterion.title} on {title_of(self.device)} "
            f"within {self._bound:g}; the best reached is {error_text(proof.error, 3)}"
            f"{printable(place)}, because of:"
        ]
        coarse = self._halving.coarse if proof.is_rounding and math.isfinite(proof.error) else {}
        for words, count in coarse.items() if self._halving.lacks_only_digits else ():
            lines.append(f"  nodes that {words} ({count:,}): no scale brings back lost digits")
        for cause in proof.causes[:_MAX_CAUSES]:
            blamed = (cause.symptom.node, *cause.nodes)
            first, *rest = dict.fromkeys(self._source(proof, n, proof.examined) for n in blamed)
            more = f" and {len(rest):,} more" * bool(rest)
            is_same = (first.op.name, first.label) == (blamed[0].op.name, blamed[0].label)
            how = "" if is_same else ", as adapted"
            lines.append(printable(f"  {name_of(first)}{more}{how}: {cause.symptom.message}"))
        if coarse:
            lines.append(
                "give a larger --max-error if that is good enough, or a --metric of your task"
                + "; or try --float16, if the target keeps more digits of that type"
                * self._halving.is_float16_finer
            )
        return UnfitError("\n".join(lines))

    def _report(
        self, proof: _Proof, before: Sequence[Score] | None, box: Box, has_halves: bool
    ) -> dict[str, Any]:
        evidence, sets = self.evidence, self.evidence.sets
        cautions = list(self._cautions)
        if has_halves and sets.random:
            cautions.append(
                f"float16 was enough on seeded random values for {', '.join(sets.random)}, but "
                "real data may need changes; give real inputs"
            )
        elif self._halving.coarse and sets.random:
            cautions.append(
                f"nodes that {' or '.join(self._halving.coarse)} kept enough digits on seeded "
                f"random values for {', '.join(sets.random)}, but may not on real data; "
                "give real inputs"
            )
        if has_halves and (empty := evidence.all_nan()):
            cautions.append(f"nothing was proved of {empty[0]!r}, which is NaN on these inputs")
        floats = (name for name in box if evidence.domain.types[name].is_float)
        return {
            "device": self.device.description,
            "changes": grouped_changes(proof.changes),
            "metric": evidence.criterion.name,
            "max_error": self._bound,
            **error_figures(evidence, before, dict(enumerate(proof.scores))),
            "excused_by_ties": proof.is_excused,
            "random_inputs": sets.random,
            "rests_on_ranges": _rests_on_ranges(proof.changes),
            "input_ranges": {
                name: list(box[name][:2]) for name in evidence.domain.types if name in box
            },
            "two_valued": [name for name in floats if box[name].is_whole],
            **graph_figures(self._on_target(proof.plan)(evidence.original), evidence.original),
            "warnings": cautions,
        }


def _rests_on_ranges(changes: list[Change]) -> bool:
    return any(c.kind in _MEASURED_KINDS or c.is_measured for c in changes)
