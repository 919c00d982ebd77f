"""ONNX's reductions."""

from webnn_py.builder import MLOperand
from webnn_py.formats.onnx.node import OnnxNode, OnnxResult, handles
from webnn_py.graph.names import snake_case
from webnn_py.transforms.composer import from_end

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
    axis, is_last = (
        from_end(node.attribute("axis", 0), len(x.shape)),
        node.attribute("select_last_index", 0),
    )
    y = (b.arg_max if node.op_type == "ArgMax" else b.arg_min)(
        b.reverse(x, axes=[axis]) if is_last else x,
        axis,
        keep_dimensions=bool(node.attribute("keepdims", 1)),
        output_data_type=node.builder.carrier("int64"),
    )
    return b.sub(b.scalar(x.shape[axis] - 1, y), y) if is_last else y


@handles("CumSum")
def cumulative_sum(node: OnnxNode) -> OnnxResult:
    x = node.input(0)
    return node.builder.cumulative_sum(
        x,
        from_end(node.constant(1).item(), len(x.shape)),
        exclusive=bool(node.attribute("exclusive", 0)),
        reversed=bool(node.attribute("reverse", 0)),
    )
