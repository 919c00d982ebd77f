"""Choosing what makes a graph accurate in float16: masks first, then scales, then islands of
float32. Each choice is made once, from all the sizes of the sets that choices may use."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Set
from functools import cache, partial

from webnn_py.adaptation.bfloat16 import KeepConstantsFinite
from webnn_py.adaptation.constants import deciding_nodes, unscalable_nodes
from webnn_py.adaptation.exponents import ExponentProgram, exponents_at, site_keys
from webnn_py.adaptation.halving import Edges
from webnn_py.adaptation.integer_sums import KeepSumsAsFloats
from webnn_py.adaptation.logarithms import StabilizeLogarithms
from webnn_py.adaptation.needs import HalfNeeds, NeedsOf
from webnn_py.adaptation.plans import AdaptationPlan, PlanStage
from webnn_py.adaptation.rescaling import restored_values
from webnn_py.adaptation.scaling import Site
from webnn_py.adaptation.steps import (
    HalveNodes,
    JoinPatterns,
    RaiseEpsilons,
    ReplaceMasks,
    ScaleValues,
    WidenHalves,
    standing_for,
)
from webnn_py.devices.device import Device
from webnn_py.evaluation.criterion import Criterion
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.islands import Candidates, IslandSearch
from webnn_py.evaluation.padding import judged_nodes
from webnn_py.evaluation.ranges import HEADROOM, Sizes
from webnn_py.evaluation.sizing import Running, indices_of, keys_of, node_keys, value_keys
from webnn_py.evaluation.subjects import Subject
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import Graph, Value, float_inputs, float_outputs
from webnn_py.operators.activations import Gelu
from webnn_py.operators.normalization import LayerNormalization

_HALF = DATA_TYPES["float16"]
# An ordinary value should be this many times the least number that the device holds.
_DIGITS = 2**11
# No scale gives up the real inputs' digits for probes that reach more than this much further.
_MAX_STRETCH = 2**8
# An error past this share of the bound leaves too little room for other inputs.
_COMFORT = 0.4
# Joining takes many nodes out of a file that is edited, so there it waits for a larger share.
_EDITED_COMFORT = 0.7


class HalfFitting:
    def __init__(self, device: Device, evidence: Evidence, everywhere: bool) -> None:
        self._device, self._evidence = device, evidence
        self._needs: NeedsOf = cache(partial(HalfNeeds, device, everywhere))
        needs = list(map(self._needs, evidence.sets.distinct_graphs()))
        self.must_convert = any(one.must_convert for one in needs)
        self.has_halves = any(one.has_halves for one in needs)
        self.is_needed = any(one.narrow for one in needs)
        self._may_widen = any(one.typed - one.forced for one in needs)
        # How many nodes lose digits in each way that no scale mends.
        self.coarse = Counter(needs[0].coarse.values())
        self.lacks_only_digits = bool(self.coarse) and not any(one.holds_halves for one in needs)
        self.is_float16_finer = needs[0].is_float16_finer
        # The two plans that need no measured range.
        self.plain = AdaptationPlan().then(KeepConstantsFinite(self._needs))
        self.joined = self.plain.then(JoinPatterns(self._needs, ()))
        self._widened = self.plain.then(WidenHalves(self._needs))
        self._last: tuple[list[int], ReplaceMasks, AdaptationPlan] | None = None

    def measure_early(self) -> None:
        """Measuring the original gives its expected outputs too, which saves a run of each set."""
        if self.is_needed and not self.has_halves and not self._evidence.sets.random:
            self._evidence.sizes(AdaptationPlan().applied)

    def has_headroom(self) -> bool:
        device, evidence = self._device, self._evidence
        for graph, sizes in evidence.sizes(AdaptationPlan().applied).items():
            crowded, _ = sizes.probed.crowded(Subject(device.name, device, graph))
            if crowded and (self._may_widen or crowded - restored_values(graph)):
                return False
        if evidence.sets.random:
            return True
        step, stages = self._masked()[0], map(self._widened.stage, evidence.seen_graphs)
        return not any(step.masking(stage).is_urgent for stage in stages)

    def _masked(self) -> tuple[ReplaceMasks, AdaptationPlan]:
        """They are found again only once more sets have been seen."""
        evidence = self._evidence
        if not self._last or self._last[0] != evidence.seen:
            ends: dict[Hashable, tuple[float, ...]] = {}
            for graph, sizes in evidence.sizes(self._widened.applied).items():
                for value, key in value_keys(graph).items():
                    both = (*ends.get(key, ()), *sizes.probed.get(value, ()))
                    ends[key] = both and (min(both), max(both))
            step = ReplaceMasks(self._needs, ends, evidence.domain.box())
            self._last = list(evidence.seen), step, self._widened.then(step)
        return self._last[1:]

    def fitted(self, criterion: Criterion, trial_device: Device, is_edited: bool) -> AdaptationPlan:
        """It has no steps if there is nothing to do. The criterion must be a smooth one."""
        (_, masked), originals = self._masked(), self._evidence.seen_graphs
        drafted = partial(_Draft, self._needs, self._evidence, trial_device, criterion)

        def count_nodes(plan: AdaptationPlan) -> int:
            return sum(len(plan.applied(original).nodes) for original in originals)

        summed = masked.then(KeepSumsAsFloats(self._needs))
        stable, thorough = (summed.then(StabilizeLogarithms(self._needs, x)) for x in (False, True))
        draft, bound = drafted(stable), criterion.bound
        enough = _COMFORT * bound
        if draft.error > enough and count_nodes(thorough) != count_nodes(stable):
            draft.forget()
            if (other := drafted(thorough)).error < draft.error:
                draft, stable = other, thorough
        has_logarithms = any(node.op.is_logarithm for graph in originals for node in graph.nodes)
        if draft.error > bound and has_logarithms and not self._may_widen:
            # A logarithm shows the least values, so they get the room that was kept for probes.
            draft.forget()
            draft = min(draft, drafted(stable, stretch=1), key=lambda draft: draft.error)
        counts_tried, measured = {count_nodes(stable)}, draft.sizes
        enough = _EDITED_COMFORT * bound if is_edited else enough
        for kept_apart in ((), (Gelu,), (LayerNormalization,)):
            if draft.error <= enough:
                break
            joined = stable.then(JoinPatterns(self._needs, kept_apart))
            if count_nodes(joined) not in counts_tried:
                counts_tried.add(count_nodes(joined))
                draft.forget()
                pairs = {joined.applied(one): stable.applied(one) for one in originals}
                sizes = _carried_over(measured, pairs)
                draft = min(draft, drafted(joined, sizes=sizes), key=lambda draft: draft.error)
            # Joining only some is worth a try where no node can stay in float32.
            enough = math.inf if self._may_widen else bound
        plan = draft.completed(bound)
        return plan if self.must_convert or plan.changes(originals) else AdaptationPlan()


class _Draft:
    """Scales, and the `error` with only the unsafe nodes left in float32. Sets of nodes that hold
    for all sizes are sets of their keys."""

    def __init__(
        self,
        needs: NeedsOf,
        evidence: Evidence,
        device: Device,
        criterion: Criterion,
        before: AdaptationPlan,
        stretch: float = _MAX_STRETCH,
        sizes: Mapping[Graph, Sizes] | None = None,
    ) -> None:
        self._needs, self._evidence, self._device, self._before = needs, evidence, device, before
        self.sizes, originals = sizes or evidence.sizes(before.applied), evidence.seen_graphs
        self._deciding, self._unscalable = set[Hashable](), set[Hashable]()
        for original in originals:
            self._note_large_numbers(before.stage(original))
        evidence.progress("choosing scales")
        program = ExponentProgram()
        for original in originals:
            self._add_to(program, before.stage(original), stretch)
        self._exponents = program.solve()
        self._scaled = before.then(ScaleValues(needs, self._exponents))
        self._guarded, self._spares_islands = self._scaled.then(RaiseEpsilons(needs)), False
        stages = {original: self._guarded.stage(original) for original in originals}
        self._known = {key for stage in stages.values() for key in node_keys(stage.graph)}
        self._unsafe = self._unsafe_nodes(stages.values())
        self._tried: AdaptationPlan | None = None
        candidates = {k: Candidates(s.graph, s.half, s.half - s.forced) for k, s in stages.items()}
        self._search = IslandSearch(candidates, evidence, criterion)
        self.error = self._search.error(self._trial, set(self._unsafe))

    def completed(self, bound: float) -> AdaptationPlan:
        wide = set(self._unsafe)
        if self.error <= bound:
            return self._halved(wide)
        wide = self._search.run(self._trial, wide, self.error, bound)
        changes = self._guarded.changes(self._evidence.seen_graphs)
        has_guards = wide and any(change.kind == "epsilon" for change in changes)
        if has_guards and self._search.error(self._trial, wide, bound) > bound:
            # What was taken for an epsilon may be a term that counts, and that a scale made small.
            self._spares_islands = True
            wide = self._search.run(self._trial, set(self._unsafe), self.error, bound)
        return self._halved(wide)

    def forget(self) -> None:
        """Free the converted weights."""
        self._tried = None

    def _halved(self, wide: Set[Hashable]) -> AdaptationPlan:
        reasons = {key: self._unsafe.get(key, "its rounding moves the outputs") for key in wide}
        plan = self._guarded
        if self._spares_islands:
            plan = self._scaled.then(RaiseEpsilons(self._needs, frozenset(wide)))
        plan = plan.then(HalveNodes(self._needs, reasons, self._known))
        plan.applied(self._evidence.seen_graphs[0])  # While the last trial still has its weights.
        self._tried = plan
        return plan

    def _trial(self, wide: Set[Hashable]) -> Running:
        return self._halved(wide).on(self._device)

    def _note_large_numbers(self, stage: PlanStage) -> None:
        graph, needs, sizes = stage.graph, self._needs(stage.original), self.sizes[stage.graph]
        rounded = graph.inputs.values() if needs.rounds_inputs else ()
        unscalable = unscalable_nodes(graph, sizes, standing_for(needs.forced, graph), rounded)
        self._unscalable |= keys_of(graph, unscalable)
        self._deciding |= keys_of(graph, deciding_nodes(graph, sizes))

    def _add_to(self, program: ExponentProgram, stage: PlanStage, stretch: float) -> None:
        graph, needs, sizes = stage.graph, self._needs(stage.original), self.sizes[stage.graph]
        wide = indices_of(graph, self._deciding) - standing_for(needs.forced, graph)
        half = standing_for(needs.narrow, graph) - wide - indices_of(graph, self._unscalable)
        peaks = {
            value: min(sizes.probed.magnitude(value), stretch * (size or math.inf))
            for value in sizes.probed
            for size in [sizes.magnitude(value)]
        }
        narrow = _narrow_sites(graph, half, needs.edges())
        for index in standing_for(needs.wide_results, graph):
            narrow.difference_update(graph.nodes[index].outputs)
        program.add(graph, narrow, peaks, sizes, needs.least * _DIGITS)

    def _unsafe_nodes(self, stages: Iterable[PlanStage]) -> dict[Hashable, str]:
        """Of the scaled graphs, with the reason for each."""
        found: dict[Hashable, str] = {}
        for stage in stages:
            graph, scaled = self._before.applied(stage.original), stage.graph
            judged = {node.index for node in judged_nodes(scaled, self._evidence.criterion)}
            free = (stage.half - stage.forced) & judged
            crowded, unscalable, deciding = (
                _with_rescaling(graph, scaled, indices).intersection(free)
                for indices in (
                    _crowded(graph, self.sizes[graph], exponents_at(graph, self._exponents)),
                    indices_of(graph, self._unscalable),
                    indices_of(graph, self._deciding),
                )
            )
            # A larger epsilon makes some quotients smaller.
            if crowded and any(change.kind == "epsilon" for change in stage.changes):
                crowded &= _crowded(scaled, self._evidence.sizes(self._guarded.applied)[scaled], {})
            for indices, reason in (
                (crowded, "no scale leaves it headroom"),
                (unscalable, "no scale suits both a large constant and the values beside it"),
                (deciding, "it decides between large numbers, which float16 would merge"),
            ):
                found |= dict.fromkeys(keys_of(scaled, indices), reason)
        return found


def _carried_over(
    measured: Mapping[Graph, Sizes], sources: Mapping[Graph, Graph]
) -> dict[Graph, Sizes] | None:
    """To graphs that compute some of their sources' values by other nodes. None if one has a
    value of its own, which must be measured."""
    if all(value_keys(new).keys() <= value_keys(old).keys() for new, old in sources.items()):
        return {new: measured[old] for new, old in sources.items()}
    return None


def _crowded(graph: Graph, sizes: Sizes, exponents: dict[Site, int]) -> set[int]:
    """The nodes that would lack headroom in float16, even at these scales."""

    def is_crowded(site: Site, value: Value) -> bool:
        peak = sizes.probed.magnitude(value) * 2.0 ** exponents.get(site, 0)
        return peak * (HEADROOM if value.data is None else 1) > _HALF.largest

    return {
        node.index
        for node in graph.nodes
        if any(is_crowded(value, value) for value in float_outputs(node))
        or any(is_crowded((node, value), value) for value in float_inputs(node))
    }


def _narrow_sites(graph: Graph, half: set[int], edges: Edges) -> set[Site]:
    narrow: set[Site] = {v for k, v in graph.inputs.items() if edges["input", k] == "float16"}
    narrow |= {(None, v) for k, v in graph.outputs.items() if edges["output", k] == "float16"}
    for node in graph.nodes:
        if node.index in half:
            narrow.update(node.outputs, ((node, value) for value in node.given_inputs))
    return narrow.intersection(site_keys(graph))


def _with_rescaling(before: Graph, after: Graph, indices: set[int]) -> set[int]:
    """The same nodes in the rescaled graph, with the new nodes that lead to them."""
    is_chosen = {node.outputs[0]: node.index in indices for node in before.nodes}
    read, found = set[Value](), set[int]()
    for node in reversed(after.nodes):
        if is_chosen.get(node.outputs[0], node.outputs[0] in read):
            found.add(node.index)
            read.update(node.given_inputs)
    return found
