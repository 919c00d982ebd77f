"""What is amiss at one node, in words. Whether it does any harm is for experiments to say."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from webnn_py.comparison.judging import Judge, ordinary_error
from webnn_py.evaluation.expectations import as_rows
from webnn_py.evaluation.measures import BLOCK, Difference, in_blocks, largest_finite, output_error
from webnn_py.evaluation.subjects import Live, Subject
from webnn_py.evaluation.words import error_text, number
from webnn_py.graph.data_types import DataType, NDArray
from webnn_py.graph.nodes import Node, Value
from webnn_py.operators.elementwise import Add, Div, Exp, Mul, Pow, Sub

_RESULTS: dict[type, str] = {
    Add: "the sum of {} and {}",
    Sub: "the difference of {} and {}",
    Mul: "the product of {} and {}",
    Div: "the quotient of {} and {}",
    Pow: "{} to the power of {}",
    Exp: "the exponential of {}",
}


@dataclass(frozen=True)
class Symptom:
    node: Node[Any]
    cause: str
    message: str
    # Past WPT's tolerance, which fails a device whatever becomes of the outputs.
    is_wrong: bool = False


@dataclass(frozen=True)
class Misfit:
    """An element that a type cannot hold: too large, or one of a whole row that is too small."""

    cause: str
    place: int
    element: float
    held: float
    precision: DataType

    def __str__(self) -> str:
        info, outcome = self.precision, number(self.held).replace("inf", "infinity")
        if self.cause == "overflow":
            return f"past {info.name}'s {number(info.largest)}, and becomes {outcome}"
        limit = number(info.smallest_normal)
        return f"below {info.name}'s smallest normal number, {limit}, and becomes {outcome}"


def row_peaks(x: NDArray) -> NDArray:
    """The largest finite magnitude in each row."""
    rows, peaks = as_rows(x), []
    step = BLOCK // rows.shape[1] or 1
    for start in range(0, len(rows), step):
        sizes = np.abs(rows[start : start + step])
        found = np.maximum.reduceat(sizes.ravel(), np.arange(0, sizes.size, sizes.shape[1]))
        peaks.append(found if np.isfinite(found).all() else _finite(sizes).max(1))
    return np.concatenate(peaks)


def _finite(sizes: NDArray) -> NDArray:
    return np.where(np.isfinite(sizes), sizes, sizes.dtype.type(0))


def find_misfit(
    subject: Subject, node: Node[Any], value: Value, x: NDArray, known: Live
) -> Misfit | None:
    """`known` keeps the peaks of a value's rows for its later readers."""
    info = subject.precision(node, value)
    if not info.is_float or not x.size:
        return None
    if (peaks := known.get(value)) is None:
        peaks = known[value] = row_peaks(x)
    held = subject.stepper.hold(node, value, peaks).astype(np.float64)
    peaks = peaks.astype(np.float64)
    lost = np.abs(held - peaks) > ordinary_error(info) * peaks
    too_large = (peaks > info.largest) & (lost | np.isinf(held))
    for cause, rows in (("overflow", too_large), ("underflow", lost & (peaks < 1))):
        if rows.any():
            row = int(np.where(rows, peaks, -1).argmax())
            sizes = _finite(np.abs(as_rows(x)[row]))
            place = row * sizes.size + int(sizes.argmax())
            element = float(x.flat[place])
            return Misfit(cause, place, element, np.copysign(held[row], element), info)
    return None


def misfit_result(node: Node[Any], live: Live, misfit: Misfit) -> Symptom:
    what = f"its result {number(misfit.element)}"
    if template := _RESULTS.get(type(node.op)):
        arrays = (np.broadcast_to(x, node.output.shape) for x in node.arrays(live) if x is not None)
        operands = [float(x.flat[misfit.place]) for x in arrays]
        is_square = (isinstance(node.op, Pow) and operands[1] == 2) or (
            isinstance(node.op, Mul) and node.inputs[0] is node.inputs[1]
        )
        what = ("the square of {}" if is_square else template).format(*map(number, operands))
    return Symptom(node, misfit.cause, f"{what} is {misfit}")


