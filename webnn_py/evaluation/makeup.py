"""What the graph says of each element of an output, followed along a run on the baseline."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from webnn_py.devices.cpu import REFERENCE
from webnn_py.evaluation.subjects import Live
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.legalization.retyping import typed
from webnn_py.operators import elementwise
from webnn_py.operators.activations import Linear
from webnn_py.operators.conversion import Cast, DequantizeLinear, QuantizeLinear
from webnn_py.operators.convolution import Convolution
from webnn_py.operators.matrices import Gemm
from webnn_py.operators.movement import Concat, Pad
from webnn_py.operators.reductions import ArgExtreme, ReduceMax, ReduceMean, ReduceSum, Reduction
from webnn_py.operators.validation import data_operands

# The part of an index, a class or a truth value; and that of an element that is not judged.
EXACT, LEFT_OUT = -1, -3

_ZERO = np.zeros((), np.float32)


class Makeup(NamedTuple):
    """Both broadcast to the value's shape."""

    # How much of each element is a constant that was added to it or selected for it.
    constant: NDArray | None = None
    # Which part of a concat each element is from, counting from 1; or else 0, or one of those.
    parts: NDArray | None = None


def _is_followed(node: Node[Any]) -> bool:
    op = node.op
    others = QuantizeLinear | DequantizeLinear | Reduction
    return op.selects or op.is_element_wise or isinstance(op, others)


def _decides(node: Node[Any]) -> bool:
    is_truth = node.op.result_range == (0, 1) and not node.output.type.is_float
    return is_truth or isinstance(node.op, ArgExtreme)


class Tracer:
    """`watch` takes every node of one run, and `of` then describes the outputs."""

    def __init__(self, graph: Graph) -> None:
        self._wanted = set(graph.outputs.values())
        for node in reversed(graph.nodes):
            if _is_followed(node) and not self._wanted.isdisjoint(node.outputs):
                self._wanted.update(node.given_inputs)
        self._found: dict[Value, Makeup] = {}
        self._part_count = 0

    def of(self, value: Value) -> Makeup:
        return self._found.get(value, Makeup(value.data))

    def watch(self, node: Node[Any], live: Live, results: list[NDArray]) -> None:
        if self._wanted.isdisjoint(node.outputs) or not node.output.size:
            return
        self._found = {value: found for value, found in self._found.items() if value in live}
        arrays: list[Any] = node.arrays(live)
        if _decides(node):
            self._found[node.outputs[0]] = Makeup(parts=_of_decision(node, arrays))
        elif node.op.multiplies and len(arrays) == 3 and node.inputs[2]:
            self._found[node.outputs[0]] = Makeup(_as_bias(node, self.of(node.inputs[2]).constant))
        elif _is_followed(node):
            nothing = [None] * len(results)
            is_real = all(
                v.descriptor.type.kind != "complex" for v in (*node.given_inputs, *node.outputs)
            )
            constants = (self._constants(node, arrays, results) if is_real else None) or nothing
            makeups = map(Makeup, constants, self._parts(node, arrays) or nothing)
            self._found.update(zip(node.outputs, makeups, strict=True))

    def _constants(
        self, node: Node[Any], arrays: list[Any], results: list[NDArray]
    ) -> Sequence[NDArray | None] | None:
        op, operands = node.op, data_operands(node)
        known = [self.of(value).constant for value in operands]
        first, *others = (_ZERO if x is None else x for x in known)
        if all(value.data is not None for value in node.given_inputs):
            return results
        if isinstance(op, QuantizeLinear):
            return [arrays[2].reshape(())] if arrays[2].size == 1 else None
        if isinstance(op, Linear):
            return results if _is_switch(arrays[0]) else [first * op.alpha + op.beta]
        if all(x is None for x in known) and not isinstance(op, Pad):
            return None
        if op.selects or isinstance(op, ReduceMean | ReduceSum):
            return _selected(node, arrays, [first, *others])
        if isinstance(op, Cast | elementwise.Neg):
            return [first if isinstance(op, Cast) else -first.astype(np.float32)]
        if isinstance(op, elementwise.Add | elementwise.Sub):
            sign = np.float32(1 if isinstance(op, elementwise.Add) else -1)
            return [np.asarray(first.astype(np.float32) + sign * others[0].astype(np.float32))]
        if isinstance(op, elementwise.Mul | elementwise.Div):
            return _scaled(node, arrays, known)
        return None

    def _parts(self, node: Node[Any], arrays: list[Any]) -> Sequence[NDArray] | None:
        op, operands = node.op, data_operands(node)
        known = [self.of(value).parts for value in operands]
        parts = [_ZERO if x is None else x for x in known]
        if isinstance(op, Concat):
            numbers = range(self._part_count + 1, self._part_count + 1 + len(parts))
            self._part_count = numbers[-1]
            parts = [
                np.where(x == 0, np.float32(n), x) for x, n in zip(parts, numbers, strict=True)
            ]
            return _selected(node, arrays, parts)
        # An integer that is computed from a class, or picked by one from constants, is one too.
        is_table = all(value.data is not None for value in operands)
        sources = (self.of(value).parts for value in (node.given_inputs if is_table else operands))
        classes = [x for x in sources if x is not None and (x < 0).all()]
        if classes and not node.output.type.is_float and (is_table or not op.moves):
            return [np.array(max(x.max() for x in classes))] * len(node.outputs)
        if all(x is None for x in known):
            return None
        if op.moves:
            blank = replace(node, op=replace(op, value=0)) if isinstance(op, Pad) else node
            return _selected(blank, arrays, parts)
        if isinstance(op, Cast) or _adds_whole_number(node):
            return [next(x for x in known if x is not None)]
        # In any other computation a part stays one, but a class becomes a quantity.
        parts = [np.maximum(x, 0) for x in parts]
        if isinstance(op, Reduction):
            return _selected(
                replace(node, op=ReduceMax(op.axes, op.keep_dimensions)), arrays, parts
            )
        if op.selects and not op.is_element_wise:
            return _selected(node, arrays, parts)
        return [reduce(np.maximum, parts) if op.is_element_wise else parts[0]]


