"""The meaning of each operator, written once over the back ends' primitives."""

from webnn_py.extras import import_families
from webnn_py.kernels.base import SHARED_KERNELS as SHARED_KERNELS

import_families(__name__, __path__)
