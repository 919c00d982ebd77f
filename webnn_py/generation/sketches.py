"""A case as plain data that is easy to grow and to shrink, and its solution on `reference`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from webnn_py.builder import GraphBuilder, MLOperand
from webnn_py.builder.signatures import signature_of
from webnn_py.devices.cpu import REFERENCE
from webnn_py.errors import ValidationError
from webnn_py.generation.drafts import Draft
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.names import camel_case
from webnn_py.graph.nodes import Graph, Value
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import Limits
from webnn_py.operators.tolerance import Tolerance, graph_tolerance


@dataclass(frozen=True)
class Step:
    """A call. `values` has its arguments and options, with operands by name."""

    operator: str
    values: Mapping[str, Any]
    output: str

    @property
    def operands(self) -> dict[str, list[str]]:
        """In the order of the operator's declaration."""
        keys = (camel_case(slot.name) for slot in OPERATORS[self.operator].operands)
        given = ((key, self.values[key]) for key in keys if key in self.values)
        return {key: value if isinstance(value, list) else [value] for key, value in given}

    @property
    def reads(self) -> list[str]:
        return [name for names in self.operands.values() for name in names]

    def result_names(self, count: int) -> list[str]:
        is_list = signature_of(self.operator).returns_list
        return [f"{self.output}{i}" for i in range(count)] if is_list else [self.output]

    def with_values(self, **values: Any) -> "Step":
        return replace(self, values={**self.values, **values})

    def with_number(self, key: str, index: int, number: float) -> "Step":
        """With another number as an option, or at an index of it if it is a list."""
        old = self.values[key]
        is_list = isinstance(old, list | tuple)
        return self.with_values(
            **{key: [*old[:index], number, *old[index + 1 :]] if is_list else number}
        )

    def renamed(self, old: str, new: str) -> "Step":
        """The step reading another operand."""
        changed: dict[str, Any] = {}
        for key, names in self.operands.items():
            names = [new if name == old else name for name in names]
            changed[key] = names if isinstance(self.values[key], list) else names[0]
        return self.with_values(**changed)


@dataclass(frozen=True)
class Sketch:
    """The outputs are the results that no step reads, and those in `exposed`."""

    tensors: Mapping[str, NDArray]
    constants: frozenset[str]
    steps: tuple[Step, ...]
    exposed: frozenset[str] = frozenset()

    def with_tensors(self, tensors: Mapping[str, NDArray]) -> "Sketch":
        return replace(self, tensors={**self.tensors, **tensors})

    def with_steps(self, *steps: Step) -> "Sketch":
        """Tensors that these steps do not read are dropped."""
        read = {name for step in steps for name in step.reads}
        tensors = {name: x for name, x in self.tensors.items() if name in read}
        return Sketch(tensors, self.constants.intersection(tensors), steps, self.exposed & read)

    def with_step(self, place: int, step: Step) -> "Sketch":
        return self.with_steps(*self.steps[:place], step, *self.steps[place + 1 :])


@dataclass(frozen=True)
class Solution:
    """A sketch with its graph, which has a node for each step, and the array of every value."""

    sketch: Sketch
    graph: Graph
    arrays: Mapping[Value, NDArray]

    @property
    def inputs(self) -> dict[str, NDArray]:
        return {name: self.arrays[value] for name, value in self.graph.inputs.items()}

    @property
    def expected(self) -> dict[str, NDArray]:
        return {name: self.arrays[value] for name, value in self.graph.outputs.items()}

    @property
    def names(self) -> dict[Value, str]:
        """What the sketch calls each value."""
        names: dict[Value, str] = {}
        for step, node in zip(self.sketch.steps, self.graph.nodes, strict=True):
            names.update(zip(node.given_inputs, step.reads, strict=True))
            names.update(zip(node.outputs, step.result_names(len(node.outputs)), strict=True))
        return names

    @property
    def results(self) -> dict[str, NDArray]:
        """Of all steps, by name."""
        names = self.names
        return {names[y]: self.arrays[y] for node in self.graph.nodes for y in node.outputs}


def step_of(d: Draft, output: str, suffix: str = "") -> tuple[Step, dict[str, NDArray]]:
    """A draft that has its data, as a step and the tensors that it reads."""
    values, tensors = dict(d.values), {}
    for key in d.given:
        if isinstance(d[key], list):
            named = {f"input{i}{suffix}": x for i, x in enumerate(d[key])}
            values[key] = list(named)
        else:
            named, values[key] = {key + suffix: d[key]}, key + suffix
        tensors.update(named)
    return Step(d.operator, values, output), tensors


def graph_of(sketch: Sketch, limits: Limits) -> Graph:
    """Raises ValidationError if the sketch is not valid, or not within the limits."""
    builder, results = GraphBuilder(limits, False), dict[str, MLOperand]()
    operands = {
        name: builder.constant(x)
        if name in sketch.constants
        else builder.input(name, x.shape, x.dtype.name)
        for name, x in sketch.tensors.items()
    }
    for step in sketch.steps:
        values = dict(step.values)
        for key, names in step.operands.items():
            if not operands.keys() >= set(names):
                raise ValidationError(f"no step gives {names}")
            given = [operands[name] for name in names]
            values[key] = given if isinstance(values[key], list) else given[0]
        made = signature_of(step.operator).call(builder, values)
        results.update(zip(step.result_names(len(made)), made, strict=True))
        operands.update(results)
    hidden = {name for step in sketch.steps for name in step.reads} - sketch.exposed
    return builder.finish({name: y for name, y in results.items() if name not in hidden})


def solve(sketch: Sketch, graph: Graph) -> Solution:
    arrays = {value: sketch.tensors[name] for name, value in graph.inputs.items()}
    for node in graph.nodes:
        results = REFERENCE.engine.compute(node, node.arrays(arrays))
        arrays.update(zip(node.outputs, results, strict=True))
    return Solution(sketch, graph, arrays)


def tolerance_of(graph: Graph) -> Tolerance:
    """One tolerance serves all outputs, so a float among them decides."""
    first = min(graph.output_descriptors.values(), key=lambda output: not output.type.is_float)
    return graph_tolerance(graph.nodes, first.data_type)
