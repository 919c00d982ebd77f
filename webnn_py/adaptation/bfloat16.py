"""Constants that float32 holds and bfloat16 does not, such as a mask of -3.4e38."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from webnn_py.adaptation.changes import Change, place_of
from webnn_py.adaptation.needs import NeedsOf
from webnn_py.adaptation.plans import PlanStage
from webnn_py.evaluation.ranges import finite_range
from webnn_py.graph.nodes import Node, Value, float_inputs
from webnn_py.graph.rewriting import rewrite
from webnn_py.operators.movement import Pad

# Written out, since asking the type would load ml_dtypes with the package.
_LARGEST = (2 - 2**-7) * 2.0**127


@dataclass(frozen=True)
class KeepConstantsFinite:
    """Each moves by less than one step of bfloat16, so this rests on no measured range."""

    needs: NeedsOf

    def __call__(self, stage: PlanStage) -> PlanStage:
        if not (overflowing := self.needs(stage.original).overflowing):
            return stage
        reaching, lowered, changed = set[Value](), cache(_lowered), dict[int, Node[Any]]()
        for node in reversed(stage.graph.nodes):
            passes_on = node.op.moves or node.op.is_element_wise
            if node.origin.place in overflowing or (passes_on and reaching & {*node.outputs}):
                reaching.update(float_inputs(node))
        # Every reader gets the same number, since one may test another's result for it.
        for node in stage.graph.nodes:
            inputs = tuple(lowered(v) if v and v in reaching else v for v in node.inputs)
            op = node.op
            is_pad = isinstance(op, Pad) and _LARGEST < abs(op.value) < np.inf
            if is_pad and (node.origin.place in overflowing or node.outputs[0] in reaching):
                op = replace(op, value=float(np.copysign(_LARGEST, op.value)))
            if inputs != node.inputs or op is not node.op:
                changed[node.index] = replace(node, op=op, inputs=inputs)
        if not changed:
            return stage
        graph = rewrite(stage.graph, lambda node: [changed.get(node.index, node)])
        words, reason = "became bfloat16's largest number", "it would round to an infinity"
        places = map(place_of, changed.values())
        return stage.after(graph, (Change("constant", "", words, reason, at) for at in places))


def _lowered(value: Value) -> Value:
    x = value.data
    if x is None or max(map(abs, finite_range(x) or (0,))) <= _LARGEST:
        return value
    data = np.where(np.isinf(x), x, np.clip(x, -_LARGEST, _LARGEST))
    return replace(value, data=data, made_by=None)
