"""ONNX's control flow, which WebNN lacks: Scan and Loop have nodes of their own for each step, and
an If on data computes both branches."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported, from_end
from webnn_py.decompositions.recurrent import MAX_UNROLLED_STEPS
from webnn_py.errors import ValidationError
from webnn_py.formats.onnx.node import NeedsConstant, OnnxNode
from webnn_py.formats.onnx.tensors import OnnxBuilder, OnnxTensor

# The nodes of the file that all of a model's Loops may come to.
MAX_UNROLLED_NODES = 100_000

Tensors: TypeAlias = Sequence[OnnxTensor | None]
# Translates a subgraph once more, from its inputs to its outputs.
Body: TypeAlias = Callable[[Tensors], Tensors]
# Gives the subgraph in one of the node's attributes.
Bodies: TypeAlias = Callable[[str], Body]


def scanned(node: OnnxNode, inputs: Tensors, bodies: Bodies) -> Tensors:
    if node.opset < 9:
        raise Unsupported("webnn_py has not written the batched form of opset 8")
    b, body, count = node.builder, bodies("body"), node.attribute("num_scan_inputs")
    kept, sources = len(inputs) - count, sources_of(inputs)
    axes, backward = (
        node.attribute(f"scan_input_{k}", [0] * count) for k in ("axes", "directions")
    )
    axes = [from_end(axis, len(node.shape(kept + i))) for i, axis in enumerate(axes)]
    (steps,) = {node.shape(kept + i)[axes[i]] for i in range(count)}
    if not 0 < steps <= MAX_UNROLLED_STEPS:
        raise Unsupported(f"it must have from 1 to {MAX_UNROLLED_STEPS} steps, not {steps}")

    def item(place: int, step: int) -> OnnxTensor:
        x, axis = node.input(kept + place), axes[place]
        part = b.section(x, axis, steps - 1 - step if backward[place] else step, 1)
        y = b.reshape(part, (*x.shape[:axis], *x.shape[axis + 1 :]))
        return OnnxTensor(node.onnx_type(kept + place), y.shape, operand=y, sources=sources)

    states, rows = inputs[:kept], []
    for step in range(steps):
        results = body([*states, *(item(place, step) for place in range(count))])
        if not all(results):
            return []
        states = results[:kept]
        rows.append([result for result in results[kept:] if result])
    zeros = [0] * len(rows[0])
    options = (node.attribute(f"scan_output_{k}", zeros) for k in ("axes", "directions"))
    columns = zip(zip(*rows, strict=True), *options, strict=True)
    stacked = (_stacked(b, parts[:: -1 if back else 1], axis) for parts, axis, back in columns)
    return [*states, *stacked]


def looped(node: OnnxNode, inputs: Tensors, bodies: Bodies) -> Tensors:
    """The body's condition counts even if the node has none, as it does in ONNX Runtime."""
    b, body, size = node.builder, bodies("body"), len(node.attribute("body").node)
    count, going = (inputs[index] if node.has(index) else None for index in (0, 1))
    going, states = going or OnnxTensor.of(np.array(True)), inputs[2:]
    if count and count.array is None:
        raise NeedsConstant("its number of steps", count)
    steps = node.constant(0).item() if count else np.inf
    rows: list[list[OnnxTensor]] = []
    while len(rows) < steps:
        if going.array is None:
            raise NeedsConstant("the condition that ends it", going)
        if not going.array.item():
            break
        b.unrolled_nodes += size
        if len(rows) == MAX_UNROLLED_STEPS or b.unrolled_nodes > MAX_UNROLLED_NODES:
            raise Unsupported(
                f"a Loop is unrolled for up to {MAX_UNROLLED_STEPS} steps, and a model's Loops to "
                f"{MAX_UNROLLED_NODES} nodes in all"
            )
        results = body([OnnxTensor.of(np.array(len(rows), np.int64)), going, *states])
        if not all(results):
            return []
        going, *rest = (result for result in results if result)
        states, row = rest[: len(states)], rest[len(states) :]
        rows.append(row)
    if not rows and any(map(node.wants, range(len(states), node.output_count))):
        raise Unsupported("it makes no step, so nothing gives the shapes of its scan outputs")
    columns = enumerate(zip(*rows, strict=True), len(states))
    return [*states, *(_stacked(b, parts, 0) if node.wants(i) else None for i, parts in columns)]


def _stacked(b: OnnxBuilder, parts: Sequence[OnnxTensor], axis: int) -> OnnxTensor:
    axis, sources = from_end(axis, len(parts[0].shape) + 1), sources_of(parts)
    known = [part.array for part in parts if part.array is not None]
    if not sources and len(known) == len(parts) and known[0].dtype.kind in "bi":
        return OnnxTensor.of(np.stack(known, axis))  # It may be a shape.
    y = b.stack([b.operand(part) for part in parts], axis)
    return OnnxTensor(parts[0].type_name, y.shape, operand=y, sources=sources)


def branched(node: OnnxNode, inputs: Tensors, bodies: Bodies) -> Tensors:
    b, known, (condition,) = node.builder, node.known(0), inputs
    if known is not None:
        return bodies("then_branch" if known.item() else "else_branch")([])
    assert condition
    if condition.sources and condition.sources <= b.switches:
        raise NeedsConstant("its condition", condition)
    needs = len(b.needs)
    b.open_branches += 1
    try:
        yes, no = (bodies(name)([]) for name in ("then_branch", "else_branch"))
    finally:
        b.open_branches -= 1
    pairs = [p if node.wants(i) else None for i, p in enumerate(zip(yes, no, strict=True))]
    if not all(all(pair) for pair in pairs if pair):
        if len(b.needs) > needs:  # Baking in what a branch needs may be enough.
            return []
        raise NeedsConstant("a branch cannot be read, so its condition", condition)
    return [pair and _chosen(b, condition, *filter(None, pair)) for pair in pairs]


def _chosen(b: OnnxBuilder, condition: OnnxTensor, yes: OnnxTensor, no: OnnxTensor) -> OnnxTensor:
    """Unlike arithmetic, `where` lets no NaN or infinity of the other branch through."""
    if (b.carrier(yes.type_name), yes.shape) != (b.carrier(no.type_name), no.shape):
        both = " and ".join(f"{x.type_name} {list(x.shape)}" for x in (yes, no))
        raise NeedsConstant(f"its branches give {both}, so its condition", condition)
    if yes is no or _are_same_constant(yes, no):
        return yes
    try:
        flag = b.reshaped(b.operand(condition), ())
        y = _selected(b, flag, b.operand(yes), b.operand(no), yes.type_name)
    except ValidationError as error:
        raise NeedsConstant(f"{error}; so its condition", condition) from None
    return OnnxTensor(yes.type_name, y.shape, operand=y, sources=sources_of([condition, yes, no]))


def _are_same_constant(a: OnnxTensor, b: OnnxTensor) -> bool:
    return a.array is not None and b.array is not None and a.array.tobytes() == b.array.tobytes()


def _selected(
    b: OnnxBuilder, flag: MLOperand, yes: MLOperand, no: MLOperand, type_name: str
) -> MLOperand:
    if type_name == "bool":  # Chromium's `where` takes no uint8.
        return b.logical_or(b.logical_and(flag, yes), b.logical_and(b.logical_not(flag), no))
    return b.where(flag, yes, no)


def sources_of(tensors: Iterable[OnnxTensor | None]) -> frozenset[str]:
    return frozenset[str]().union(*(x.sources for x in tensors if x))


CONTROL_FLOW = {"If": branched, "Loop": looped, "Scan": scanned}
