"""A compiled graph: a flat list of steps over numbered registers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from webnn_py.graph.nodes import Graph, Node, Value, last_uses
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.runtime.constants import Use, prepared_constants
from webnn_py.runtime.engine import Operation
from webnn_py.runtime.fused import Region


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
        constants: dict[Use, int] = defaultdict(self._allocate)
        folds, ends = {}, last_uses(graph.nodes, graph.outputs.values())
        with backend.running():
            for node, dying in zip(graph.nodes, ends, strict=True):
                if any(value in registers for value in node.given_inputs):
                    self._add_step(node, bind(node), registers, constants, dying)
                else:
                    folds[node] = bind(node)
            self._outputs = [registers.get(v) or constants[v, None] for v in graph.outputs.values()]
            for use, x in prepared_constants(set(constants), folds, backend).items():
                self._initial[constants[use]] = x

    def _allocate(self) -> int:
        self._initial.append(None)
        return len(self._initial) - 1

    def _add_step(
        self,
        node: Node[Any],
        operation: Operation,
        registers: dict[Value, int],
        constants: dict[Use, int],
        dying: list[Value],
    ) -> None:
        reads, before = [], list(operation.before)
        for index, value in enumerate(node.inputs):
            if value is None or value in registers:
                reads.append(0 if value is None else registers[value])
            else:
                reads.append(constants[value, before[index]])
                before[index] = None
        registers.update({value: self._allocate() for value in node.outputs})
        run = Operation(before, operation.run).__call__ if any(before) else operation.run
        writes = slice(registers[node.outputs[0]], len(self._initial))
        frees = tuple(registers[value] for value in dying if value in registers)
        self.steps.append(PlanStep(node, run, tuple(reads), writes, frees))

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """From arrays in the order of the graph's inputs to those of its outputs."""
        return self._run(self.steps, inputs)

    def time_steps(self, inputs: Sequence[Array]) -> list[tuple[Node[Any], float]]:
        """The seconds that each step, or each kernel of a region, takes in one run."""
        nodes, seconds = [], list[float]()

        def timed(node: Node[Any], run: Any, *arrays: Array) -> Any:
            if isinstance(node.op, Region):
                nodes.extend(run.nodes)
                return run(*arrays, seconds=seconds)
            nodes.append(node)
            start = perf_counter()
            results = run(*arrays)
            self.backend.synchronize()
            seconds.append(perf_counter() - start)
            return results

        self._run([step._replace(run=partial(timed, *step[:2])) for step in self.steps], inputs)
        return list(zip(nodes, seconds, strict=True))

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
