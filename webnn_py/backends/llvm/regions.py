"""Finding the runs of a graph's nodes that each become one generated program."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from webnn_py.backends.llvm import memory, settings
from webnn_py.backends.llvm.lowering import lowering_of
from webnn_py.backends.llvm.program import NativeProgram
from webnn_py.backends.llvm.schedule import Facts, Schedule
from webnn_py.graph.nodes import Graph, Node, Value, prune
from webnn_py.operators.layouts import permutation
from webnn_py.runtime.engine import Engine, Operation
from webnn_py.runtime.fused import Region
from webnn_py.runtime.rewrites.base import Replacement, Sweep
from webnn_py.runtime.rewrites.integers import multiply_integers

# Within a graph that is worth it, a region needs only this share of the least work.
_SHARE = 1 / 16
# A larger constant that is filled with one number is left to numpy, which never writes it out.
_MAX_FILLED_BYTES = 1 << 24


def with_regions(graph: Graph, engine_of: Callable[[Node[Any]], Engine]) -> Graph:
    """With a `Region` in place of each run of nodes that has generated kernels."""
    if not (vectors := settings.chosen_vectors()):
        return graph
    if vectors.dot:
        graph = _with_integer_products(graph, engine_of)

    def is_half(node: Node[Any], value: Value) -> bool:
        return engine_of(node).precision(value.descriptor.data_type) == "float16"

    varying, makers = set(graph.inputs.values()), {}
    for node in graph.nodes:
        if varying.isdisjoint(node.inputs):
            makers.update(dict.fromkeys(node.outputs, node))
        else:
            varying.update(node.outputs)
    facts = Facts(varying, makers, is_half, {}, vectors, settings.thread_count())

    def is_generated(node: Node[Any]) -> bool:
        if node.outputs[0] not in varying or any(map(_is_large_fill, node.given_inputs)):
            return False
        return engine_of(node).generates and bool(lowering_of(node, facts))

    runs, spaces, nodes = list(_runs(graph.nodes, is_generated)), memory.Workspaces(), []
    last_reader = {v: at for at, (run, _) in enumerate(runs) for n in run for v in n.given_inputs}
    last_reader |= dict.fromkeys(graph.outputs.values(), len(runs))
    for place, (run, is_region) in enumerate(runs):
        if is_region and settings.work_of(run) >= _SHARE * settings.least_work():
            outputs = [v for n in run for v in n.outputs if last_reader.get(v, place) > place]
            nodes.append(_region(run, outputs, facts, spaces))
        else:
            nodes += run
            for node in run:
                _guess_order(node, facts)
    return replace(graph, nodes=prune(nodes, graph.outputs.values()))


def _with_integer_products(graph: Graph, engine_of: Callable[[Node[Any]], Engine]) -> Graph:
    """Only where they are sure to be generated, since numpy has no kernel for them."""

    def rule(sweep: Sweep, node: Node[Any]) -> Replacement:
        nodes = multiply_integers(sweep, node)
        if not nodes or any(map(_is_large_fill, nodes[-1].given_inputs)):
            return None
        return nodes if settings.work_of(nodes[-1:]) >= _SHARE * settings.least_work() else None

    if not any(node.input.data_type in ("int8", "uint8") for node in graph.nodes):
        return graph
    engines = {node.origin.place: engine_of(node) for node in graph.nodes}
    own = {at for at, e in engines.items() if e.generates and e.precision("float32") == "float32"}
    return Sweep(graph, own).run([rule])


def _is_large_fill(value: Value) -> bool:
    data = value.data
    return data is not None and data.nbytes > _MAX_FILLED_BYTES and not any(data.strides)


def _runs(
    nodes: Sequence[Node[Any]], is_generated: Callable[[Node[Any]], bool]
) -> Iterator[tuple[list[Node[Any]], bool]]:
    """Another node ends a region only if it needs a result of it. Otherwise it goes before."""
    region, made = list[Node[Any]](), set[Value]()
    for node in nodes:
        if is_generated(node):
            region.append(node)
            made.update(node.outputs)
            continue
        if not made.isdisjoint(node.given_inputs):
            yield region, True
            region, made = [], set()
        yield [node], False
    if region:
        yield region, True


def _guess_order(node: Node[Any], facts: Facts) -> None:
    """numpy's kernels mostly keep a layout. A wrong guess costs only a copy."""
    layout = getattr(node.op, "input_layout", None) or getattr(node.op, "layout", None)
    if layout in ("nchw", "nhwc"):
        facts.orders[node.outputs[0]] = permutation(layout, "nhwc")
    elif node.input.rank == node.output.rank and (order := facts.orders.get(node.given_inputs[0])):
        facts.orders[node.outputs[0]] = order


def _region(
    nodes: list[Node[Any]], outputs: list[Value], facts: Facts, spaces: memory.Workspaces
) -> Node[Any]:
    schedule = Schedule(nodes, outputs, facts)
    for node in nodes:
        lower = lowering_of(node, facts)
        assert lower
        for value, y in zip(node.outputs, lower(schedule, node), strict=True):
            schedule.define(node, value, y)
    inputs, constants = schedule.inputs, schedule.constants
    arrays = list(inputs.values()), [view.buffer for view in constants.values()]
    results = [schedule.outputs[value] for value in outputs]
    program = NativeProgram(schedule.steps, *arrays, results, spaces, facts.vectors, facts.threads)
    operation = Operation([*[None] * len(inputs), *(prepare for _, prepare in constants)], program)
    operands = (*inputs, *(value for value, _ in constants))
    return replace(nodes[-1], op=Region(operation), inputs=operands, outputs=tuple(outputs))
