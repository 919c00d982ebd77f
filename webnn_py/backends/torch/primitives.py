"""The primitives on torch. Importing this module imports torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import RLock

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

from webnn_py.errors import NotSupportedError
from webnn_py.graph.data_types import DATA_TYPES, NDArray, as_whole_bytes
from webnn_py.kernels.primitives import Array, Backend, wrap

# torch can store wide unsigned integers but hardly compute on them. uint16 and uint32 are carried
# by value in wider signed types, and uint64 by its bits in int64.
_CARRIER_NAMES = {
    **{name: name for name in (*DATA_TYPES, "float64")},
    **{name: info.byte_type for name, info in DATA_TYPES.items() if info.bits < 8},
    "uint16": "int32",
    "uint32": "int64",
    "uint64": "int64",
}
_CARRIERS: dict[str, torch.dtype] = {
    name: getattr(torch, carrier) for name, carrier in _CARRIER_NAMES.items()
}
_WRAPPED = {
    name: info
    for name, info in DATA_TYPES.items()
    if _CARRIER_NAMES[name] != name and info.bits < 64
}
_SIGN_BIT = -(2**63)
_FULL_PRECISION = ("ieee", "none")


class TorchBackend(Backend):
    name = "torch"
    failures = (MemoryError, RuntimeError)

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.abs, self.ceil, self.floor, self.rint = torch.abs, torch.ceil, torch.floor, torch.round
        self.cos, self.sin, self.tan, self.tanh = torch.cos, torch.sin, torch.tan, torch.tanh
        self.exp, self.expm1, self.log, self.log1p = torch.exp, torch.expm1, torch.log, torch.log1p
        self.erf, self.erfc, self.sqrt, self.power = torch.erf, torch.erfc, torch.sqrt, torch.pow
        self.isinf, self.isnan, self.where = torch.isinf, torch.isnan, torch.where
        self.maximum, self.minimum = torch.maximum, torch.minimum
        self.broadcast_to, self.concatenate, self.flip = torch.broadcast_to, torch.cat, torch.flip
        self.tile, self.transpose = torch.tile, torch.permute

    def running(self) -> AbstractContextManager[object]:
        kind = self.device.type
        if kind != "meta" and torch.is_autocast_enabled(kind):
            return torch.autocast(kind, enabled=False)
        return nullcontext()

    def synchronize(self) -> None:
        if self.device.type in ("cuda", "mps"):
            torch.accelerator.synchronize(self.device)

    def at_full_precision(self, product: Callable[..., Array], *arrays: Array) -> Array:
        """Run a matrix product or convolution without TF32 or bfloat16 in it.

        The switches are process-wide, so they are read and never set: where the caller has
        allowed a lower precision, float64 is the way round it.
        """
        if arrays[0].dtype != torch.float32 or not self.lowers_precision():
            return product(*arrays)
        return product(*(None if x is None else x.double() for x in arrays)).float()

    def lowers_precision(self) -> bool:
        if self.device.type == "cuda":
            return torch.backends.cuda.matmul.fp32_precision not in _FULL_PRECISION
        mkldnn: Array = torch.backends.mkldnn
        return self.device.type == "cpu" and (
            mkldnn.matmul.fp32_precision not in _FULL_PRECISION
            or mkldnn.conv.fp32_precision not in _FULL_PRECISION
        )

    def matmul(self, a: Array, b: Array) -> Array:
        return self.at_full_precision(torch.matmul, a, b)

    def upload(self, array: NDArray, data_type: str) -> Array:
        if data_type == "bfloat16":
            return self.upload(array.view(np.int16), "int16").view(torch.bfloat16)
        if DATA_TYPES[data_type].bits < 8:
            array = as_whole_bytes(array, data_type)
        carried = np.require(array, _CARRIER_NAMES[data_type], ["C", "A"])
        if any(stride < 0 for stride in carried.strides):  # A reversed axis of size 1 counts as C.
            carried = carried.copy()
        # from_numpy warns of a read-only array, although nothing writes to what is uploaded.
        share = torch.from_numpy if carried.flags.writeable else from_dlpack
        return share(carried).to(self.device)

    def download(self, x: Array, data_type: str) -> NDArray:
        if x.is_meta:
            raise NotSupportedError("gpu:meta follows shapes and types only; it holds no values")
        if data_type == "bfloat16":
            return self.download(x.view(torch.int16), "int16").view(DATA_TYPES[data_type].dtype)
        array: NDArray = x.cpu().numpy()
        return array.astype(DATA_TYPES[data_type].dtype, order="C", copy=x.is_cpu)

    def convert(self, x: Array, data_type: str, source: str | None = None) -> Array:
        carrier = _CARRIERS[data_type]
        if carrier.is_floating_point:
            if x.dtype is carrier:
                return x
            if source == "uint64":
                x = x.view(torch.uint64)
            if carrier == torch.bfloat16 and not x.is_floating_point() and x.itemsize > 2:
                x = x.double()
            if x.dtype == torch.float64 and carrier.itemsize < 4:
                x = _round_to_odd(x)
        elif data_type == "uint64" and x.is_floating_point():
            x = torch.where(x >= 2.0**63, x - 2.0**64, x)
        x = x.to(carrier)
        if info := _WRAPPED.get(data_type):
            return wrap(x, info.bits, info.kind == "int")
        return x

    def full(self, shape: Sequence[int], value: float, data_type: str) -> Array:
        if data_type == "uint64" and value >= 2**63:
            value -= 2**64
        return torch.full(shape, value, dtype=_CARRIERS[data_type], device=self.device)

    def full_like(self, x: Array, shape: Sequence[int], value: float) -> Array:
        return x.new_full(shape, value)

    def arange(self, count: int) -> Array:
        return torch.arange(count, dtype=torch.int64, device=self.device)

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        taken = torch.index_select(x, axis, indices.reshape(-1))
        return taken.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])

    def take_along_axis(self, x: Array, indices: Array, axis: int) -> Array:
        return torch.gather(x, axis, indices)

    def put_rows(self, x: Array, rows: Array, updates: Array) -> Array:
        # Parallel writes to one row land in any order, so all of them carry the last update.
        order = self.arange(len(rows))
        last = order.new_zeros(len(x)).scatter_reduce_(0, rows, order, "amax")
        return x.index_copy(0, rows, updates.index_select(0, last.index_select(0, rows)))

    def windows(self, x: Array, axis: int, span: int, stride: int) -> Array:
        return x.unfold(axis, span, stride)

    def reduce(self, kind: str, x: Array, axes: Sequence[int]) -> Array:
        if kind == "prod" or not axes:  # torch takes one axis here, and reads none as all.
            for axis in axes:
                x = x.prod(axis, keepdim=True)
            return x
        return getattr(x, kind if kind == "sum" else f"a{kind}")(tuple(axes), keepdim=True)

    def cumsum(self, x: Array, axis: int) -> Array:
        return torch.cumsum(x, axis)

    def truncated_quotient(self, a: Array, b: Array, data_type: str) -> Array:
        if data_type != "uint64":
            return torch.div(a, b, rounding_mode="trunc")
        # Halve the dividend to clear its top bit, divide, double, and correct by at most one.
        huge = b < 0
        half = (a >> 1) & ~_SIGN_BIT
        estimate = torch.div(half, torch.where(huge, 1, b), rounding_mode="trunc") * 2
        estimate = torch.where(huge, 0, estimate)
        return estimate + (((a - estimate * b) ^ _SIGN_BIT) >= (b ^ _SIGN_BIT))

    def sortable(self, x: Array, data_type: str) -> Array:
        return x ^ _SIGN_BIT if data_type == "uint64" else x


class SerialTorchBackend(TorchBackend):
    """Threads take turns, because torch's MPS aborts if two use it at once."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._turn = RLock()
        for name in ("upload", "download", "zeros"):  # These are called outside a run too.
            setattr(self, name, self.running()(getattr(self, name)))

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._turn, super().running():
            yield


def _round_to_odd(x: Array) -> Array:
    """float64 to float32 such that rounding the result again equals rounding `x` once."""
    nearest = x.float()
    back = nearest.double()
    toward_zero = nearest.view(torch.int32) - (back.abs() > x.abs()).int()
    return (toward_zero | (back != x).int()).view(torch.float32)