def misfit_operand(node: Node[Any], value: Value, misfit: Misfit, isolated: Difference) -> Symptom:
    role = "input" if value.data is None else "constant"
    message = f"its {role} {number(misfit.element)} is {misfit}"
    if isolated.nans:
        message += f"; that makes NaN in {isolated.nans:,} of its results"
    return Symptom(node, misfit.cause, message)


def kernel_symptom(
    subject: Subject,
    node: Node[Any],
    judge: Judge,
    alone: list[NDArray],
    expected: list[NDArray],
    isolated: Difference,
) -> Symptom | None:
    """What the kernel itself does worse than a faultless one on the same hardware."""
    is_wrong = not (judge.accepts_at_once(isolated, expected) or judge.accepts(alone, expected))
    if not is_wrong and is_ordinary(isolated, judge.precision):
        return None
    error = output_error(alone, judge.ideal)
    if not is_wrong and (error <= ordinary_error(judge.precision) or not judge.precision.is_float):
        return None
    example = _worst_pair(judge.forgiven(alone) if is_wrong else alone, judge.ideal)
    if accumulator := subject.stepper.accumulator(node):
        message = f"its {accumulator} accumulator rounds the sum after each term, so {example}"
        return Symptom(node, "accumulator", message, is_wrong)
    tolerance = judge.tolerance_text
    if is_wrong:
        cause = "overflow" if isolated.infinities else "nan" if isolated.nans else "tolerance"
        message = f"its kernel is wrong: on the baseline's inputs {example}, past {tolerance}"
        return Symptom(node, cause, message, is_wrong)
    if judge.cancels():
        return None
    reason = "as with a narrow accumulator" if node.op.sums else "more than rounding explains"
    message = f"on the baseline's inputs {example}, an error of {error_text(error)}, {reason}"
    cause = "accumulator" if node.op.sums else "inexact"
    return Symptom(node, cause, f"{message}, although within {tolerance}")


def is_ordinary(difference: Difference, precision: DataType) -> bool:
    is_broken = difference.infinities or difference.nans or difference.saturated
    return not is_broken and difference.relative <= ordinary_error(precision)


def magnifying_symptom(
    node: Node[Any], live: Live, alone: list[NDArray], expected: list[NDArray]
) -> Symptom:
    """A faultless kernel that makes much of the rounding of its inputs."""
    arrays = [x for x in node.arrays(live) if x is not None and x.dtype.kind in "fV"]
    largest = max(map(largest_finite, arrays), default=0)
    result = max(map(largest_finite, expected))
    example = _worst_pair(alone, expected)
    if result * 4 < largest and (node.op.sums or isinstance(node.op, Add | Sub)):
        what = f"cancels operands of up to {number(largest)} down to {number(result)}"
        return Symptom(node, "cancellation", f"{what}, so {example}")
    what = f"magnifies the rounding of operands of up to {number(largest)}"
    return Symptom(node, "rounding", f"{what}, so {example}")


def _worst_pair(actual: list[NDArray], expected: list[NDArray]) -> str:
    worst = -2.0, 0.0, 0.0
    for pair in zip(actual, expected, strict=True):
        for block in in_blocks(*pair):
            a, b = (x.real.astype(np.float64) for x in block)
            is_same = (a == b) | (np.isnan(a) & np.isnan(b))
            gaps = np.where(is_same, -1, np.nan_to_num(np.abs(a - b), nan=np.inf))
            if gaps[place := gaps.argmax()] > worst[0]:
                worst = gaps[place], a[place], b[place]
    _, given, right = worst
    got, wanted = number(given), number(right)
    if got == wanted:
        got, wanted = f"{given:.9g}", f"{right:.9g}"
    return f"it gives {got} for {wanted}"
