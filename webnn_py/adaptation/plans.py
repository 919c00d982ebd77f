"""What `adapt` decided, as steps that make the same changes to a model's graph at any size."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from webnn_py.adaptation.changes import Change
from webnn_py.devices.device import Device
from webnn_py.evaluation.subjects import Subject
from webnn_py.graph.nodes import Graph, Value, as_built


@dataclass(frozen=True)
class PlanStage:
    """The model at one size after some steps, and what those pass on to later ones."""

    original: Graph
    graph: Graph
    changes: tuple[Change, ...] = ()
    # Once it is scaled: the indices of the nodes that are to be float16, and of those among them
    # that cannot be float32.
    half: Set[int] = frozenset()
    forced: Set[int] = frozenset()
    # Once it fits the limits: the least and the greatest element of integer values.
    bounds: Mapping[Value, tuple[int, int]] = field(default_factory=dict)

    def after(self, graph: Graph, changes: Iterable[Change]) -> "PlanStage":
        return replace(self, graph=graph, changes=(*self.changes, *changes))


# It names nodes and values by their keys, and needs no inputs and no run.
Step: TypeAlias = Callable[[PlanStage], PlanStage]


class AdaptationPlan:
    """Steps in order; at first there are none. The result for each graph is kept."""

    def __init__(self) -> None:
        self._last: tuple[AdaptationPlan, Step] | None = None
        self._stages: dict[Graph, PlanStage] = {}

    def then(self, step: Step) -> "AdaptationPlan":
        longer = AdaptationPlan()
        longer._last = self, step
        return longer

    def stage(self, original: Graph) -> PlanStage:
        if not self._last:
            return PlanStage(original, original)
        if original not in self._stages:
            before, step = self._last
            self._stages[original] = step(before.stage(original))
        return self._stages[original]

    def applied(self, original: Graph) -> Graph:
        """`original` is the model's graph at any size. Nodes and values keep their origins, and
        graphs share their converted weights. Raises UnfitError if no change makes the target
        take that size. A real engine may be asked what it takes, but nothing is run."""
        return self.stage(original).graph

    def built(self, original: Graph) -> Graph:
        """As it is to be proved, since a profile may name nodes by their places."""
        return as_built(self.applied(original))

    def on(self, device: Device) -> Callable[[Graph], Subject]:
        return lambda original: Subject(device.name, device, self.applied(original))

    def changes(self, originals: Iterable[Graph]) -> list[Change]:
        """Those of the first graph, and then those that only other sizes need."""
        found: list[Change] = []
        for original in originals:
            known = {(c.kind, c.subject, c.place) for c in found}
            changes = self.stage(original).changes
            found += [c for c in changes if (c.kind, c.subject, c.place) not in known]
        return found

    def forget_earlier_stages(self) -> None:
        """They hold weights in forms that the results have no use for."""
        if self._last:
            self._last[0]._stages.clear()
            self._last[0].forget_earlier_stages()
