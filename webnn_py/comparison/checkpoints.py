"""Runs that take up an earlier one, from the last point up to which the two are the same."""

from collections import OrderedDict
from collections.abc import Mapping

from webnn_py.evaluation.subjects import Live, NodeRunner, Subject
from webnn_py.graph.data_types import NDArray

_STRETCHES = 16
_MIN_BYTES = 16 << 20


class Checkpoints:
    """Keeps the live values where a stretch of the graph has the fewest. When it is full, those
    that are large and long unused leave."""

    def __init__(self, subject: Subject, inputs: Mapping[str, NDArray]) -> None:
        self._subject, self._inputs = subject, inputs
        sizes = subject.live_bytes()
        # The survey held two runs at once, so there is room for a second one's size.
        self._room, step = max([_MIN_BYTES, *sizes]), len(sizes) // _STRETCHES + 1
        stretches = (range(len(sizes))[at : at + step] for at in range(step // 2, len(sizes), step))
        # How many nodes have run at each, with its size.
        self._cuts = {
            done: sizes[done] for done in (min(some, key=sizes.__getitem__) for some in stretches)
        }
        self._kept: OrderedDict[bytes, Live] = OrderedDict()

    def run(self, choices: bytes, step: NodeRunner) -> list[NDArray]:
        """`choices` has a byte for each of the first nodes, or for all. As far as two runs have
        the same ones, their `step` must give the same results."""
        subject = self._subject
        keys = {done: choices[:done] for done in self._cuts if done <= len(choices)}
        known = [key for key in keys.values() if key in self._kept]
        for key in reversed(known):  # An early point serves more runs, so it stays longer.
            self._kept.move_to_end(key)
        live = dict(self._kept[known[-1]]) if known else subject.start(self._inputs)
        for node in subject.walk(live, start=len(known[-1]) if known else 0):
            if node.index in keys:
                self._keep(keys[node.index], live)
            live.update(zip(node.outputs, step(node, live), strict=True))
        return [live[value] for value in subject.graph.outputs.values()]

    def _keep(self, key: bytes, live: Live) -> None:
        if key not in self._kept and self._cuts[len(key)] * 4 <= self._room:
            self._kept[key] = dict(live)
            while sum(self._cuts[len(other)] for other in self._kept) > self._room:
                ages = {other: age for age, other in enumerate(reversed(self._kept), 1)}
                del self._kept[max(ages, key=lambda other: ages[other] * self._cuts[len(other)])]
