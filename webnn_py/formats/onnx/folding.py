"""Shape computations, folded while importing so that later nodes can take them at build time."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from webnn_py.formats.onnx.tensors import OnnxTensor, type_name
from webnn_py.graph.data_types import NDArray

# Work on weights is left to the graph, where a device decides its precision.
_MAX_FLOATS = 1 << 12
_MAX_RESULT = 1 << 24
_MAX_REMEMBERED = 64
# What exporters compute shapes, indices and masks with. None is random or holds a subgraph.
_OPERATORS = frozenset(
    """Abs Add And Cast CastLike Ceil Clip Concat CumSum Div Equal Expand EyeLike Flatten Floor
    Gather GatherElements GatherND Greater GreaterOrEqual Less LessOrEqual Max Min Mod Mul Neg
    NonZero Not Or Pad Pow Reciprocal ReduceMax ReduceMin ReduceProd ReduceSum Relu Reshape Round
    ScatterElements ScatterND Sign Slice Split Sqrt Squeeze Sub Tile Transpose Trilu Unsqueeze
    Where Xor""".split()  # noqa: SIM905
)


def inferred_outputs(
    proto: onnx.NodeProto, inputs: Sequence[OnnxTensor | None], opsets: Mapping[str, int]
) -> dict[str, tuple[str, tuple[int, ...]]]:
    """The type and shape of each output for which ONNX's own rules settle them."""
    given = {name: x for name, x in zip(proto.input, inputs, strict=True) if x}
    try:
        types = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(proto.op_type, opsets[proto.domain], proto.domain),
            proto,
            {name: x.type_proto() for name, x in given.items()},
            {
                name: onnx.numpy_helper.from_array(x.array)
                for name, x in given.items()
                if x.array is not None and x.array.size <= 64
            },
        )
    except Exception:  # onnx's checker and inference raise types of their own.
        return {}
    return {name: found for name, type_ in types.items() if (found := settled(type_))}


def settled(type_: onnx.TypeProto) -> tuple[str, tuple[int, ...]] | None:
    tensor = type_.tensor_type
    if not tensor.HasField("shape") or not all(d.HasField("dim_value") for d in tensor.shape.dim):
        return None
    return type_name(tensor.elem_type), tuple(dim.dim_value for dim in tensor.shape.dim)


def fold(
    proto: onnx.NodeProto,
    inputs: Sequence[OnnxTensor | None],
    opsets: Mapping[str, int],
    known: dict[object, list[NDArray]],
) -> list[OnnxTensor] | None:
    """The node's outputs by onnx's reference evaluator, if it is a shape computation. Each layer
    repeats the same ones, so `known` remembers the results."""
    if proto.domain or proto.op_type not in _OPERATORS:
        return None
    if any(x and (x.sources or x.array is None) for x in inputs):
        return None
    arrays = [x.array for x in inputs if x and x.array is not None]
    large = [x for x in inputs if x and _has_many_floats(x)]
    if large and not _is_work_on_sizes(proto, large):
        return None
    if proto.op_type == "Clip" and any(np.isinf(a).any() for a in arrays):
        return None  # The evaluator lets infinity past an absent bound.
    if any(a.size > _MAX_REMEMBERED for a in arrays):
        return _evaluated(proto, inputs, opsets)
    operands = tuple((a.dtype, a.shape, a.tobytes()) for a in arrays), tuple(map(bool, inputs))
    attributes = tuple(attribute.SerializeToString() for attribute in proto.attribute)
    key = proto.op_type, opsets.get(""), len(proto.output), attributes, operands
    if key in known:
        return [OnnxTensor.of(array) for array in known[key]]
    tensors = _evaluated(proto, inputs, opsets)
    if tensors and sum(math.prod(x.shape) for x in tensors) <= _MAX_REMEMBERED:
        known[key] = [x.array for x in tensors if x.array is not None]
    return tensors


def _has_many_floats(x: OnnxTensor) -> bool:
    return x.array is not None and x.array.size > _MAX_FLOATS and x.array.dtype.kind not in "bi"


def _is_work_on_sizes(proto: onnx.NodeProto, large: Sequence[OnnxTensor]) -> bool:
    """A mask or a position bias is no weight, and is folded alike at every length. Its copies for
    each head and each row of a batch are left to the graph."""
    return all(x.varies for x in large) and proto.op_type not in ("Expand", "Tile")


def _evaluated(
    proto: onnx.NodeProto, inputs: Sequence[OnnxTensor | None], opsets: Mapping[str, int]
) -> list[OnnxTensor] | None:
    arrays = {name: x.array for name, x in zip(proto.input, inputs, strict=True) if x}
    outputs = inferred_outputs(proto, inputs, opsets)
    if proto.op_type != "NonZero" and (
        len(outputs) != len(proto.output)
        or any(math.prod(shape) > _MAX_RESULT for _, shape in outputs.values())
    ):
        return None
    try:
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(proto, opsets=dict(opsets)).run(None, arrays)
    except Exception:  # The handler then builds the node, or says what is wrong with it.
        return None
    tensors = [OnnxTensor.of(np.asarray(result)) for result in results]
    agree = all(
        outputs.get(n) in (None, (x.type_name, x.shape))
        for n, x in zip(proto.output, tensors, strict=False)
    )
    return tensors if agree else None