def _of_decision(node: Node[Any], arrays: list[Any]) -> NDArray:
    """A class that was picked among NaNs proves nothing."""
    if not isinstance(node.op, ArgExtreme) or not (is_nan := arrays[0] != arrays[0]).any():
        return np.array(EXACT, np.float32)
    is_unknown = is_nan.any(node.op.axis).reshape(node.output.shape)
    return np.where(is_unknown, LEFT_OUT, EXACT).astype(np.float32)


def _as_bias(node: Node[Any], constant: NDArray | None) -> NDArray | None:
    if constant is not None and isinstance(node.op, Gemm):
        return np.asarray(constant * node.op.beta)
    if constant is not None and isinstance(node.op, Convolution):
        return constant.reshape([-1 if axis == "c" else 1 for axis in node.op.input_layout])
    return None


def _adds_whole_number(node: Node[Any]) -> bool:
    numbers = (v.data for v in node.given_inputs if v.data is not None and v.data.size == 1)
    is_sum = isinstance(node.op, elementwise.Add | elementwise.Sub)
    return is_sum and any(float(x.item()).is_integer() for x in numbers)


def _is_switch(x: NDArray) -> bool:
    return bool(((x == 0) | (np.abs(x) == 1)).all())


def _scaled(
    node: Node[Any], arrays: list[Any], known: list[NDArray | None]
) -> list[NDArray] | None:
    """A constant that is switched on and off, or one that was added before all was scaled. A
    constant factor itself is neither added nor selected."""
    is_product = isinstance(node.op, elementwise.Mul)
    sides = [(known[own], own, 1 - own) for own in ((0, 1) if is_product else (0,))]
    for constant, _, other in sides:
        is_switched = is_product and node.given_inputs[other].data is None
        if constant is not None and is_switched and _is_switch(arrays[other]):
            return [np.asarray(constant * arrays[other].astype(np.float32))]
    for constant, own, other in sides:
        factor = node.given_inputs[other]
        is_fixed = factor.data is not None or factor.descriptor.size == 1
        if constant is not None and is_fixed and node.given_inputs[own].data is None:
            apply = np.multiply if is_product else np.divide
            return [np.asarray(apply(constant, arrays[other], dtype=np.float32, casting="unsafe"))]
    return None


def _selected(node: Node[Any], arrays: list[Any], others: list[NDArray]) -> list[NDArray]:
    """What the node selects from other data, with its own indices and conditions."""
    data = dict(zip(data_operands(node), others, strict=True))
    if len(data) < len(others):  # One value in two places, which may differ in `others`.
        fresh = tuple(value and replace(value) for value in node.inputs)
        return _selected(replace(node, inputs=fresh), arrays, others)
    twin = replace(
        node,
        inputs=tuple(typed(v, "float32") if v and v in data else v for v in node.inputs),
        outputs=tuple(typed(value, "float32") for value in node.outputs),
    )
    operands = [
        np.broadcast_to(data[v].astype(np.float32, copy=False), x.shape) if v and v in data else x
        for v, x in zip(node.inputs, arrays, strict=True)
    ]
    return REFERENCE.engine.compute(twin, operands)
