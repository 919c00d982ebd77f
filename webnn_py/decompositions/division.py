"""Exact remainders and floored quotients. WebNN has only the rounded quotient of floats."""

import math

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer
from webnn_py.graph.data_types import DATA_TYPES

# A round takes this many bits off the quotient. So that no quotient overflows, the first rounds
# divide by multiples of the divisor, each this many bits from the next.
_ROUND_BITS, _STAGE_BITS = 22, 100


def _halves(b: Composer, x: MLOperand) -> tuple[MLOperand, MLOperand]:
    """Two parts of 12 bits, whose products are exact. A huge x is split at a smaller scale."""
    is_huge = b.greater(b.abs(x), b.scalar(2.0**100, x))
    factor = b.where(is_huge, b.scalar(2.0**-20, x), b.scalar(1, x))
    small = b.mul(x, factor)
    spread = b.times(small, 4097)
    high = b.div(b.sub(spread, b.sub(spread, small)), factor)
    return high, b.sub(x, high)


def _less_product(b: Composer, x: MLOperand, q: MLOperand, y: MLOperand) -> MLOperand:
    """x - q y with one rounding, by Dekker's exact product."""
    # Beside the largest numbers, the product itself might overflow.
    factor = b.where(b.greater(b.abs(x), b.scalar(2.0**126, x)), b.scalar(0.25, x), b.scalar(1, x))
    x, y = b.mul(x, factor), b.mul(y, factor)
    (q_high, q_low), (y_high, y_low), product = _halves(b, q), _halves(b, y), b.mul(q, y)
    error = b.sub(b.mul(q_high, y_high), product)
    for pair in ((q_high, y_low), (q_low, y_high), (q_low, y_low)):
        error = b.add(error, b.mul(*pair))
    return b.div(b.where(b.is_zero(q), x, b.sub(b.sub(x, product), error)), factor)


def _quotient_bits(b: Composer, y: MLOperand) -> int:
    """The most that a quotient by this divisor can have."""
    info, known = DATA_TYPES[y.data_type], b.data(y)
    least = info.smallest_normal * info.epsilon
    if known is not None:
        least = float(np.abs(known.astype(float)).min(initial=1, where=np.abs(known) > 0))
    return math.frexp(info.largest / least)[1]


def truncated_remainder(b: Composer, x: MLOperand, y: MLOperand) -> MLOperand:
    """C's fmod."""
    if not DATA_TYPES[x.data_type].is_float:
        return b.sub(x, b.mul(b.div(x, y), y))
    wide, size = b.widened(x), b.abs(b.widened(y))
    rest, bits, divisors = b.abs(wide), _quotient_bits(b, y), [size]
    while bits > _STAGE_BITS:
        bits -= _STAGE_BITS
        divisors.append(b.times(divisors[-1], 2.0**_STAGE_BITS))
    for divisor in reversed(divisors):
        for _ in range(math.ceil(bits / _ROUND_BITS)):
            rest = _less_product(b, rest, b.round_even(b.div(rest, divisor)), divisor)
        bits = _STAGE_BITS
    rest = b.where(b.is_negative(rest), b.add(rest, size), rest)
    return b.converted(b.where(b.is_negative(wide), b.neg(rest), rest), x.data_type)


def floored_remainder(b: Composer, x: MLOperand, y: MLOperand) -> MLOperand:
    """With the divisor's sign."""
    rest = truncated_remainder(b, x, y)
    if DATA_TYPES[x.data_type].kind == "uint":
        return rest
    return b.where(b.differ_in_sign(rest, y), b.add(rest, y), rest)


def floored_quotient(b: Composer, x: MLOperand, y: MLOperand) -> MLOperand:
    if not DATA_TYPES[x.data_type].is_float:
        return b.floor_div(x, y)
    data_type, x, y = x.data_type, b.widened(x), b.widened(y)
    q = b.floor(b.div(x, y))
    # Rounding may have taken the quotient up to a whole number or, if it is large, further.
    rest = _less_product(b, x, q, y)
    far = b.floor(b.div(rest, y))
    is_near = b.logical_or(b.lesser(b.abs(q), b.scalar(2**24, q)), b.is_nan(far))
    is_high = b.logical_and(b.differ_in_sign(rest, y), b.logical_not(b.is_infinite(y)))
    correction = b.where(is_near, b.neg(b.cast(is_high, "float32")), far)
    return b.converted(b.add(q, correction), data_type)
