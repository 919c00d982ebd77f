"""Data types, and how one exact number becomes a value of each."""

import math

import mpmath

mp = mpmath.mp.clone()
mp.prec = 320  # Wide enough to add any two float32 values exactly.

NAN, INF = math.nan, math.inf
FLOATS = ("float32", "float16")
SIGNED = ("int64", "int32", "int8")
SUMMABLE = ("int32", "uint32", "int64", "uint64")
INTEGERS = (*SUMMABLE, "int8", "uint8")
ARITHMETIC = FLOATS + INTEGERS
EVERY_TYPE = (*ARITHMETIC, "int4", "uint4")

DIGITS = {"float32": 24, "float16": 11}
TINIEST = {"float32": 2.0**-149, "float16": 2.0**-24}
LARGEST = {"float32": (2 - 2.0**-23) * 2.0**127, "float16": 65504.0}


def limits(data_type):
    bits = int(data_type.rpartition("t")[2])
    low = 0 if data_type.startswith("u") else -(2 ** (bits - 1))
    return low, low + 2**bits - 1


def nearest(value, data_type):
    """Round once, ties to even, with gradual underflow and overflow to infinity."""
    if value == 0 or not mp.isfinite(value):
        return float(value)
    step = max(mp.ldexp(1, mp.frexp(value)[1] - DIGITS[data_type]), mp.mpf(TINIEST[data_type]))
    size = mp.nint(abs(value) / step) * step
    size = INF if size > LARGEST[data_type] else float(size)
    return size if value > 0 else -size


def store(value, data_type):
    """The result of arithmetic: floats round and integers wrap."""
    if data_type in FLOATS:
        return nearest(value, data_type)
    low, high = limits(data_type)
    return (int(value) - low) % (high - low + 1) + low


def saturate(value, data_type):
    """A float or an MLNumber in another type: integers truncate and saturate, NaN gives 0."""
    if data_type in FLOATS:
        return nearest(value, data_type)
    low, high = limits(data_type)
    return 0 if mp.isnan(value) else int(min(max(value, low), high))


def exact(value):
    """A number on which +, - and * lose nothing."""
    return mp.mpf(value) if isinstance(value, float) else value


def option(value, tensor):
    """A float option, which the specification casts to the input's type."""
    return exact(nearest(value, tensor.data_type))


def largest(values):
    return NAN if any(map(mp.isnan, values)) else max(values)


def smallest(values):
    return NAN if any(map(mp.isnan, values)) else min(values)


def quotient(a, b):
    """IEEE division; mpmath has neither a zero divisor nor a negative zero."""
    if b != 0:
        return mp.mpf(a) / b
    return mp.mpf(a) * math.copysign(INF, b)


def parse(value):
    """A number as a table spells it."""
    if not isinstance(value, str):
        return value
    return int(value) if value.lstrip("-").isdigit() else float(value)


def spell(value):
    """A number for a table: JSON has no NaN, no infinities and no integers beyond 2^53."""
    if isinstance(value, int):
        return str(value) if abs(value) >= 2**53 else value
    if math.isfinite(value):
        return int(value) if value.is_integer() and 0 < abs(value) < 2**53 else value
    return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(value)]


def shorten(value, data_type):
    """A shorter decimal that rounds to the same value, to keep the tables small."""
    if data_type not in FLOATS or len(repr(value)) <= 12:
        return value
    if value.is_integer() and abs(value) <= 2**64:
        return value
    candidates = (float(f"{value:.{digits}g}") for digits in range(5, 10))
    return next(short for short in candidates if nearest(short, data_type) == value)
