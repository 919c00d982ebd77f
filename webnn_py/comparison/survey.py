"""One set of inputs on a device and the baseline together, node by node."""

from collections.abc import Callable, Mapping
from typing import Any

from webnn_py.comparison import symptoms
from webnn_py.comparison.judging import Judge
from webnn_py.comparison.symptoms import Misfit, Symptom
from webnn_py.evaluation.makeup import Tracer
from webnn_py.evaluation.measures import Difference, combine, in_blocks, largest_finite, measure
from webnn_py.evaluation.subjects import Live, Subject, Watcher
from webnn_py.evaluation.ties import Ties
from webnn_py.evaluation.words import identity, number
from webnn_py.graph.data_types import DataType, NDArray
from webnn_py.graph.nodes import Node, Value

# Rounding can push a result of this share of a type's largest number past it.
_EDGE = 0.95


class Survey:
    """Holds only the live tensors while it runs, and afterwards what it saw of each node."""

    def __init__(
        self,
        subject: Subject,
        baseline: Subject,
        inputs: Mapping[str, NDArray],
        on_node: Callable[[], None],
        also: Watcher | None = None,
    ) -> None:
        """`also` gets to see the baseline's results."""
        self._subject = subject
        self.rows: list[dict[str, Any]] = []
        # Where trouble starts, by the index of the node. A node that only passes on a value that
        # does not fit has none.
        self.symptoms: dict[int, Symptom] = {}
        self.misfits: dict[Value, Misfit] = {}
        self._made_misfits: set[Value] = set()
        self.ties, self.tracer = Ties(subject), Tracer(subject.graph)
        self._varying = set(subject.graph.inputs.values())
        self._peaks = Live()
        self._base, self._own = subject.start(inputs), subject.start(inputs)
        for node in subject.walk(self._base, self._own, self._peaks):
            expected = baseline.step(node, self._base)
            if also:
                also(node, self._base, expected)
            self._visit(node, expected)
            del expected  # It may be large, and dead before the next node ends.
            on_node()
        outputs = subject.graph.outputs.values()
        self.expected = [self._base[value] for value in outputs]
        # The device's outputs from a node at a time, unless near ties may have moved them.
        self.stepwise = None if self.ties else [self._own[value] for value in outputs]
        self._base, self._own, self._peaks = Live(), Live(), Live()

    def _visit(self, node: Node[Any], expected: list[NDArray]) -> None:
        subject, base, own = self._subject, self._base, self._own
        judge, results = Judge(node, base, subject), subject.step(node, base)
        precision, tolerance = judge.precision, judge.tolerance
        accumulated = isolated = _difference(results, expected, precision)
        symptom = self._symptom(node, judge, results, expected, isolated)
        if any(own.get(value) is not base.get(value) for value in subject.stepper.reads(node)):
            del judge, results  # Their arrays would add to the peak of the next step.
            results = subject.step(node, own)
            accumulated = _difference(results, expected, precision)
        is_first = not symptom and self.misfits.keys().isdisjoint(node.inputs)
        if is_first and accumulated.infinities and self._is_at_the_edge(node, expected):
            symptom = self._pushed_over(node)
        if symptom:
            self.symptoms[node.index] = symptom
        self.ties.note(node, base, expected)
        self.tracer.watch(node, base, expected)

        if not self._varying.isdisjoint(node.inputs):
            self._varying.update(node.outputs)
            # Results equal to the baseline's are shared, which saves memory and the next replay.
            if accumulated == Difference() and all(map(_is_same, results, expected)):
                results = expected
        base.update(zip(node.outputs, expected, strict=True))
        own.update(zip(node.outputs, results, strict=True))
        self.rows.append(
            {
                **identity(node),
                "data_type": node.output.data_type,
                "shape": list(node.output.shape),
                "precision": precision.name,
                "accumulated": accumulated._asdict(),
                "isolated": isolated._asdict(),
                "tolerance": tolerance._asdict(),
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

    def _is_at_the_edge(self, node: Node[Any], expected: list[NDArray]) -> bool:
        info = self._subject.precision(node)
        return info.is_float and max(map(largest_finite, expected)) > _EDGE * info.largest

    def _pushed_over(self, node: Node[Any]) -> Symptom:
        info = self._subject.precision(node)
        limit = f"{info.name}'s {number(info.largest)}"
        return Symptom(node, "overflow", f"earlier rounding pushes its result past {limit}")


def _is_same(a: NDArray, b: NDArray) -> bool:
    return a is b or all(x.tobytes() == y.tobytes() for x, y in in_blocks(a, b))


def _difference(actual: list[NDArray], expected: list[NDArray], precision: DataType) -> Difference:
    pairs = zip(actual, expected, strict=True)
    return combine(measure(a, b, precision.name) for a, b in pairs)
