"""What an edit takes for granted because it held at the few sizes and values that were tried."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from webnn_py.errors import NotSupportedError, printable
from webnn_py.formats.onnx.control import CONTROL_FLOW
from webnn_py.formats.onnx.editing.tracing import Trace, reads
from webnn_py.formats.onnx.editing.versions import Twins, Version
from webnn_py.formats.onnx.tensors import OnnxTensor
from webnn_py.formats.onnx.translation import Visit
from webnn_py.graph.data_types import NDArray

# A few sizes do not show where these bend or take a step, as n // 64 does. Some have a test of
# their result and operands that shows that they do neither. Exporters compare shapes with -1.
_BENDING: dict[str, Callable[..., object] | None] = {
    **dict.fromkeys(("Abs", "Clip", "Gather", "Max", "Min", "Mod", "Relu", "Sign"), None),
    **dict.fromkeys(("Greater", "GreaterOrEqual", "Less", "LessOrEqual"), None),
    **dict.fromkeys(("Cast", "Ceil", "Floor", "Round"), np.array_equal),
    "Div": lambda y, a, b: y.dtype.kind == "f" or np.all(y * b == a),
    "Equal": lambda y, a, b: np.all(a < 0) or np.all(b < 0),
}
# How a scale passes through these depends on the values of the operands at those places.
_SCALED_BY_VALUE = {"Clip": slice(1, 3), "Pad": slice(2, 3), "Pow": slice(1, 2)}
# No axis is as long as this.
_ENDLESS = 2**31 - 1


class Assumptions:
    """Each check raises NotSupportedError if the file could be wrong at other sizes or values."""

    def __init__(self, trace: Trace, twins: Twins, trace_of: Callable[[Version], Trace]) -> None:
        self._trace, self._twins = trace, twins
        self._others = cache(lambda: list(map(trace_of, twins.versions[1:])))

    def check_numbers(self, visit: Visit, tensors: Iterable[OnnxTensor]) -> None:
        """The edit turns these operands of the node into numbers or formulas of its own."""
        trace = self._trace
        for behind in (trace.behind(x) for x in tensors if x.varies):
            if baked := [trace.inputs[x] for x in behind if x in trace.baked]:
                raise NotSupportedError(
                    printable(f"the node {visit.label!r} must be written in a way that depends on ")
                    + printable(f"the input {baked[0]!r}; export the model with its value first")
                )
            makers = filter(None, map(trace.makers.get, behind))
            if self._twins.free and any(map(self._bends, makers)):
                raise self._twins.needs_sizes(visit.label)

    def check_scaled(self, visit: Visit) -> None:
        """The node stays, on scaled values. Each further step of a Loop may change the scale."""
        inside = self._trace.visits.values() if visit.proto.domain else [visit]
        for one in (one for one in inside if one.path[: len(visit.path)] == visit.path):
            if places := _SCALED_BY_VALUE.get(one.proto.op_type):
                named = (one.scope[name] for name in one.proto.input[places] if name)
                self.check_numbers(one, filter(None, named))
            elif any(attribute.HasField("g") for attribute in one.proto.attribute):
                self.check_numbers(one, reads(one).values())

    def check_padding(self, visit: Visit) -> None:
        """It adds nothing at this size, so its number did not take the scale of the rest."""
        numbers = (x for x in _ends(visit)[3:4] if "float" in x.type_name)
        if any(x.array is None or x.array.any() for x in numbers):
            self.check_numbers(visit, reads(visit).values())

    def check_left_out(self, is_written: Callable[[Visit], bool]) -> None:
        """A rewrite may drop a mask that it took for one number."""
        trace = self._trace
        for tensor, visit in trace.makers.items():
            self._check_idle(visit, tensor, is_written(visit))
            if tensor.array is None and not is_written(visit):
                operands = (x for x in reads(visit).values() if x.operand and x in trace.makers)
                self.check_numbers(visit, (x for x in operands if not is_written(trace.makers[x])))

    def _check_idle(self, visit: Visit, result: OnnxTensor, is_written: bool) -> None:
        """No edit knows of what a node does only at other sizes, as x[:512] and x[512:] do."""
        op_type, given = visit.proto.op_type, reads(visit).values()
        is_idle = result.array is None and self._trace.passed_on(result)
        if is_idle and (op_type == "Loop" or (op_type == "Pad" and not is_written)):
            self.check_numbers(visit, given)
        if op_type != "Slice" or _ends(visit)[1].array is not None:
            return
        if 0 in result.shape:
            self.check_numbers(visit, given)
            axes = [axis for axis, start, end in _bounds(visit) if not 0 <= end <= start]
        elif is_idle and not is_written:
            rows = _bounds(visit)
            axes = [axis for axis, start, end in rows if end < _ENDLESS or -_ENDLESS < start < 0]
        else:
            return
        for axis in axes:
            if len({_ends(one)[1].shape[axis] for one in self._at_each_size(visit)}) > 1:
                raise self._twins.needs_sizes(visit.label)

    def _at_each_size(self, visit: Visit) -> list[Visit]:
        return [visit, *filter(None, (trace.visits.get(visit.path) for trace in self._others()))]

    def _bends(self, visit: Visit) -> bool:
        op_type = visit.proto.op_type
        if op_type not in _BENDING:
            return op_type in CONTROL_FLOW  # Its body may.
        # Picking from a shape is no step, unless the place follows a size.
        first, is_even = 2 if op_type == "Gather" else 1, _BENDING[op_type]
        if not any(x.varies for x in _ends(visit)[first:]):
            return False
        rows = [[np.asarray(x.array) for x in _ends(one)] for one in self._at_each_size(visit)]
        is_fixed = all(all(map(np.array_equal, row[first:], rows[0][first:])) for row in rows)
        sizes = [version.sizes for version in self._twins.versions]
        all_moved = all(len({one[name] for one in sizes}) > 1 for name in self._twins.free)
        return not (is_fixed and all_moved) and not (is_even and all(is_even(*row) for row in rows))


def _ends(visit: Visit) -> list[OnnxTensor]:
    """Its result, and then its operands."""
    return list(filter(None, (visit.results[0], *(visit.scope[k] for k in visit.proto.input if k))))


def _bounds(visit: Visit) -> list[tuple[int, int, int]]:
    """Each axis of a Slice with its start and its end, if those are the same at every size."""
    given: dict[str, NDArray] = {a.name: np.array(a.ints) for a in visit.proto.attribute}
    for key, name in zip(("starts", "ends", "axes"), visit.proto.input[1:], strict=False):
        if (x := reads(visit).get(name)) and x.array is not None and not x.varies:
            given[key] = x.array
    if "starts" not in given or "ends" not in given:
        return []
    axes = given.get("axes", range(len(given["starts"])))
    return list(zip(axes, given["starts"].tolist(), given["ends"].tolist(), strict=True))
