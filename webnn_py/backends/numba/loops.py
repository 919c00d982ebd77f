"""Loops that numba compiles on first use and caches on disk. All arrays are C-ordered float32
unless said otherwise. They run on one thread, beside BLAS's."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numpy import float32 as f32

from webnn_py.backends.numpy.gaussian import LIMIT, TAIL

Loop = TypeVar("Loop", bound=Callable[..., Any])

ADD, SUB, MUL, DIV, RSUB, RDIV, CLAMP, GELU, ROUND = range(9)
_TAIL = tuple(map(f32, TAIL))
_EXP = tuple(f32(1 / math.factorial(n)) for n in range(7, -1, -1))
_ERF = tuple(
    f32((-1) ** n * 2 / math.sqrt(math.pi) / math.factorial(n) / (2 * n + 1))
    for n in range(5, -1, -1)
)


def _compiled(*freedoms: str, **options: Any) -> Callable[[Loop], Loop]:
    """No loop may assume that NaN and infinity are absent."""
    decorator: Callable[[Loop], Loop] = numba.njit(
        cache=True, nogil=True, error_model="numpy", fastmath=set(freedoms), **options
    )
    return decorator


@_compiled("contract", forceinline=True)
def _polynomial(coefficients: Any, x: Any) -> Any:
    y = f32(0)
    for coefficient in coefficients:
        y = y * x + coefficient
    return y


@_compiled("contract", forceinline=True)
def _exp(t: Any) -> Any:
    """Of a float64 that is at most 0. Unlike libm's, it vectorizes."""
    t = -150.0 if t < -150.0 else t
    shifted = t * 1.4426950408889634 + 6755399441055744.0  # Its low bits are the nearest integer.
    n = np.int32(np.float64(shifted).view(np.int64))
    y = _polynomial(_EXP, f32(t - (shifted - 6755399441055744.0) * 0.6931471805599453))
    half = np.int32(n >> 1)  # Two factors, so that subnormal results survive.
    return y * np.int32((half + 127) << 23).view(f32) * np.int32((n - half + 127) << 23).view(f32)


@_compiled("contract", forceinline=True)
def _tail_times(factor: Any, a: Any) -> Any:
    t = f32(4) / (f32(4) + a)
    return factor * t * _polynomial(_TAIL, t - f32(0.5)) * _exp(-0.5 * np.float64(a) * a)


@_compiled("contract", forceinline=True)
def _gelu(x: Any) -> Any:
    a = f32(LIMIT) if abs(x) > f32(LIMIT) else abs(x)
    return (x if x > 0 else f32(0)) - _tail_times(a, a)


@_compiled(forceinline=True)
def _round_to_half(x: Any) -> Any:
    """Adding and subtracting a large enough number leaves only float16's bits."""
    bits: Any = f32(x).view(np.int32)
    exponent = min(max(bits & 0x7F800000, 0x38800000), 0x47000000)
    magic = np.int32(exponent + 0x06800000).view(f32)
    y = (abs(x) + magic) - magic
    return np.copysign(f32(np.inf) if y > f32(65504) else y, x)


@_compiled()
def round_to_half(y: Any) -> None:
    for i in range(len(y)):
        y[i] = _round_to_half(y[i])


@_compiled("contract")
def gelu(x: Any, y: Any) -> None:
    for i in range(len(x)):
        y[i] = _gelu(x[i])


@_compiled("contract")
def erf(x: Any, y: Any) -> None:
    for i in range(len(x)):
        a = f32(LIMIT) if abs(x[i]) > f32(10) else abs(x[i]) * f32(math.sqrt(2))
        near = x[i] * _polynomial(_ERF, x[i] * x[i])
        y[i] = near if a < f32(0.6) else np.copysign(f32(1) - _tail_times(f32(2), a), x[i])


