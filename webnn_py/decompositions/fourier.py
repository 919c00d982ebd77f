"""The discrete Fourier transform, as a product with a matrix."""

import math

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported

MAX_LENGTH = 4096


def fourier(b: Composer, x: MLOperand, length: int, bins: int) -> MLOperand:
    """From [..., samples, 1 or 2] to [..., bins, 2], where a pair is a complex number. The
    samples are cut or filled with zeros to `length`."""
    if not 0 < length <= MAX_LENGTH:
        raise Unsupported(f"its length must be from 1 to {MAX_LENGTH}, not {length}")
    *batch, samples, parts = x.shape
    samples = min(samples, length)
    turns = np.outer(np.arange(samples), np.arange(bins)) % length / length
    waves = np.exp(-2j * np.pi * turns).round(15)
    rows = np.stack([waves, 1j * waves][:parts], 1).reshape(samples * parts, bins)
    matrix = np.stack([rows.real, rows.imag], 2).reshape(len(rows), -1).astype(np.float32)
    flat = b.reshaped(b.section(x, len(batch), 0, samples), [math.prod(batch), len(rows)])
    y = b.matmul(b.widened(flat), b.constant(matrix))
    return b.reshaped(b.converted(y, x.data_type), [*batch, bins, 2])
