"""Integer arithmetic at the edges of each type, against Python's own integers."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.helpers.graphs import DEVICES, apply, run

TYPES = ["int8", "uint8", "int32", "uint32", "int64", "uint64"]


def edges(data_type):
    info = np.iinfo(data_type)
    near = [
        c + d for c in (info.min, info.max, info.max // 2, 0, 2**24, 2**53) for d in range(-2, 4)
    ]
    return sorted({n for n in near if info.min <= n <= info.max})


def power(a, b):
    if b >= 0:
        return pow(a, b, 2**64)
    return a ** (b % 2) if abs(a) == 1 else 0


BINARY = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "pow": power,
    "max": max,
    "min": min,
    "greater": lambda a, b: a > b,
    "lesser_or_equal": lambda a, b: a <= b,
    "equal": lambda a, b: a == b,
}


def wrapped(numbers, data_type):
    info = np.iinfo(data_type)
    return [(n - info.min) % 2**info.bits + info.min for n in numbers]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("data_type", TYPES)
@pytest.mark.parametrize("operator", BINARY)
def test_binary(operator, data_type, device):
    pairs = list(itertools.product(edges(data_type), repeat=2))
    a, b = np.array(pairs, data_type).T
    expected = wrapped([BINARY[operator](*pair) for pair in pairs], data_type)
    assert apply(device, operator, a, b).tolist() == expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("source", TYPES)
def test_casts_from_integers(source, device):
    numbers = edges(source)
    x = np.array(numbers, source)
    for target in TYPES:
        assert apply(device, "cast", x, data_type=target).tolist() == wrapped(numbers, target)
    assert apply(device, "cast", x, data_type="float32").tolist() == x.astype("f4").tolist()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("target", TYPES)
def test_floats_truncate_and_saturate(target, device):
    powers = np.float32([2**7, 2**8, 2**31, 2**32, 2**63, 2**64, 0.9, 1.9, 3e38])
    x = np.concatenate([powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf)])
    x = np.concatenate([x, -x, np.float32([np.inf, -np.inf, np.nan])])
    info = np.iinfo(target)
    expected = [0 if v != v else int(min(max(v, info.min), info.max)) for v in x.tolist()]
    assert apply(device, "cast", x, data_type=target).tolist() == expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("upper", [0x00, 0x50, 0xF0])
@pytest.mark.parametrize("data_type", ["int4", "uint4"])
def test_the_upper_bits_of_a_four_bit_elements_byte_do_not_count(
    device, is_constant, upper, data_type
):
    x = (np.arange(16, dtype=np.uint8) | upper).view(getattr(ml_dtypes, data_type))

    def make(b, x=x):
        scale, zero = b.constant(1, [1], "float32"), b.constant(0, [1], data_type)
        return b.dequantize_linear(b.constant(x) if is_constant else x, scale, zero)

    y = run(device, make) if is_constant else run(device, make, x=x)
    assert y.tolist() == [*range(8), *(range(-8, 0) if data_type == "int4" else range(8, 16))]