@_compiled(forceinline=True)
def _link(code: Any, y: Any, other: Any, low: Any, high: Any) -> None:
    if code == ADD:
        for i in range(len(y)):
            y[i] += other[i]
    elif code == CLAMP:
        for i in range(len(y)):
            y[i] = low if y[i] < low else high if y[i] > high else y[i]
    elif code == ROUND:
        for i in range(len(y)):
            y[i] = _round_to_half(y[i])
    elif code == GELU:
        for i in range(len(y)):
            y[i] = _gelu(y[i])
    elif code in (MUL, SUB):
        for i in range(len(y)):
            y[i] = y[i] * other[i] if code == MUL else y[i] - other[i]
    else:
        for i in range(len(y)):
            a, b = (y[i], other[i]) if code == DIV else (other[i], y[i])
            y[i] = a - b if code == RSUB else a / b


_READ = numba.types.Array(numba.float32, 1, "C", readonly=True)
_CHAIN_SIGNATURE = numba.void(numba.float32[::1], numba.int64, numba.float32[:, ::1], *[_READ] * 4)


@_compiled(signature_or_function=_CHAIN_SIGNATURE)
def chain(y: Any, block: int, links: Any, a: Any, b: Any, c: Any, d: Any) -> None:
    """Run all links (code, low, high) on one block of `y` after another, while it is in cache.

    An operand is as long as `y`, or repeats with a period that divides the block.
    """
    operands = (a, b, c, d)
    repeated = np.empty((4, block), f32)
    for k in range(4):
        period = len(operands[k])
        if 0 < period < len(y):
            for start in range(0, block, period):
                for i in range(period):
                    repeated[k, start + i] = operands[k][i]
    for start in range(0, len(y), block):
        part, k = y[start : start + block], 0
        for index in range(len(links)):
            code, low, high = int(links[index, 0]), links[index, 1], links[index, 2]
            if code < CLAMP and len(operands[k]) == len(y):
                _link(code, part, operands[k][start:], low, high)
            else:
                _link(code, part, repeated[min(k, 3)], low, high)
            k += code < CLAMP


@_compiled("reassoc")
def _sum(x: Any) -> Any:
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


@_compiled("reassoc", "contract")
def _sum_of_squares(x: Any) -> Any:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * x[i]
    return total


@_compiled(forceinline=True)
def _largest(x: Any) -> Any:
    """As integers, because a maximum of floats does not vectorize. A NaN may be missed."""
    bits, top = x.view(np.int32), np.int32(-(2**31))
    for i in range(len(x)):
        top = max(top, np.int32(bits[i] ^ ((bits[i] >> 31) & 0x7FFFFFFF)))
    return np.int32(top ^ ((top >> 31) & 0x7FFFFFFF)).view(f32)


@_compiled("contract")
def softmax(x: Any, y: Any) -> None:
    """Along each row."""
    for row in range(len(x)):
        source, target = x[row], y[row]
        largest = np.float64(_largest(source))
        for i in range(len(source)):
            target[i] = _exp(source[i] - largest)
        factor = f32(1 / _sum(target))
        for i in range(len(source)):
            target[i] *= factor


@_compiled("contract")
def normalize(x: Any, scale: Any, bias: Any, epsilon: float, y: Any) -> None:
    """Along each row, in float64."""
    count = x.shape[1]
    centred = np.empty(count)
    for row in range(len(x)):
        source, target = x[row], y[row]
        total = _sum(source)
        for i in range(count):
            centred[i] = np.float64(source[i]) * count - total
        factor = 1 / (count * math.sqrt(_sum_of_squares(centred) / count / count / count + epsilon))
        for i in range(count):
            target[i] = centred[i] * factor * scale[i] + bias[i]


