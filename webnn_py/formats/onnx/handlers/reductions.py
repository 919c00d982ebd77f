"""ONNX's reductions."""

import math

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported, from_end
from webnn_py.decompositions.movement import count_along, running_total
from webnn_py.formats.onnx.node import OnnxNode, OnnxResult, handles
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.names import snake_case
from webnn_py.operators.reductions import CumulativeSum

_MAX_TOP = 1024
_KINDS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")


@handles(*(f"Reduce{kind}" for kind in _KINDS))
def reduce(node: OnnxNode) -> OnnxResult:
    return _reduce(node, snake_case(node.op_type.replace("Prod", "Product")), node.input(0))


@handles("Log")
def log(node: OnnxNode) -> OnnxResult:
    # LogSoftmax written out rounds small results to 0, unless its last steps are kept as one.
    total = node.origin(0, "ReduceSum")
    exp = total and total.origin(0, "Exp")
    shifted = exp and exp.origin(0, "Sub")
    if total and exp and shifted and shifted.origin(1, "ReduceMax"):
        return _reduce(total, "reduce_log_sum_exp", exp.input(0))
    return node.builder.log(node.input(0))


def _reduce(node: OnnxNode, name: str, x: MLOperand) -> OnnxResult:
    given = node.integers(1, "axes") or []
    is_all = not node.attribute("noop_with_empty_axes", 0) and not given
    axes = None if is_all else sorted({from_end(axis, len(x.shape)) for axis in given})
    method = getattr(node.builder, name)
    result: MLOperand = method(x, axes=axes, keep_dimensions=bool(node.attribute("keepdims", 1)))
    return result


@handles("ArgMax", "ArgMin")
def arg_extreme(node: OnnxNode) -> OnnxResult:
    b, x = node.builder, node.input(0)
    axis, is_last = node.axis(0), node.attribute("select_last_index", 0)
    y = (b.arg_max if node.op_type == "ArgMax" else b.arg_min)(
        b.reverse(x, axes=[axis]) if is_last else x,
        axis,
        keep_dimensions=bool(node.attribute("keepdims", 1)),
        output_data_type=node.builder.carrier("int64"),
    )
    return b.sub(b.scalar(x.shape[axis] - 1, y), y) if is_last else y


@handles("CumSum", "CumProd")
def cumulative(node: OnnxNode) -> OnnxResult:
    b, x = node.builder, node.input(0)
    axis = from_end(node.constant(1).item(), len(x.shape))
    exclusive, is_reversed = (bool(node.attribute(name, 0)) for name in ("exclusive", "reverse"))
    if node.op_type == "CumSum":
        return b.cumulative_sum(x, axis, exclusive=exclusive, reversed=is_reversed)
    along = CumulativeSum(axis, exclusive, is_reversed)
    return b.converted(running_total(b, b.mul, 1, b.widened(x), along), x.data_type)


@handles("TopK")
def top(node: OnnxNode) -> list[OnnxResult]:
    """One at a time: the first place that has the best value of those not yet taken."""
    node.ignore("sorted")  # They always are.
    b, x = node.builder, node.input(0)
    axis, info = node.axis(-1), DATA_TYPES[x.data_type]
    count = node.constant(1).item() if node.has(1) else node.attribute("k")
    if not 0 < count <= min(x.shape[axis], _MAX_TOP):
        raise Unsupported(f"k must be from 1 to {min(x.shape[axis], _MAX_TOP)}, not {count}")
    is_largest, ends = node.attribute("largest", 1), (-math.inf, math.inf)
    worst = b.scalar((ends if info.is_float else (info.min, info.max))[not is_largest], x)
    is_free, places = b.constant(1, x.shape, "uint8"), []
    own = count_along(b, b.constant(0, [], "int32"), x.shape[axis], len(x.shape) - axis - 1)
    extreme = b.reduce_max if is_largest else b.reduce_min
    for _ in range(count):
        best = extreme(b.where(is_free, x, worst), axes=[axis], keep_dimensions=True)
        is_best = b.logical_or(b.equal(x, best), b.not_equal(x, x))
        flags = b.cast(b.logical_and(is_best, is_free), "int32")
        places.append(b.arg_max(flags, axis, keep_dimensions=True))
        is_free = b.logical_and(is_free, b.not_equal(own, places[-1]))
    indices = b.concat(places, axis)
    return [b.gather_elements(x, indices, axis=axis), b.converted(indices, b.carrier("int64"))]
