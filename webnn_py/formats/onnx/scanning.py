"""ONNX's Scan, with nodes of its own for each step."""

from collections.abc import Callable, Sequence

import onnx

from webnn_py.decompositions.composer import Unsupported, from_end
from webnn_py.decompositions.recurrent import MAX_UNROLLED_STEPS
from webnn_py.formats.onnx.node import OnnxNode
from webnn_py.formats.onnx.tensors import OnnxTensor

Tensors = Sequence[OnnxTensor | None]


def scanned(
    node: OnnxNode, inputs: Tensors, run: Callable[[onnx.GraphProto, Tensors], Tensors]
) -> Tensors:
    if node.opset < 9:
        raise Unsupported("webnn_py has not written the batched form of opset 8")
    b, body, count = node.builder, node.attribute("body"), node.attribute("num_scan_inputs")
    kept = len(inputs) - count
    sources = frozenset[str]().union(*(x.sources for x in inputs if x))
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
        results = run(body, [*states, *(item(place, step) for place in range(count))])
        if not all(results):
            return []
        states = results[:kept]
        rows.append([result for result in results[kept:] if result])
    zeros, stacked = [0] * len(rows[0]), []
    options = (node.attribute(f"scan_output_{k}", zeros) for k in ("axes", "directions"))
    for parts, axis, is_reversed in zip(zip(*rows, strict=True), *options, strict=True):
        operands = [b.operand(part) for part in parts][:: -1 if is_reversed else 1]
        y = b.stack(operands, from_end(axis, len(parts[0].shape) + 1))
        read = sources.union(*(part.sources for part in parts))
        stacked.append(OnnxTensor(parts[0].type_name, y.shape, operand=y, sources=read))
    return [*states, *stacked]
