"""Element-wise nodes as expressions."""

from collections.abc import Callable
from typing import Any

from webnn_py.backends.llvm.functions import FUNCTIONS
from webnn_py.backends.llvm.kernels import Expression
from webnn_py.graph.nodes import Node
from webnn_py.operators import activations, conversion, elementwise
from webnn_py.runtime import fused

FLOATS = ("float32", "float16")
_BYTES = ("int8", "uint8")

# From the operands' expressions to the result's, before that is rounded to float16.
Formula = Callable[..., Expression]


def literal(number: float) -> str:
    return float(number).hex()


def _clamped(x: Expression, low: float | None, high: float | None) -> Expression:
    x = x if low is None else ("at least", x, literal(low))
    return x if high is None else ("at most", x, literal(high))


def _chained(links: tuple[fused.Link, ...], y: Expression, *operands: Expression) -> Expression:
    others = iter(operands)
    for link in links:
        if link.kind == "clamp":
            y = _clamped(y, link.low, link.high)
        elif not link.takes_operand:
            y = ("to half" if link.kind == "round" else link.kind, y)
        elif link.kind in ("rsub", "rdiv"):
            y = (link.kind[1:], next(others), y)
        else:
            y = (link.kind, y, next(others))
    return y


def _conversion(node: Node[Any]) -> Formula | None:
    op, source, target = node.op, node.input.data_type, node.output.type
    if getattr(op, "convention", "webnn") != "webnn":
        return None
    if isinstance(op, conversion.Cast):
        if source in (*FLOATS, *_BYTES) and target.name in (*FLOATS, "int32"):
            return lambda x: ("to int32", x) if target.name == "int32" else x
        if source in FLOATS and target.name in _BYTES:
            return lambda x: _clamped(("whole", x), target.min, target.max)
        return (lambda x: ("to float", x)) if source == "int32" and target.name in FLOATS else None
    scale, zero = (value.descriptor for value in node.given_inputs[1:])
    has_blocks = any(
        n not in (1, size) for n, size in zip(scale.shape, node.input.shape, strict=True)
    )
    if has_blocks or zero.data_type not in _BYTES or scale.data_type not in FLOATS:
        return None
    if isinstance(op, conversion.DequantizeLinear):
        return lambda x, scale, zero: ("mul", ("sub", x, zero), scale)
    return lambda x, scale, zero: _clamped(
        ("add", ("whole", ("roundEven", ("div", x, scale))), zero), target.min, target.max
    )


def formula_of(node: Node[Any]) -> Formula | None:
    op, types = node.op, {value.descriptor.data_type for value in node.given_inputs}
    if isinstance(op, conversion.Cast | conversion.QuantizeLinear | conversion.DequantizeLinear):
        return _conversion(node)
    if isinstance(op, elementwise.Where):
        return (lambda *x: ("where", *x)) if node.output.data_type in (*FLOATS, *_BYTES) else None
    if types == {"int32"} and isinstance(op, elementwise.Add | elementwise.Sub | elementwise.Mul):
        return lambda *x: (op.name, *x)
    if not types <= set(FLOATS):
        return None
    match op:
        case fused.Chain():
            return lambda *x: _chained(op.links, *x)
        case fused.WrittenGelu():
            return lambda x: ("gelu", x)
        case activations.Relu():
            return lambda x: _clamped(x, 0, None)
        case activations.Clamp():
            return lambda x: _clamped(x, *op.bounds)
        case activations.LeakyRelu():
            return lambda x: ("prelu", x, literal(op.alpha))
        case activations.Linear() | activations.HardSigmoid():
            bounds = (0, 1) if isinstance(op, activations.HardSigmoid) else (None, None)
            return lambda x: _clamped(("fma", x, literal(op.alpha), literal(op.beta)), *bounds)
        case elementwise.Pow():
            known = node.given_inputs[1].data
            is_square = known is not None and known.size == 1 and known.item() == 2
            return (lambda x, _: ("square", x)) if is_square else None
    return (lambda *x: (op.name, *x)) if op.name in FUNCTIONS else None
