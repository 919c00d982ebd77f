"""The same operator, with its axes or its gates in another order."""

from functools import partial
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.graph.nodes import Node
from webnn_py.legalization.rewriting import Rewriter, Rules
from webnn_py.operators.convolution import Conv2d, Convolution
from webnn_py.operators.layouts import permutation
from webnn_py.operators.normalization import InstanceNormalization, LayerNormalization
from webnn_py.operators.pooling import Pool2d, Resample2d
from webnn_py.operators.recurrent import Network

RULES = Rules("layout")
_OTHER = {"nchw": "nhwc", "nhwc": "nchw"}


def relaid(b: Rewriter, x: MLOperand, source: str, target: str) -> MLOperand:
    return b.transposed(x, list(permutation(source, target)))


def _convolution_in(
    layout: str, b: Rewriter, node: Node[Any], x: MLOperand, weights: MLOperand, bias: Any
) -> MLOperand | None:
    op = node.op
    order = "ohwi" if layout == "nhwc" else "oihw" if isinstance(op, Conv2d) else "iohw"
    if (op.input_layout, op.filter_layout) == (layout, order):
        return None
    x, weights = relaid(b, x, op.input_layout, layout), relaid(b, weights, op.filter_layout, order)
    (y,) = b.apply(op, x, weights, bias, input_layout=layout, filter_layout=order)
    return relaid(b, y, layout, op.input_layout)


@RULES.add("its filter was transposed", Convolution)
def _usual_filter(b: Rewriter, node: Node[Any], *operands: Any) -> MLOperand | None:
    return _convolution_in(node.op.input_layout, b, node, *operands)


@RULES.add("runs in the other layout", Convolution)
def _other_convolution(b: Rewriter, node: Node[Any], *operands: Any) -> MLOperand | None:
    return _convolution_in(_OTHER[node.op.input_layout], b, node, *operands)


@RULES.add("runs in the other layout", Pool2d, InstanceNormalization)
def _other_layout(b: Rewriter, node: Node[Any], x: MLOperand, *rest: Any) -> MLOperand:
    old, new = node.op.layout, _OTHER[node.op.layout]
    return relaid(b, b.apply(node.op, relaid(b, x, old, new), *rest, layout=new)[0], new, old)


def _with_axes_at(
    start: int | None, b: Rewriter, node: Node[Any], x: MLOperand, *rest: Any
) -> MLOperand | None:
    """With the operator's axes side by side from `start`, or at the end."""
    op = node.op
    axes = list(op.axes if isinstance(op, Resample2d) else op.parameter_axes(node.input))
    order = [axis for axis in range(len(x.shape)) if axis not in axes]
    start = len(order) if start is None else start
    order[start:start] = axes
    if order == sorted(order):
        return None
    (y,) = b.apply(op, b.transposed(x, order), *rest, axes=range(start, start + len(axes)))
    return b.transposed(y, np.argsort(order).tolist())


RULES.add("works on the last axes", Resample2d, LayerNormalization)(partial(_with_axes_at, None))
RULES.add("works on the middle axes", Resample2d)(partial(_with_axes_at, 1))


@RULES.add("its gates were put in the default order", Network)
def _default_gates(b: Rewriter, node: Node[Any], x: MLOperand, *rest: Any) -> Any:
    old, new = node.op.layout, "zrn" if node.op.gates == 3 else "iofg"
    if old == new:
        return None
    parts = (w and b.split(w, len(old), axis=1) for w in rest[:4])
    weights = (b.concat([p[old.index(gate)] for gate in new], 1) if p else None for p in parts)
    return b.apply(node.op, x, *weights, *rest[4:], layout=new)
