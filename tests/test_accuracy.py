"""Element-wise operators over their whole range, against Python's math in double precision."""

import math
from functools import cache

import numpy as np
import pytest

from tests.support import DEVICES, apply, ulps

COARSE = ("ATOL", 2**-10, 2**-9)
# name: (the function, then WPT's metric and its tolerances for float32 and float16)
FUNCTIONS = {
    "cos": (math.cos, *COARSE),
    "sin": (math.sin, *COARSE),
    "tan": (math.tan, *COARSE),
    "erf": (math.erf, *COARSE),
    "log": (lambda x: math.log(x) if x else -math.inf, "ATOL", 2**-10, 2**-10),
    "exp": (math.exp, "ULP", 32, 1),
    "sqrt": (math.sqrt, "ULP", 1, 1),
    "reciprocal": (lambda x: 1 / x if x else math.copysign(math.inf, x), "ULP", 2, 2),
    "tanh": (math.tanh, "ULP", 16, 16),
    "elu": (lambda x: x if x > 0 else math.expm1(x), "ULP", 18, 18),
    "gelu": (lambda x: x * math.erfc(-x / math.sqrt(2)) / 2, "ULP", 18, 18),
    "hard_swish": (lambda x: x * max(0, min(6, x + 3)) / 6, "ULP", 4, 4),
    "sigmoid": (lambda x: 1 / (1 + math.exp(min(-x, 700))), "ULP", 34, 10),
    "softplus": (lambda x: x if x > 50 else math.log1p(math.exp(x)), "ULP", 18, 18),
    "softsign": (lambda x: x / (1 + abs(x)), "ULP", 3, 3),
}


@cache
def samples(data_type):
    if data_type == "float16":
        x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    else:
        everywhere = np.arange(0, 2**32, 100_003).astype(np.uint32).view(np.float32)
        x = np.concatenate([everywhere, np.linspace(-110, 110, 40_001, dtype=np.float32)])
    return x[np.isfinite(x)]


@cache
def exact(name, data_type):
    def value(x):
        try:
            return FUNCTIONS[name][0](x)
        except (ValueError, OverflowError) as error:
            return math.nan if isinstance(error, ValueError) else math.inf

    return np.array([value(x) for x in samples(data_type).tolist()])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("data_type", ["float32", "float16"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_tolerance_everywhere(name, data_type, device):
    _, metric, *tolerances = FUNCTIONS[name]
    actual, expected = apply(device, name, samples(data_type)), exact(name, data_type)
    distance = ulps(actual, expected)
    if metric == "ATOL":
        with np.errstate(all="ignore"):
            gap = np.abs(actual.astype(float) - expected.astype(data_type))
        distance = np.where(distance == 0, 0, gap)
    assert distance.max() <= tolerances[data_type == "float16"]


@pytest.mark.parametrize("name", ["erf", "gelu"])
def test_with_and_without_numba(name, forced):
    test_within_tolerance_everywhere(name, "float32", forced)
    test_within_tolerance_everywhere(name, "float16", forced)
