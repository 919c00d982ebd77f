"""Element-wise operators and activations: torch, scipy.special, numpy and Python's integers."""

from fractions import Fraction

import numpy as np
from scipy import special

from tests.judges.libraries import functional, torch

from .numbers import is_float, with_torch


def unary(on_floats, on_integers=None):
    """A function of torch, which gets the options as keywords, and another for integers."""
    return lambda input, **options: (
        with_torch(on_floats, input, **options) if is_float(input) else on_integers(input)
    )


def binary(on_floats, on_integers):
    return lambda a, b: with_torch(on_floats, a, b) if is_float(a) else on_integers(a, b)


def with_limits(function, low, high):
    """At an infinity the libraries' formulas give NaN, and our answer is the function's limit."""
    return lambda input: np.select(
        [input == -np.inf, input == np.inf], [low, high], function(input)
    )


def _each(function):
    return np.frompyfunc(function, 2, 1)


def relation(function):
    return lambda a, b: function(a, b)


def logical(function):
    return lambda a, b: function(a.astype(bool), b.astype(bool))


def _integer_quotient(a, b):
    return int(Fraction(a, b)) if b else 0


def _integer_power(a, b):
    return pow(a, abs(b), 2**64) if b >= 0 or abs(a) == 1 else 0


def clamp(input, min_value=-np.inf, max_value=np.inf):
    return np.clip(input, np.array(min_value, input.dtype), np.array(max_value, input.dtype))


def prelu(input, slope):
    input, slope = np.broadcast_arrays(input, slope)
    if not is_float(input):
        return _each(lambda x, factor: max(0, x) + factor * min(0, x))(input, slope)
    # torch has one slope a channel, so every element becomes a channel.
    y = with_torch(functional.prelu, input.reshape(1, -1), slope.ravel())
    return _keeping_zeros(input, y.reshape(input.shape))


def elu(input, alpha):
    return _keeping_zeros(input, with_torch(functional.elu, input, alpha=alpha))


def _keeping_zeros(x, y):
    """torch counts 0 as negative, which shows when the factor is not finite."""
    return np.where(x == 0, x, y)


def linear(input, alpha, beta):
    return with_torch(torch.add, np.array(beta), input, alpha=alpha)


def hard_sigmoid(input, alpha, beta):
    return with_torch(functional.hardtanh, linear(input, alpha, beta), min_val=0, max_val=1)


def _blocks(x, shape):
    """Blockwise broadcasting."""
    for axis, size in enumerate(shape):
        x = np.repeat(x, size // x.shape[axis], axis)
    return x


def quantize_linear(input, scale, zero_point):
    quotient = np.divide(input, _blocks(scale, input.shape), dtype=np.float32)
    steps = np.rint(np.nan_to_num(quotient), dtype=np.float64)
    return steps + _blocks(zero_point, input.shape).astype(np.float64)


def dequantize_linear(input, scale, zero_point):
    steps = np.asarray(input - _blocks(zero_point, input.shape), np.float64)
    return steps * _blocks(scale, input.shape)


def power(a, b):
    if not is_float(a):
        return _each(_integer_power)(a, b)
    # Multiplying makes a signalling NaN quiet, which torch's pow tells apart in short arrays.
    return with_torch(lambda a, b: torch.pow(a * 1, b * 1), a, b)


def divide(a, b):
    return with_torch(torch.div, a, b) if is_float(a) else _each(_integer_quotient)(a, b)


def gelu(input):
    """torch's gelu goes through 1 + erf, which loses the negative tail."""
    return with_limits(lambda x: x * special.ndtr(x), 0, np.inf)(input)


def leaky_relu(input, alpha):
    return prelu(input, np.array(alpha))
