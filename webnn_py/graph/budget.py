"""The limits on a whole graph, judged from its descriptors alone."""

from collections.abc import Iterable

from webnn_py.errors import OperationError
from webnn_py.graph.nodes import Graph, Value, last_uses

MAX_NODES = 2_000_000
MAX_GRAPH_BYTES = 64 * 2**30


def check_node_count(count: int) -> None:
    if count > MAX_NODES:
        raise OperationError(f"a graph may have at most {MAX_NODES:,} nodes")


def check_memory(graph: Graph, *, folded: bool) -> None:
    """Refuse a graph whose inputs, constants and live results could pass the limit.

    If `folded`, a result of constants alone stays for good once a varying node reads it.
    """
    results = {value for node in graph.nodes for value in node.outputs}
    kept = {value for node in graph.nodes for value in node.given_inputs} - results
    if _bytes(kept | results) <= MAX_GRAPH_BYTES:
        return
    if folded:
        varying = set(graph.inputs.values())
        for node in graph.nodes:
            if not varying.isdisjoint(node.inputs):
                varying.update(node.outputs)
                kept.update(value for value in node.given_inputs if value not in varying)
    live = peak = _bytes(kept)
    ends = last_uses(graph.nodes, (*kept, *graph.outputs.values()))
    for node, dying in zip(graph.nodes, ends, strict=True):
        live += _bytes(value for value in node.outputs if value not in kept)
        peak = max(peak, live)
        live -= _bytes(dying)
    if peak > MAX_GRAPH_BYTES:
        raise OperationError(
            f"the graph needs {peak / 2**30:,.1f} GiB of memory for its inputs, constants and live "
            f"results, but the limit is {MAX_GRAPH_BYTES >> 30} GiB"
        )


def _bytes(values: Iterable[Value]) -> int:
    return sum(value.descriptor.byte_length for value in values)
