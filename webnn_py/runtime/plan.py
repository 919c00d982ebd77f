"""A compiled graph: a flat list of steps over numbered registers."""

from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from webnn_py.graph.nodes import Graph, Node, Value, last_uses
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.runtime.engine import Operation


class PlanStep(NamedTuple):
    node: Node[Any]
    run: Callable[..., Sequence[Array]]
    reads: tuple[int, ...]
    writes: slice
    frees: tuple[int, ...]


class Plan:
    """Nodes whose inputs are all constant run here, once. Any thread may call `run`."""

    def __init__(self, graph: Graph, backend: Backend, bind: Callable[[Node[Any]], Operation]):
        self.backend = backend
        self.steps: list[PlanStep] = []
        # What each register holds when a run starts. Register 0 stands for absent operands, and
        # the inputs come next.
        self._initial: list[Array] = [None]
        registers = {value: self._allocate() for value in graph.inputs.values()}
        constants = _Constants(backend, self._allocate)
        with backend.running():
            for node, dying in zip(
                graph.nodes, last_uses(graph.nodes, graph.outputs.values()), strict=True
            ):
                if any(value in registers for value in node.given_inputs):
                    self._add_step(node, bind(node), registers, constants, dying)
                else:
                    constants.fold(node, bind(node))
                constants.forget(dying)
        self._outputs = [
            registers.get(value) or constants.register(value) for value in graph.outputs.values()
        ]

    def _allocate(self, content: Array = None) -> int:
        self._initial.append(content)
        return len(self._initial) - 1

    def _add_step(
        self,
        node: Node[Any],
        operation: Operation,
        registers: dict[Value, int],
        constants: "_Constants",
        dying: list[Value],
    ) -> None:
        reads, before = [], list(operation.before)
        for index, value in enumerate(node.inputs):
            if value is None or value in registers:
                reads.append(0 if value is None else registers[value])
            else:
                reads.append(constants.register(value, before[index]))
                before[index] = None
        registers.update({value: self._allocate() for value in node.outputs})
        run = Operation(before, operation.run).__call__ if any(before) else operation.run
        writes = slice(registers[node.outputs[0]], len(self._initial))
        frees = tuple(registers[value] for value in dying if value in registers)
        self.steps.append(PlanStep(node, run, tuple(reads), writes, frees))

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """From arrays in the order of the graph's inputs to those of its outputs."""
        return self._run(self.steps, inputs)

    def time_steps(self, inputs: Sequence[Array]) -> list[float]:
        """The seconds that each step takes in one run."""
        seconds = []

        def timed(run: Callable[..., Sequence[Array]], *arrays: Array) -> Sequence[Array]:
            start = perf_counter()
            results = run(*arrays)
            self.backend.synchronize()
            seconds.append(perf_counter() - start)
            return results

        self._run([step._replace(run=partial(timed, step.run)) for step in self.steps], inputs)
        return seconds

    def _run(self, steps: Sequence[PlanStep], inputs: Sequence[Array]) -> list[Array]:
        registers = self._initial.copy()
        registers[1 : 1 + len(inputs)] = inputs
        read = registers.__getitem__
        with self.backend.running():
            for _, run, reads, writes, frees in steps:
                registers[writes] = run(*map(read, reads))
                for register in frees:
                    registers[register] = None
        return list(map(read, self._outputs))


class _Constants:
    """The values known at build time, each brought to the device and converted only once."""

    def __init__(self, backend: Backend, allocate: Callable[[Array], int]) -> None:
        self._backend = backend
        self._allocate = allocate
        self._arrays: dict[Value, Array] = {}
        self._registers: dict[tuple[Value, object], int] = {}

    def _array(self, value: Value) -> Array:
        if value not in self._arrays:
            assert value.data is not None
            self._arrays[value] = self._backend.upload(value.data, value.descriptor.data_type)
        return self._arrays[value]

    def fold(self, node: Node[Any], operation: Operation) -> None:
        results = operation(*[value and self._array(value) for value in node.inputs])
        self._arrays.update(zip(node.outputs, results, strict=True))

    def register(self, value: Value, convert: Callable[[Array], Array] | None = None) -> int:
        if (value, convert) not in self._registers:
            array = self._array(value)
            self._registers[value, convert] = self._allocate(convert(array) if convert else array)
        return self._registers[value, convert]

    def forget(self, values: list[Value]) -> None:
        for value in values:
            self._arrays.pop(value, None)
