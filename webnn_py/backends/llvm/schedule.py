"""Turning nodes into steps. A value is stored only when it must be, so that the element-wise nodes
after a kernel join its store, and so that its reader can choose its layout."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from webnn_py.backends.llvm import packing
from webnn_py.backends.llvm.formulas import Formula
from webnn_py.backends.llvm.kernels import RESULT, Expression, Map, Routine, Store
from webnn_py.backends.llvm.program import Stage
from webnn_py.backends.llvm.settings import Vectors
from webnn_py.backends.llvm.views import View, merged, new_view, views_in, with_views
from webnn_py.graph.descriptors import Shape
from webnn_py.graph.nodes import Node, Value
from webnn_py.kernels.base import shared_partial
from webnn_py.runtime.constants import Use
from webnn_py.runtime.engine import Conversion

# An expression with more parts than this is stored, so that no kernel's code grows long.
_MAX_PARTS = 40
# Rows that lie a multiple of this apart crowd into few sets of a cache, so a gap follows each.
_CROWDED, _GAP = 512, 16


class Head(NamedTuple):
    """A kernel that still lacks its store."""

    kernel: Callable[[Store], Routine]
    # From a view of the result's shape to the kernel's rows and columns.
    arrange: Callable[[View], View]
    # The order of the axes in which it is best stored.
    order: Sequence[int]


class Pending(NamedTuple):
    """A value that is not stored yet. Each view in the expression has its whole shape."""

    expression: Expression
    shape: Shape
    data_type: str
    node: Node[Any]
    head: Head | None = None


class Facts(NamedTuple):
    """What is known of the whole graph."""

    varying: set[Value]
    makers: Mapping[Value, Node[Any]]
    # Whether the node holds the value in float16.
    is_half: Callable[[Node[Any], Value], bool]
    # The order of the axes in which an array between two programs is likely to lie.
    orders: dict[Value, Sequence[int]]
    vectors: Vectors
    threads: int


def carrier(value: Value) -> str:
    """As on numpy, float16 travels as float32."""
    return "float32" if value.descriptor.type.is_float else value.descriptor.data_type


def _parts(expression: Expression) -> int:
    is_call = isinstance(expression, tuple) and not isinstance(expression, View)
    return 1 + sum(map(_parts, expression[1:])) if is_call else 1


class Schedule:
    def __init__(self, nodes: Sequence[Node[Any]], outputs: Sequence[Value], facts: Facts) -> None:
        self.facts, self.steps = facts, list[Stage]()
        self.inputs: dict[Value, View] = {}
        self.constants: dict[Use, View] = {}
        self.outputs: dict[Value, View] = {}
        self._wanted = set(outputs)
        self._uses = Counter(value for node in nodes for value in node.given_inputs)
        self._values: dict[Value, View | Pending] = {}
        self._rounded: set[Value] = set()

    def constant(self, value: Value, prepare: Conversion, shape: Shape, data_type: str) -> View:
        if (value, prepare) not in self.constants:
            self.constants[value, prepare] = view = new_view(shape, data_type)
            view.buffer.is_array = True
        return self.constants[value, prepare]

    def dense_constant(self, node: Node[Any], value: Value, order: tuple[int, ...] = ()) -> View:
        shape, is_half = value.descriptor.shape, self.facts.is_half(node, value)
        prepare = shared_partial(packing.dense, order, is_half, carrier(value))
        return self.constant(
            value, prepare, tuple(shape[a] for a in order) or shape, carrier(value)
        )

    def operand(self, node: Node[Any], value: Value) -> View | Pending:
        if value not in self.facts.varying:
            return self.dense_constant(node, value)
        shape = value.descriptor.shape
        if value not in self._values:
            view = new_view(shape, carrier(value), self.facts.orders.get(value))
            self._values[value] = self.inputs[value] = view
            view.buffer.is_array = True
        x = self._values[value]
        is_wide = value.descriptor.data_type == "float32" and value not in self._rounded
        if is_wide and self.facts.is_half(node, value):
            return self.applied(lambda x: ("to half", x), [x], shape, "float32", node)
        return x

    def view(self, node: Node[Any], value: Value) -> View:
        return self.stored(self.operand(node, value))

    def applied(
        self,
        formula: Formula,
        operands: Sequence[View | Pending],
        shape: Shape,
        data_type: str,
        node: Node[Any],
    ) -> Pending:
        head, expressions = None, list[Expression]()
        for x in operands:
            is_short = isinstance(x, Pending) and _parts(x.expression) < _MAX_PARTS
            if isinstance(x, Pending) and is_short and x.shape == shape and not (head and x.head):
                head = head or x.head
                expressions.append(x.expression)
            else:
                expressions.append(self.stored(x).broadcast(shape))
        return Pending(formula(*expressions), shape, data_type, node, head)

    def computed(self, node: Node[Any], head: Head, shape: Shape | None = None) -> Pending:
        return Pending(RESULT, node.output.shape if shape is None else shape, "float32", node, head)

    def rounded(self, node: Node[Any], y: Pending) -> Pending:
        is_half = self.facts.is_half(node, node.outputs[0])
        return y._replace(expression=("to half", y.expression)) if is_half else y

    def define(self, node: Node[Any], value: Value, y: View | Pending) -> None:
        if self.facts.is_half(node, value):
            self._rounded.add(value)
        if value in self._wanted:
            self.facts.orders[value] = order = self._order(y)
            self.outputs[value] = target = new_view(y.shape, y.data_type, order)
            target.buffer.is_array = True
            y = self.store(y, target, node)
        self._values[value] = self.stored(y) if self._uses[value] > 1 else y

    def _order(self, x: View | Pending) -> Sequence[int]:
        if isinstance(x, Pending) and x.head:
            return x.head.order
        for view in views_in(x.expression if isinstance(x, Pending) else x):
            if all(stride or n == 1 for n, stride in zip(view.shape, view.strides, strict=True)):
                return view.order  # That of the first which is not broadcast.
        return range(len(x.shape))

    def order_of(self, node: Node[Any]) -> Sequence[int]:
        """That of the node's first input, where it is known."""
        x = self._values.get(node.given_inputs[0])
        return self._order(x) if x else range(node.input.rank)

    def stored(self, x: View | Pending, order: Sequence[int] | None = None) -> View:
        if isinstance(x, View):
            return x
        order, shape = order or self._order(x), list(x.shape)
        if not x.head or not shape or shape[last := order[-1]] % _CROWDED:
            return self.store(x, new_view(shape, x.data_type, order), x.node)
        shape[last] += _GAP
        target = new_view(shape, x.data_type, order).taken(last, range(x.shape[last]))
        return self.store(x, target, x.node)

    def in_shape(self, x: View | Pending, shape: Sequence[int], node: Node[Any]) -> View:
        """Reshaped, with a copy if that is needed."""
        if isinstance(x, View) and (view := x.reshaped(shape)):
            return view
        target = new_view(x.shape, x.data_type, self._order(x))
        if isinstance(x, Pending) and target.reshaped(shape):
            return self.store(x, target, x.node).split(shape)
        return self.store(x, new_view(x.shape, x.data_type), node).split(shape)

    def store(self, x: View | Pending, target: View, node: Node[Any]) -> View:
        store = Store(x.expression if isinstance(x, Pending) else x, target)
        if isinstance(x, Pending) and x.head:
            self.steps.append(Stage(x.head.kernel(with_views(store, x.head.arrange)), x.node))
            return target
        store = with_views(store, partial(View.transposed, order=target.order))
        runs = (merged(view.shape, view.strides) or [(1, 0)] for view in views_in(store))
        columns = math.gcd(*(found[-1][0] for found in runs))
        shape, rest = [*store.target.shape], columns
        while shape and rest >= shape[-1]:
            rest //= shape.pop()
        store = with_views(store, lambda view: view.split([*shape, columns]))
        self.steps.append(Stage(Map(store), x.node if isinstance(x, Pending) else node))
        return target
