"""The steps of products, convolutions and pools."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from webnn_py.backends.llvm import packing
from webnn_py.backends.llvm.formulas import literal
from webnn_py.backends.llvm.kernels import RESULT, Store
from webnn_py.backends.llvm.products import Panels, Product
from webnn_py.backends.llvm.program import Stage
from webnn_py.backends.llvm.schedule import Facts, Head, Pending, Schedule
from webnn_py.backends.llvm.views import View, new_view
from webnn_py.backends.llvm.windows import Border, Windows
from webnn_py.backends.numpy.kernels import is_depthwise
from webnn_py.graph.nodes import Node, Value
from webnn_py.kernels.base import shared_partial
from webnn_py.kernels.convolution import is_mostly_padding
from webnn_py.operators import pooling
from webnn_py.operators.conversion import DequantizeLinear
from webnn_py.operators.convolution import Conv2d
from webnn_py.operators.layouts import Slide, has_empty_window, permutation, reorder
from webnn_py.operators.matrices import Gemm, Matmul
from webnn_py.operators.pooling import slides_of
from webnn_py.operators.reductions import ReduceMean
from webnn_py.runtime.fused import QuantizedProduct


def lowering_of(node: Node[Any], facts: Facts) -> Callable[[Schedule, Node[Any]], Pending] | None:
    op = node.op
    if isinstance(op, Matmul | Gemm):
        return matrix_product
    if isinstance(op, Conv2d):
        sizes = reorder(node.input.shape, op.input_layout, "hw")
        is_usual = node.inputs[1] not in facts.varying and not is_mostly_padding(op, sizes)
        return _convolution if is_usual else None
    if isinstance(op, pooling.MaxPool2d | pooling.AveragePool2d):
        slides = slides_of(node)
        most = 0 if isinstance(op, pooling.AveragePool2d) else 16  # An average skips padding.
        is_usual = all(max(s.before, s.after) <= most and not has_empty_window(s) for s in slides)
        return _pool if is_usual else None
    if isinstance(op, ReduceMean) and node.input.rank == 4:
        return _mean_of_pixels if op.reduced_axes(node.input) in ((1, 2), (2, 3)) else None
    return None


def _panels(schedule: Schedule, node: Node[Any], layout: str, groups: int = 1) -> Panels:
    """The weights, which are the second input, in the narrowest type that holds them."""
    facts, weights, *_ = schedule.facts, *node.given_inputs[1:]
    parts, is_half = [weights], facts.is_half(node, weights)
    if isinstance(node.op, QuantizedProduct):
        parts, is_half = node.given_inputs[1:], facts.is_half(node, node.outputs[0])
    elif (maker := facts.makers.get(weights)) and isinstance(maker.op, DequantizeLinear):
        is_alike = facts.is_half(maker, weights) == is_half
        if maker.input.type.bits <= 8 and len(layout) == 2 and is_alike:
            parts = maker.given_inputs
    width, shape = 2 * facts.vectors.lanes, parts[0].descriptor.shape
    columns, info = shape[layout.index("o")] // groups, parts[0].descriptor.type

    def packed(value: Value, data_type: str, offset: int = 0) -> View:
        depth = value.descriptor.size // value.descriptor.shape[layout.index("o")]
        outer = groups, -(-columns // width), depth
        prepare = shared_partial(packing.panels, layout, groups, columns, width, data_type, offset)
        if data_type == "uint4":
            return schedule.constant(value, prepare, (*outer, width // 2), "uint8")
        return schedule.constant(value, prepare, (*outer, width), data_type)

    if len(parts) == 1:
        return Panels(packed(weights, "float16" if is_half else "float32"))
    stored, offset = ("uint4", -info.min) if info.bits < 8 else (info.name, 0)
    values, scale, zero = parts
    scales = packed(scale, "float16" if is_half else "float32")
    return Panels(packed(values, stored, offset), scales, packed(zero, stored, offset), is_half)


def _product(
    schedule: Schedule, a: View, axes: tuple[int, int], b: Panels | View
) -> Callable[[Store], Product]:
    vectors, outer = schedule.facts.vectors, sum(axes)
    rows, depth, scratch = math.prod(a.shape[axes[0] : outer]), math.prod(a.shape[outer:]), None
    if rows > vectors.rows and not (isinstance(b, Panels) and b.is_plain):
        scratch = new_view([schedule.facts.threads, depth * 2 * vectors.lanes], "float32")
    return partial(Product, a, axes, b, scratch, vectors=vectors)


def product_of_views(schedule: Schedule, node: Node[Any], a: View, b: View) -> Pending:
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (x.broadcast((*batch, *x.shape[-2:])) for x in (a, b))
    shape = (*a.shape[:-1], b.shape[-1])
    head = Head(_product(schedule, a, (len(batch), 1), b), lambda view: view, range(len(shape)))
    return schedule.computed(node, head, shape)


def matrix_product(schedule: Schedule, node: Node[Any]) -> Pending:
    op, (first, second, *rest) = node.op, node.given_inputs
    a, is_gemm = schedule.view(node, first), isinstance(op, Gemm)
    a = a.transposed([1, 0]) if is_gemm and op.a_transpose else a
    by_rows = isinstance(op, QuantizedProduct) or (is_gemm and op.b_transpose)
    if second in schedule.facts.varying or second.descriptor.rank > 2:
        b = schedule.view(node, second)
        y = product_of_views(schedule, node, a, b.transposed([1, 0]) if by_rows else b)
    else:
        panels = _panels(schedule, node, "oi" if by_rows else "io")
        kernel = _product(schedule, a, (0, len(a.shape) - 1), panels)
        y = schedule.computed(node, Head(kernel, lambda view: view, range(len(a.shape))))
    if not is_gemm:
        return y
    y = y if op.alpha == 1 else y._replace(expression=("mul", RESULT, literal(op.alpha)))
    return _plus(schedule, node, y, schedule.view(node, rest[0]), op.beta) if rest else y


def _plus(schedule: Schedule, node: Node[Any], y: Pending, c: View, factor: float = 1) -> Pending:
    def formula(y: Any, c: Any) -> Any:
        return "add", y, c if factor == 1 else ("mul", c, literal(factor))

    return schedule.applied(formula, [y, c], y.shape, "float32", node)


def _windows(
    schedule: Schedule, node: Node[Any], layout: str, slides: Sequence[Slide], border: float
) -> View:
    """The input as [batch, row, column, window's row, window's column, channel]. Padding is real:
    what makes the input stores it straight into the middle of a larger buffer."""
    source, axes = schedule.operand(node, node.given_inputs[0]), permutation(layout, "nhwc")
    if any(slide.before or slide.after for slide in slides):
        padded = [slide.before + slide.size + slide.after for slide in slides]
        batch, channels = reorder(source.shape, layout, "nc")
        shape = reorder((batch, channels, *padded), "nchw", layout)
        x = inner = new_view(shape, "float32", axes)
        for axis, slide in zip(axes[1:3], slides, strict=True):
            inner = inner.taken(axis, range(slide.before, slide.before + slide.size))
        schedule.store(source, inner, node)
        padding = tuple(size for slide in slides for size in (slide.before, slide.after))
        schedule.steps.append(Stage(Border(x.transposed(axes), padding, literal(border)), node))
    else:
        x = schedule.stored(source, axes)
    x, counts = x.transposed(axes), reorder(node.output.shape, layout, "hw")
    window = [slide.kernel for slide in slides]
    steps = [step * slide.stride for step, slide in zip(x.strides[1:3], slides, strict=True)]
    steps += [step * slide.dilation for step, slide in zip(x.strides[1:3], slides, strict=True)]
    shape = x.shape[0], *counts, *window, x.shape[3]
    return x._replace(shape=shape, strides=(x.strides[0], *steps, x.strides[3]))


def _convolution(schedule: Schedule, node: Node[Any]) -> Pending:
    op, (_, weights, *bias) = node.op, node.given_inputs
    axes, groups = permutation(op.input_layout, "nhwc"), op.groups
    sizes = reorder(node.input.shape, op.input_layout, "hw")
    window = reorder(weights.descriptor.shape, op.filter_layout, "hw")
    slides = [
        *map(Slide, sizes, window, op.strides, op.dilations, op.padding[::2], op.padding[1::2])
    ]
    x = _windows(schedule, node, op.input_layout, slides, 0)

    def in_groups(view: View) -> View:
        *outer, channels = view.shape
        parts = view.split([*outer, groups, channels // groups])
        return parts.transposed([len(outer), *range(len(outer)), len(outer) + 1])

    if is_depthwise(node):
        filter = schedule.dense_constant(node, weights, permutation(op.filter_layout, "hwio"))
        head = Head(partial(Windows, "sum", x, filter), partial(View.transposed, order=axes), axes)
    else:
        panels = _panels(schedule, node, op.filter_layout, groups)
        kernel = _product(schedule, in_groups(x), (1, 3), panels)
        head = Head(kernel, lambda view: in_groups(view.transposed(axes)), axes)
    y = schedule.computed(node, head)
    if not bias:
        return y
    shape = reorder((1, 1, 1, bias[0].descriptor.size), "nhwc", op.input_layout)
    return _plus(schedule, node, y, schedule.view(node, bias[0]).split(shape))


def _pool(schedule: Schedule, node: Node[Any]) -> Pending:
    kind, layout = "max" if isinstance(node.op, pooling.MaxPool2d) else "average", node.op.layout
    x = _windows(schedule, node, layout, slides_of(node), -math.inf)
    axes = permutation(layout, "nhwc")
    head = Head(partial(Windows, kind, x, None), partial(View.transposed, order=axes), axes)
    return schedule.computed(node, head)


def _mean_of_pixels(schedule: Schedule, node: Node[Any]) -> Pending:
    layout = "nchw" if node.op.reduced_axes(node.input) == (2, 3) else "nhwc"
    x = schedule.view(node, node.given_inputs[0]).transposed(permutation(layout, "nhwc"))
    batch, *window, channels = x.shape
    kernel = partial(Windows, "average", x.split([batch, 1, 1, *window, channels]), None)
    head = Head(kernel, lambda view: view.split([batch, channels]), range(node.output.rank))
    return schedule.computed(node, head)
