"""Matrix products, the Fourier transform as one, exact sums of integers, and scales."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported
from webnn_py.operators.base import FLOATS

# A long sum becomes many nodes, and a large window many masks.
_MAX_TERMS, _MAX_WINDOW = 2**20, 2**14
# float32 holds every integer up to this one.
_MAX_EXACT = 1 << 24
MAX_FOURIER_LENGTH = 4096


def matrix_product(builder: Composer, a: MLOperand, b: MLOperand) -> MLOperand:
    """numpy's matmul: a vector counts as a matrix, and the result loses the axis added to it."""
    left = builder.with_axis(a, 0) if len(a.shape) == 1 else a
    right = builder.with_axis(b, 1) if len(b.shape) == 1 else b
    is_float = a.data_type in FLOATS
    y = builder.matmul(left, right) if is_float else _integer_product(builder, left, right)
    rows = a.shape[-2:-1]
    columns = b.shape[-1:] if len(b.shape) > 1 else ()
    return builder.reshaped(y, y.shape[:-2] + rows + columns)


def _integer_product(builder: Composer, a: MLOperand, b: MLOperand) -> MLOperand:
    """WebNN's matmul takes only floats, which would round large integers."""
    if a.shape[-1] != b.shape[-2]:
        raise Unsupported(f"the columns of {list(a.shape)} must equal the rows of {list(b.shape)}")
    terms = builder.mul(builder.with_axis(a, len(a.shape)), builder.with_axis(b, -2))
    return builder.reduce_sum(terms, axes=[len(terms.shape) - 2])


def _exact_terms(largest: int, needed: int) -> int:
    """How many products float32 can add up, in any order, without rounding."""
    if needed > _MAX_TERMS:
        raise Unsupported(f"a sum may have up to {_MAX_TERMS} terms, not {needed}")
    return _MAX_EXACT // largest


def _integer_sum(builder: Composer, parts: Iterable[MLOperand]) -> MLOperand:
    return reduce(builder.add, (builder.cast(part, "int32") for part in parts))


def exact_matmul(builder: Composer, a: MLOperand, b: MLOperand, largest: int) -> MLOperand:
    """The int32 product of whole numbers held as float32. No term is beyond `largest`."""
    terms, b_axis = _exact_terms(largest, a.shape[-1]), max(len(b.shape) - 2, 0)
    if a.shape[-1] != b.shape[b_axis]:
        raise Unsupported(f"the shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied")

    def part(start: int) -> MLOperand:
        columns = builder.section(a, -1, start, terms)
        return matrix_product(builder, columns, builder.section(b, b_axis, start, terms))

    return _integer_sum(builder, map(part, range(0, a.shape[-1], terms)))


def _few_taps(builder: Composer, weights: MLOperand, terms: int) -> Iterator[MLOperand]:
    """Filters that add up to `weights`, each zero at all but `terms` places of its window."""
    window = weights.shape[2:]
    if math.prod(window) <= terms:
        yield weights
        return
    if math.prod(window) > _MAX_WINDOW:
        raise Unsupported(f"a window may have up to {_MAX_WINDOW} places, not {list(window)}")
    part_of_tap = np.arange(math.prod(window)).reshape(window) // terms
    for part in np.unique(part_of_tap):
        yield builder.mul(weights, builder.constant((part_of_tap == part).astype(np.float32)))


def exact_convolution(
    builder: Composer,
    x: MLOperand,
    weights: MLOperand,
    groups: int,
    largest: int,
    convolve: Callable[[MLOperand, MLOperand], MLOperand],
) -> MLOperand:
    """As `exact_matmul`, with the channels on axis 1."""
    terms = _exact_terms(largest, math.prod(weights.shape[1:]))
    channels = weights.shape[1]
    step = max(terms // math.prod(weights.shape[2:]), 1)

    def some_channels(start: int) -> MLOperand:
        if step >= channels:
            return x
        batch, _, *space = x.shape
        by_group = builder.reshaped(x, [batch * groups, channels, *space])
        part = builder.section(by_group, 1, start, step)
        return builder.reshaped(part, [batch, groups * part.shape[1], *space])

    parts = (
        convolve(some_channels(start), taps)
        for start in range(0, channels, step)
        for taps in _few_taps(builder, builder.section(weights, 1, start, step), terms)
    )
    return _integer_sum(builder, parts)


def in_whole_blocks(
    builder: Composer,
    convert: Callable[[MLOperand, MLOperand, MLOperand], MLOperand],
    operands: Sequence[MLOperand],
    axis: int,
    block_size: int,
) -> MLOperand:
    """WebNN's blocks are all of one size, so a short last block is filled up and cut again."""
    x, scale, zero = operands
    size, blocks = x.shape[axis], math.ceil(x.shape[axis] / block_size)
    expected = (*x.shape[:axis], blocks, *x.shape[axis + 1 :])
    if scale.shape != expected:
        raise Unsupported(f"its scale must have shape {list(expected)}, not {list(scale.shape)}")
    whole = builder.lengthened(x, axis, blocks * block_size) if blocks > 1 else x
    return builder.section(convert(whole, scale, zero), axis, 0, size)


def fourier(b: Composer, x: MLOperand, length: int, bins: int) -> MLOperand:
    """From [..., samples, 1 or 2] to [..., bins, 2], where a pair is a complex number. The
    samples are cut or filled with zeros to `length`."""
    if not 0 < length <= MAX_FOURIER_LENGTH:
        raise Unsupported(f"its length must be from 1 to {MAX_FOURIER_LENGTH}, not {length}")
    *batch, samples, parts = x.shape
    samples = min(samples, length)
    turns = np.outer(np.arange(samples), np.arange(bins)) % length / length
    waves = np.exp(-2j * np.pi * turns).round(15)
    rows = np.stack([waves, 1j * waves][:parts], 1).reshape(samples * parts, bins)
    matrix = np.stack([rows.real, rows.imag], 2).reshape(len(rows), -1).astype(np.float32)
    flat = b.reshaped(b.section(x, len(batch), 0, samples), [math.prod(batch), len(rows)])
    y = b.matmul(b.widened(flat), b.constant(matrix))
    return b.reshaped(b.converted(y, x.data_type), [*batch, bins, 2])
