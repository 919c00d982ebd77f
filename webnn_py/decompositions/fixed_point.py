"""Multiplying integers by real factors, as fixed-point kernels do."""

from collections.abc import Callable
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported


def split_factor(factor: Any) -> tuple[Any, Any]:
    """As a fraction of 31 bits and an exponent. Past the limits, a result is 0 or saturates."""
    fraction, exponent = np.frexp(np.clip(np.float64(factor), 2.0**-32, 2.0**29))
    multiplier = np.floor(fraction * 2**31 + 0.5).astype(np.int64)
    carry = multiplier >> 31
    return multiplier >> carry, exponent + carry


def multiplied(b: Composer, x: MLOperand, multiplier: Any, exponent: Any) -> MLOperand:
    """Multiply by the fraction, ties upward; divide by a power of two, ties away from zero.

    Both roundings fit in one nudge before a division that truncates.
    """
    divisor = np.int64(1) << (31 - exponent)
    nudge = divisor // 2 + np.where(exponent < 0, 2**30, 0)
    wide = b.mul(b.converted(x, "int64"), b.constant(multiplier))
    nudges = b.where(b.is_negative(wide), b.constant(1 - nudge), b.constant(nudge))
    return b.div(b.add(wide, nudges), b.constant(divisor))


def rescaled(b: Composer, x: MLOperand, factor: Any) -> MLOperand:
    return multiplied(b, x, *split_factor(factor))


def rounded_once(b: Composer, x: MLOperand, factor: Any) -> MLOperand:
    """Times a factor in double precision, with ties away from zero. That takes two fractions."""
    fraction, exponent = np.frexp(np.clip(np.float64(factor), 2.0**-36, 2.0**20))
    high, low = np.divmod(np.ldexp(fraction, 48).astype(np.int64), 2**24)
    x, divisor = b.converted(x, "int64"), np.int64(1) << (24 - exponent)
    size = b.abs(x)
    rest = b.div(b.mul(size, b.constant(low)), b.scalar(2**24, x))
    total = b.add(b.add(b.mul(size, b.constant(high)), rest), b.constant(divisor // 2))
    return b.mul(b.sign(x), b.div(total, b.constant(divisor)))


def multiplied_coarsely(b: Composer, x: MLOperand, multiplier: Any, exponent: Any) -> MLOperand:
    """For a sum of 48 bits: the fraction keeps only 15, and there is one rounding."""
    short = np.minimum((multiplier + 2**15) >> 16, 2**15 - 1)
    divisor = np.int64(1) << np.maximum(15 - exponent, 1)
    wide = b.add(b.mul(x, b.constant(short)), b.constant(divisor // 2))
    return b.floor_div(wide, b.constant(divisor))


def digit_product(
    b: Composer, x: MLOperand, product: Callable[[MLOperand], MLOperand], reach: int
) -> MLOperand:
    """A linear float32 function of 17-bit integers, exactly, as int64. Its weights for one result
    add up to at most `reach`, so it gets x a few bits at a time."""
    bits = 24 - reach.bit_length()
    if bits < 1:
        raise Unsupported("its sums are too long to be exact in float32")
    total, base = None, b.scalar(1 << bits, x)
    for shift in range(0, 17, bits):
        rest = b.div(x, base)
        digit = b.cast(b.sub(x, b.mul(rest, base)), "float32")
        part = b.times(b.cast(b.round_even(product(digit)), "int64"), 1 << shift)
        total, x = b.plus(part, total), rest
    assert total
    return total
