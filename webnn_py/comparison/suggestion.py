"""The search for a small set of nodes that, kept in float32, repair an npu's outputs."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from typing import Any

from webnn_py.comparison.verdicts import Standard
from webnn_py.devices.cpu import CPU
from webnn_py.devices.npu.arithmetic import NpuEngine
from webnn_py.devices.npu.device import Npu, npu_with
from webnn_py.devices.npu.profile import Profile
from webnn_py.evaluation.measures import output_error
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.subjects import Live, Subject
from webnn_py.evaluation.words import error_text
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node, Value

# When these run out the set is larger than it need be, and still proved.
_MAX_RUNS = 200
# With a set held back, the search aims at this share of the bound, to leave room for that one.
_MARGIN = 0.75


def suggest(subject: Subject, standard: Standard, bound: float) -> dict[str, Any] | None:
    """None for a device that has no precision to give up."""
    device, graph, sets = subject.device, subject.graph, standard.sets
    if not isinstance(device, Npu) or not isinstance(device.engine, NpuEngine):
        return None
    searched = range(max(1, len(sets) - 1))
    on_npu = {i for i, a in device.assign(graph).items() if a.engine is device.engine}
    kept, spare = _Search(subject, standard, searched, on_npu).run(bound)

    profile = _profile_keeping(device, graph.nodes, kept)
    proof = Subject(subject.name, npu_with("trial", profile), graph)
    errors = [output_error(proof.outputs(inputs), standard.expected(inputs)) for inputs in sets]
    error, text = max(errors), error_text(max(errors))
    is_found = max(errors[place] for place in searched) <= bound
    if not is_found:
        message = f"even with every node kept in float32, the error is {text}"
    elif not kept and error <= bound:
        message = f"the outputs are already within {bound:g} ({text})"
    else:
        message = f"with {len(kept):,} of {len(graph.nodes):,} nodes kept in float32"
        message += f" ({spare:,} of them for headroom)" if spare else ""
        message += f", a rerun's error is {text}"
    if is_found and len(sets) == 1:
        message += "; that rests on one set of inputs, and may not hold on others"
    elif is_found:
        outcome = "holds" if error <= bound else "does NOT hold"
        message += f"; it {outcome} on {sets.names[-1]}, which the search did not use"
        message += f" ({error_text(errors[-1])})"
    return {
        "max_error": bound,
        "error": error if math.isfinite(error) else None,
        "profile": profile if kept and is_found else None,
        "proved_on": sets.names[-1] if len(sets) > 1 and error <= bound else None,
        "message": message,
    }


def _profile_keeping(device: Npu, nodes: Sequence[Node[Any]], kept: Set[int]) -> Profile:
    labels = Counter(node.label for node in nodes)
    chosen = (nodes[index] for index in sorted(kept))
    names = [n.label if n.label and labels[n.label] == 1 else n.index for n in chosen]
    return device.profile | {"keepFloat32": [*device.profile.get("keepFloat32", ()), *names]}


class _Search:
    """It sees only the sets at `places`, even for the ranges."""

    def __init__(
        self, subject: Subject, standard: Standard, places: range, on_npu: set[int]
    ) -> None:
        self._subject, self._standard = subject, standard
        self._places, self._on_npu = places, on_npu
        self._cpu = Subject("cpu", CPU, subject.graph)
        self._runs = 0

    def run(self, bound: float) -> tuple[set[int], int]:
        """The nodes to keep, and how many of them only for headroom."""
        ranges = self._ranges()
        by_data, by_constant = ranges.crowded(self._subject)
        near = ranges.short_of_headroom(self._subject)
        tight = {value for node in near for value in node.outputs}
        kept = self._touching(by_data - tight)
        # One set says too little to widen a remedy beyond the nodes that overflow on it.
        if len(self._standard.sets) == 1:
            tight = {v for node in near if node.index not in kept for v in node.outputs}
        spare = self._touching(tight) - kept
        kept |= spare
        aim = bound * _MARGIN if len(self._standard.sets) > 1 else bound
        pools = (self._touching(by_constant), self._on_npu)
        # Keeping more can move another set's error either way, so go round until none needs more.
        before = None
        while kept != before:
            before = set(kept)
            for place in self._places:
                kept |= self._needed(self._standard.sets[place], kept, pools, aim)
        return kept, len(spare)

    def _ranges(self) -> Ranges:
        baseline, ranges = self._standard.baseline, Ranges()

        def step(node: Node[Any], live: Live) -> list[NDArray]:
            results = baseline.step(node, live)
            ranges.note_node(node, results)
            return results

        for place in self._places:
            baseline.stepped(self._standard.sets[place], step)
        return ranges

    def _touching(self, values: Set[Value]) -> set[int]:
        """A value stays in float32 only if its readers do too."""
        nodes = self._subject.graph.nodes
        return self._on_npu & {
            n.index for n in nodes if not values.isdisjoint((*n.inputs, *n.outputs))
        }

    def _needed(
        self, inputs: Mapping[str, NDArray], kept: set[int], pools: Sequence[set[int]], aim: float
    ) -> set[int]:
        """More nodes to keep for this set, from the first pool that is enough."""
        expected = self._standard.expected(inputs)

        def is_enough(more: Sequence[int]) -> bool:
            self._standard.progress(0, f"{self._subject.name}: looking for a remedy")
            wide = kept.union(more)
            outputs = self._subject.stepped(
                inputs,
                lambda n, live: (self._cpu if n.index in wide else self._subject).step(n, live),
            )
            return output_error(outputs, expected) <= aim

        if is_enough([]):
            return set()
        more = next(filter(is_enough, (sorted(pool - kept) for pool in pools)), None)
        if more is None:
            return self._on_npu
        # Drop ever smaller runs of neighbours, and only where a rerun shows that they can go.
        size = len(more)
        while size > 1 and self._runs < _MAX_RUNS:
            size, start = (size + 1) // 2, 0
            while start < len(more) and self._runs < _MAX_RUNS:
                rest, self._runs = more[:start] + more[start + size :], self._runs + 1
                if is_enough(rest):
                    more = rest
                else:
                    start += size
        return set(more)
