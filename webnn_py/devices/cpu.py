"""`cpu` and `reference`, which run on numpy."""

import numpy as np

from webnn_py.backends.numpy.primitives import NUMPY
from webnn_py.backends.numpy.wide import WideBackend
from webnn_py.devices.device import Device
from webnn_py.devices.local import CPU_ENGINE, LocalDevice
from webnn_py.kernels import SHARED_KERNELS
from webnn_py.runtime.engine import ReferenceEngine

CPU = LocalDevice("cpu", f"cpu: numpy {np.__version__}", CPU_ENGINE)
REFERENCE = LocalDevice(
    "reference",
    f"reference: numpy {np.__version__} in float64",
    ReferenceEngine("reference", NUMPY, SHARED_KERNELS),
)
# `reference` without the rounding of 16-bit floats. Its arrays of them are float64, so it has no
# name in the table: it is what a graph is judged against, and nothing that users build on.
WIDE = LocalDevice(
    "reference", REFERENCE.description, ReferenceEngine("reference", WideBackend(), SHARED_KERNELS)
)


def open_device(name: str) -> Device | None:
    return {"cpu": CPU, "reference": REFERENCE}.get(name)
