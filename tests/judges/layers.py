"""Matrix products, normalizations and softmax: torch, and onnx's reference."""

import numpy as np
from onnx.reference.ops.op_batch_normalization import _batchnorm_test_mode

from tests.judges.libraries import functional, torch

from .numbers import relayout, with_torch


def gemm(a, b, alpha, beta, c=None, a_transpose=False, b_transpose=False):
    a, b = a.T if a_transpose else a, b.T if b_transpose else b
    # Given a factor of 0, addmm would skip that term and its NaNs.
    return with_torch(torch.addmm, np.zeros(()) if c is None else beta * c, alpha * a, b)


def batch_normalization(input, mean, variance, epsilon, scale=None, bias=None, axis=1):
    scale = np.ones_like(mean) if scale is None else scale
    bias = np.zeros_like(mean) if bias is None else bias
    x = np.moveaxis(input, axis, 0)[None]
    return np.moveaxis(_batchnorm_test_mode(x, scale, bias, mean, variance, epsilon)[0], 0, axis)


def layer_normalization(input, epsilon, scale=None, bias=None, axes=None):
    axes = list(range(1, input.ndim)) if axes is None else axes
    last = list(range(input.ndim - len(axes), input.ndim))
    # A further axis gives scalars and empty `axes` something to normalize.
    x = np.moveaxis(input, axes, last)[..., None]
    y = with_torch(
        lambda x, *affine: functional.layer_norm(x, x.shape[-len(axes) - 1 :], *affine, epsilon),
        x,
        *(None if operand is None else operand[..., None] for operand in (scale, bias)),
    )
    return np.moveaxis(y[..., 0], last, axes)


def instance_normalization(input, epsilon, scale=None, bias=None, layout="nchw"):
    # torch's instance_norm folds the mean into the bias, which cancels on a constant plane.
    y = layer_normalization(relayout(input, layout, "nhwc"), epsilon, axes=[1, 2])
    y = y * (1 if scale is None else scale) + (0 if bias is None else bias)
    return relayout(y, "nhwc", layout)


def matmul(a, b):
    return with_torch(torch.matmul, a, b)


def softmax(input, axis):
    return with_torch(torch.softmax, input, dim=axis)
