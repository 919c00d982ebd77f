"""Which nodes have generated kernels, and the steps that each becomes."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from webnn_py.backends.llvm import integers, layers
from webnn_py.backends.llvm.code import STORED
from webnn_py.backends.llvm.formulas import FLOATS, formula_of, literal
from webnn_py.backends.llvm.kernels import RESULT, Store
from webnn_py.backends.llvm.rows import Rows
from webnn_py.backends.llvm.schedule import Facts, Head, Pending, Schedule, carrier
from webnn_py.backends.llvm.views import View, new_view
from webnn_py.graph.nodes import Node
from webnn_py.operators import movement
from webnn_py.operators.activations import Softmax
from webnn_py.operators.elementwise import Abs, Neg
from webnn_py.operators.normalization import LayerNormalization
from webnn_py.operators.reductions import ReduceMax, ReduceMean, ReduceMin, ReduceSum
from webnn_py.runtime import fused

# It gives the node's results, rounded as they should be.
Lowering = Callable[[Schedule, Node[Any]], Sequence[View | Pending]]

_MOVES = (
    *(movement.Identity, movement.Reshape, movement.Transpose, movement.Expand),
    *(movement.Slice, movement.Split, movement.Concat),
)
_REDUCTIONS = ReduceSum, ReduceMean, ReduceMax, ReduceMin


def lowering_of(node: Node[Any], facts: Facts) -> Lowering | None:
    op, values = node.op, [*node.given_inputs, *node.outputs]
    if not all(value.descriptor.size for value in values):
        return None
    if isinstance(op, fused.QuantizedProduct):
        return _rounding(layers.matrix_product) if node.output.data_type in FLOATS else None
    if not all(value.descriptor.data_type in STORED for value in values):
        return None
    if isinstance(op, fused.ByteProduct):
        return _rounding(integers.integer_product)
    if isinstance(op, _MOVES):
        return _moved
    if formula_of(node):
        return _element_wise
    if not all(value.descriptor.data_type in FLOATS for value in values):
        return None
    found = layers.lowering_of(node, facts)
    if isinstance(op, LayerNormalization):
        axes = list(op.parameter_axes(node.input))
        found = _normalized if axes == [node.input.rank - 1] else None
    elif isinstance(op, _REDUCTIONS):
        found = found or _reduced
    if isinstance(op, Softmax):
        return _softmax
    others = {fused.WrittenLayerNorm: _normalized, fused.Attention: _attention}
    found = found or others.get(type(op))
    return found and _rounding(found)


def _rounding(lower: Callable[[Schedule, Node[Any]], Pending]) -> Lowering:
    return lambda schedule, node: [schedule.rounded(node, lower(schedule, node))]


def _element_wise(schedule: Schedule, node: Node[Any]) -> list[Pending]:
    formula, operands = formula_of(node), [schedule.operand(node, v) for v in node.given_inputs]
    assert formula
    y = schedule.applied(formula, operands, node.output.shape, carrier(node.outputs[0]), node)
    # These cannot give a number that float16 lacks, unless they are given one.
    is_exact = node.op.selects or isinstance(node.op, fused.Chain | Abs | Neg)
    is_clamp_of_singles = node.op.name == "clamp" and node.output.data_type == "float32"
    return [y if is_exact and not is_clamp_of_singles else schedule.rounded(node, y)]


def _moved(schedule: Schedule, node: Node[Any]) -> list[View]:
    op, shape, start = node.op, node.output.shape, 0
    if isinstance(op, movement.Concat):
        order = range(len(shape)) if len(shape) != 4 else schedule.order_of(node)
        y = new_view(shape, carrier(node.outputs[0]), order)
        for value in node.given_inputs:
            places = range(start, start := start + value.descriptor.shape[op.axis])
            schedule.store(schedule.operand(node, value), y.taken(op.axis, places), node)
        return [y]
    if isinstance(op, movement.Reshape):
        return [schedule.in_shape(schedule.operand(node, node.given_inputs[0]), shape, node)]
    x = schedule.view(node, node.given_inputs[0])
    if isinstance(op, movement.Split):
        sizes = (value.descriptor.shape[op.axis] for value in node.outputs)
        return [x.taken(op.axis, range(start, start := start + size)) for size in sizes]
    if isinstance(op, movement.Transpose):
        return [x.transposed(op.order(node.input))]
    for axis, places in enumerate(op.ranges() if isinstance(op, movement.Slice) else ()):
        x = x.taken(axis, places)
    return [x.broadcast(shape)]


def _softmax_along(schedule: Schedule, node: Node[Any], x: View, axis: int) -> View:
    order = [*(other for other in range(len(x.shape)) if other != axis), axis]
    arrange, y = partial(View.transposed, order=order), new_view(x.shape, "float32", order)
    result = schedule.computed(
        node, Head(partial(Rows, "softmax", arrange(x)), arrange, order), x.shape
    )
    # Its kernel needs a dense target, so it is stored at once.
    return schedule.store(schedule.rounded(node, result), y, node)


def _softmax(schedule: Schedule, node: Node[Any]) -> list[View]:
    return [_softmax_along(schedule, node, schedule.view(node, node.given_inputs[0]), node.op.axis)]


def _normalized(schedule: Schedule, node: Node[Any]) -> Pending:
    x, scale, bias = (schedule.view(node, value) if value else None for value in node.inputs)
    assert x

    def kernel(store: Store) -> Rows:
        return Rows("layerNormalization", x, store, node.op.epsilon, scale, bias)

    return schedule.computed(node, Head(kernel, lambda view: view, range(len(x.shape))))


def _reduced(schedule: Schedule, node: Node[Any]) -> Pending:
    x, axes = schedule.view(node, node.given_inputs[0]), node.op.reduced_axes(node.input)
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    rows = [x.shape[axis] for axis in kept]
    x = x.transposed([*kept, *(axis for axis in x.order if axis in axes)])
    x = schedule.in_shape(x, [*rows, math.prod(x.shape[len(kept) :])], node)
    kernel, order = partial(Rows, node.op.name, x), range(node.output.rank)
    return schedule.computed(node, Head(kernel, lambda view: view.split([*rows, 1]), order))


def _attention(schedule: Schedule, node: Node[Any]) -> Pending:
    query, keys, values, mask = (value and schedule.view(node, value) for value in node.inputs)
    assert query and keys and values
    logits = layers.product_of_views(schedule, node, query, keys)
    if node.op.scale != 1:
        logits = logits._replace(expression=("mul", RESULT, literal(node.op.scale)))
    if mask:
        logits = schedule.applied(
            lambda *x: ("add", *x), [logits, mask], logits.shape, "float32", node
        )
    weights = _softmax_along(schedule, node, schedule.stored(logits), 3)
    return layers.product_of_views(schedule, node, weights, values)
