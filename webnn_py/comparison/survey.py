"""One set of inputs on a device and the baseline together, node by node."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from webnn_py.comparison import symptoms
from webnn_py.comparison.judging import Judge
from webnn_py.comparison.symptoms import Misfit, Symptom
from webnn_py.evaluation.makeup import Tracer
from webnn_py.evaluation.measures import Difference, combine, measure
from webnn_py.evaluation.subjects import Live, Subject, Watcher
from webnn_py.evaluation.ties import Ties
from webnn_py.evaluation.words import identity, number
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node, Value

# Rounding can push a result of this share of a type's largest number past it.
_EDGE = 0.95


class Survey:
    """Holds only the live tensors while it runs, and afterwards what it saw of each node.
    The device's nodes read the baseline's values."""

    def __init__(
        self,
        subject: Subject,
        baseline: Subject,
        inputs: Mapping[str, NDArray],
        on_node: Callable[[], None],
        also: Watcher | None = None,
    ) -> None:
        """`also` gets to see the baseline's results."""
        self._subject, self._baseline, self._inputs = subject, baseline, inputs
        self.rows: list[dict[str, Any]] = []
        # Where trouble starts, by the index of the node. A node that only passes on a value that
        # does not fit has none.
        self.symptoms: dict[int, Symptom] = {}
        self.misfits: dict[Value, Misfit] = {}
        self._made_misfits: set[Value] = set()
        self.ties, self.tracer = Ties(subject), Tracer(subject.graph)
        self._base, self._peaks, self._at_the_edge = subject.start(inputs), Live(), set[int]()
        for node in subject.walk(self._base, self._peaks):
            self._visit(node, also)
            on_node()
        self.expected = [self._base[value] for value in subject.graph.outputs.values()]
        self._base, self._peaks = Live(), Live()
        if self._at_the_edge:
            self._find_pushed_over()

    def accumulated(self) -> Iterator[Difference]:
        """For each node in turn, when the device reads its own results. It runs both anew."""
        subject = self._subject
        base, own = subject.start(self._inputs), subject.start(self._inputs)
        for node in subject.walk(base, own):
            base.update(zip(node.outputs, self._baseline.step(node, base), strict=True))
            own.update(zip(node.outputs, subject.step(node, own), strict=True))
            precision = subject.precision(node).name
            yield combine(measure(own[value], base[value], precision) for value in node.outputs)

    def _visit(self, node: Node[Any], also: Watcher | None) -> None:
        base = self._base
        expected = self._baseline.step(node, base)
        if also:
            also(node, base, expected)
        judge, alone = Judge(node, base, self._subject), self._subject.step(node, base)
        pairs = zip(alone, expected, strict=True)
        isolated = combine(measure(a, b, judge.precision.name) for a, b in pairs)
        if symptom := self._symptom(node, judge, alone, expected, isolated):
            self.symptoms[node.index] = symptom
        elif self.misfits.keys().isdisjoint(node.inputs) and self._is_at_the_edge(node):
            self._at_the_edge.add(node.index)
        self.ties.note(node, base, expected)
        self.tracer.watch(node, base, expected)
        base.update(zip(node.outputs, expected, strict=True))
        self.rows.append(
            {
                **identity(node),
                "data_type": node.output.data_type,
                "shape": list(node.output.shape),
                "precision": judge.precision.name,
                "accumulated": None,
                "isolated": isolated._asdict(),
                "tolerance": judge.tolerance._asdict(),
            }
        )

    def _symptom(
        self,
        node: Node[Any],
        judge: Judge,
        alone: list[NDArray],
        expected: list[NDArray],
        isolated: Difference,
    ) -> Symptom | None:
        """What is amiss when the node reads the baseline's values."""
        symptom = self._misfit_symptom(node, expected, isolated)
        if symptom and symptom.cause == "underflow" and judge.cancels():
            symptom = None
        wrong = symptoms.kernel_symptom(self._subject, node, judge, alone, expected, isolated)
        if wrong or symptom or not self.misfits.keys().isdisjoint(node.inputs):
            return wrong or symptom
        if symptoms.is_ordinary(isolated, judge.precision):
            return None
        return symptoms.magnifying_symptom(node, self._base, alone, expected)

    def _misfit_symptom(
        self, node: Node[Any], expected: list[NDArray], isolated: Difference
    ) -> Symptom | None:
        """Note which of its values do not fit, and say so if this node is where that starts."""
        inherited = {self.misfits[v].cause for v in node.given_inputs if v in self._made_misfits}
        found = []
        for value, x in zip(node.inputs, node.arrays(self._base), strict=True):
            if value is None or x is None or value in self._made_misfits:
                continue
            if misfit := symptoms.find_misfit(self._subject, node, value, x, self._peaks):
                self.misfits[value] = misfit
                found.append(symptoms.misfit_operand(node, value, misfit, isolated))
        for value, x in zip(node.outputs, expected, strict=True):
            if misfit := symptoms.find_misfit(self._subject, node, value, x, self._peaks):
                self.misfits[value] = misfit
                self._made_misfits.add(value)
                if misfit.cause not in inherited:
                    found.append(symptoms.misfit_result(node, self._base, misfit))
        if "overflow" in inherited:  # Back on the device, it would only repeat that harm.
            found = [symptom for symptom in found if symptom.cause == "overflow"]
        return min(found, key=lambda symptom: symptom.cause != "overflow", default=None)

    def _is_at_the_edge(self, node: Node[Any]) -> bool:
        info = self._subject.precision(node)
        peaks = (float(self._peaks[value].max()) for value in node.outputs if value in self._peaks)
        return info.is_float and max(peaks, default=0) > _EDGE * info.largest

    def _find_pushed_over(self) -> None:
        nodes = self._subject.graph.nodes[: max(self._at_the_edge) + 1]
        for node, found in zip(nodes, self.accumulated(), strict=False):
            if found.infinities and node.index in self._at_the_edge:
                info = self._subject.precision(node)
                message = f"earlier rounding pushes its result past {info.name}'s"
                message += f" {number(info.largest)}"
                self.symptoms[node.index] = Symptom(node, "overflow", message)
        self.symptoms = dict(sorted(self.symptoms.items()))