@_compiled("contract")
def depthwise(x: Any, filter: Any, strides: Any, dilations: Any, y: Any) -> None:
    """`x` is padded already. It and `y` are NHWC; the filter is height, width, channel."""
    height, width, channels = filter.shape
    columns, length = y.shape[2], y.shape[2] * channels
    # With the filter repeated along a row, a tap is one long loop where the stride is 1.
    taps = np.empty((height, width, length), f32)
    for column in range(columns):
        for i in range(height):
            for j in range(width):
                tap, source = taps[i, j, column * channels :], filter[i, j]
                for c in range(channels):
                    tap[c] = source[c]
    run = length if strides[1] == 1 else channels
    for n in range(len(y)):
        for row in range(y.shape[1]):
            total = y[n, row].reshape(length)
            total[:] = 0
            for i in range(height):
                line = x[n, row * strides[0] + i * dilations[0]].reshape(-1)
                for j in range(width):
                    tap = taps[i, j]
                    for start in range(0, length, run):
                        offset, place = (
                            np.uint64(j * dilations[1] * channels + start * strides[1]),
                            np.uint64(start),
                        )
                        for c in range(np.uint64(run)):
                            total[place + c] += line[offset + c] * tap[c]


@_compiled("contract", forceinline=True)
def _three_taps(line: Any, start: Any, taps: Any, channel: Any) -> Any:
    """Indices are unsigned, or numba's check for negative ones stops the loop from vectorizing."""
    step, first = np.uint64(taps.shape[1]), start + channel
    left, middle, right = line[first], line[first + step], line[first + step + step]
    return left * taps[0, channel] + middle * taps[1, channel] + right * taps[2, channel]


@_compiled("contract")
def depthwise_3x3(x: Any, filter: Any, corner: Any, strides: Any, y: Any) -> None:
    """Like `depthwise`, but `x` is padded here, three lines at a time. `corner` is the padding at
    the top and left."""
    rows, columns, channels = x.shape[1:]
    lines = np.zeros((3, (corner[1] + columns + 2 + y.shape[2] * strides[1]) * channels), f32)
    upper, middle, lower = filter[0], filter[1], filter[2]
    for n in range(len(y)):
        for row in range(y.shape[1]):
            top = row * strides[0] - corner[0]
            for r in range(top + (max(0, 3 - strides[0]) if row else 0), top + 3):
                line = lines[r % 3, corner[1] * channels :][: columns * channels]
                if 0 <= r < rows:
                    source = x[n, r].reshape(-1)
                    for i in range(len(line)):
                        line[i] = source[i]
                else:
                    line[:] = 0
            a, b, c = lines[top % 3], lines[(top + 1) % 3], lines[(top + 2) % 3]
            total = y[n, row].reshape(-1)
            for column in range(y.shape[2]):
                place, start = (
                    np.uint64(column * channels),
                    np.uint64(column * strides[1] * channels),
                )
                for k in range(np.uint64(channels)):
                    total[place + k] = (
                        _three_taps(a, start, upper, k)
                        + _three_taps(b, start, middle, k)
                        + _three_taps(c, start, lower, k)
                    )


@_compiled()
def dequantize(steps: Any, scale: Any, zero_point: Any, y: Any) -> None:
    """`steps` and `y` have one block a row; `steps` and `zero_point` are bytes."""
    for block in range(len(steps)):
        factor, zero = scale[block], f32(zero_point[block])
        for i in range(steps.shape[1]):
            y[block, i] = (f32(steps[block, i]) - zero) * factor


@_compiled("contract")
def dot_quantized(a: Any, steps: Any, scale: Any, zero_point: Any, y: Any) -> None:
    """A vector times each row of weights, which are row, block, place in the block."""
    size = steps.shape[2]
    lanes = np.empty(size, f32)
    for row in range(len(steps)):
        lanes[:] = 0
        for block in range(steps.shape[1]):
            factor, zero = scale[row, block], np.int32(zero_point[row, block])
            for i in range(size):
                lanes[i] += (
                    f32(np.int32(np.int32(steps[row, block, i]) - zero)) * factor * a[block, i]
                )
        y[row] = _sum(lanes)
