"""Native and fused kernels at their real sizes, in a child process so that a crash is a failure."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.backends.__main__ import DEVICES, kernel_name
from tests.helpers.graphs import apply, build
from tests.judges.libraries import skip_without
from webnn_py.api.graph import executable_of
from webnn_py.devices import open_device

on_x86 = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="oneDNN is used only on x86"
)


def in_child(*arguments):
    # glibc then fills memory as it is taken and freed, which shows a stray read sooner.
    child = subprocess.run(
        [sys.executable, "-m", *arguments],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[2],
        env=os.environ | {"MALLOC_PERTURB_": "165"},
    )
    assert child.returncode == 0, child.stderr[-2000:]
    return child.stdout


def test_every_native_and_fused_kernel_runs_and_agrees_with_reference():
    defined = {
        kernel_name(operator, kernel)
        for device in DEVICES
        for operator, kernels in open_device(device).engine.kernels._kernels.items()
        for kernel in kernels
        if not kernel.run.__module__.startswith("webnn_py.kernels.")
    }
    assert defined and not {*defined, "generated"} - set(
        json.loads(in_child("tests.backends", "50"))
    )


@on_x86
def test_convolutions_that_onednn_gets_wrong():
    skip_without("torch")
    in_child(__name__)


def convolve_what_onednn_gets_wrong():
    x, ones = np.arange(36, dtype=np.float32).reshape(2, 1, 6, 3), np.ones((1, 1, 2, 3), np.float32)
    y = apply("gpu:cpu", "conv2d", x, ones, strides=[1, 2])
    assert y[0].ravel().tolist() == [15, 33, 51, 69, 87]
    over_read = {"padding": [4, 4, 0, 0], "strides": [3, 1], "dilations": [4, 1]}
    for *shapes, options in [
        ([2, 8, 4100, 1], [1, 8, 3, 1], {"strides": [4, 1]}),
        ([2, 1367, 32, 1], [2, 1367, 3, 1], over_read),
    ]:
        arrays = [np.random.default_rng(0).integers(-3, 4, s).astype(np.float32) for s in shapes]
        # A stray read need not change a value.
        assert not is_native(*shapes, **options)
        results = (apply(name, "conv2d", *arrays, **options) for name in ("gpu:cpu", "reference"))
        np.testing.assert_array_equal(*results)


def is_native(shape, filter, **options):
    arrays = {"x": np.ones(shape, np.float32), "w": np.ones(filter, np.float32)}
    _, graph = build("gpu:cpu", lambda b, x, w: b.conv2d(x, w, **options), **arrays)
    kernel = open_device("gpu:cpu").engine.kernel(executable_of(graph).steps[0].node)
    return kernel.run.__module__.startswith("webnn_py.backends.torch")


@on_x86
@pytest.mark.parametrize(
    ("size", "channels", "window", "stride", "padding", "groups"),
    [
        (224, 3, 7, 2, [3] * 4, 1),
        (224, 3, 16, 16, [0] * 4, 1),
        (14, 64, 1, 2, [0] * 4, 1),
        (7, 64, 3, 1, [1] * 4, 1),
        (14, 64, 3, 2, [0, 1, 0, 1], 64),
    ],
)
def test_the_layers_of_common_models_are_native(size, channels, window, stride, padding, groups):
    shapes = [1, channels, size, size], [64, channels // groups, window, window]
    assert is_native(*shapes, strides=[stride] * 2, padding=padding, groups=groups)


if __name__ == "__main__":
    convolve_what_onednn_gets_wrong()
