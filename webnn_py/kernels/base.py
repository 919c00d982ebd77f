"""How kernels are declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache, partial
from typing import Any, TypeAlias, TypeVar

from webnn_py.graph.nodes import Node
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators.base import Operator
from webnn_py.operators.layouts import permutation

# Takes the back end, the node and an array (or None) for each input. Returns an array, or a
# list of them if the operator can have several outputs.
KernelFunction: TypeAlias = Callable[..., Array]
AnyKernelFunction = TypeVar("AnyKernelFunction", bound=KernelFunction)


# Equal arguments give the same function, so that nodes can share a constant that it prepared.
shared_partial: Callable[..., Callable[[Array], Array]] = lru_cache(1024)(partial)


class Width(Enum):
    """The narrowest floats in which a kernel meets its tolerance; the executor widens to them."""

    STORED = None
    SINGLE = "float32"
    DOUBLE = "float64"


@dataclass(frozen=True)
class Kernel:
    run: KernelFunction
    width: Width
    applies: Callable[[Node[Any]], bool] | None = None
    # From the back end and the node to a function for some inputs, by position, such as laying
    # out weights. For a constant it runs at build, and nodes that give the same function share
    # its result.
    prepare: Callable[..., dict[int, Callable[[Array], Array]]] | None = None
    # Whether its floats come out rounded already.
    rounds: bool = False


class KernelTable:
    """The kernels of each operator. The first one that applies to a node runs it."""

    def __init__(self, *tables: "KernelTable") -> None:
        self._kernels: dict[type[Operator], list[Kernel]] = {}
        for table in tables:
            for operator, kernels in table._kernels.items():
                for kernel in kernels:
                    self._add(operator, kernel)

    def _add(self, operator: type[Operator], kernel: Kernel) -> None:
        kernels = self._kernels.setdefault(operator, [])
        if kernels and kernels[-1].applies is None:
            raise ValueError(f"{operator.name} already has a kernel that always applies")
        kernels.append(kernel)

    def define(
        self,
        operator: type[Operator],
        width: Width,
        when: Callable[[Node[Any]], bool] | None = None,
        *,
        prepare: Callable[..., dict[int, Callable[[Array], Array]]] | None = None,
        rounds: bool = False,
    ) -> Callable[[AnyKernelFunction], AnyKernelFunction]:
        def add(run: AnyKernelFunction) -> AnyKernelFunction:
            self._add(operator, Kernel(run, width, when, prepare, rounds or width is Width.STORED))
            return run

        return add

    def find(self, node: Node[Any]) -> Kernel | None:
        for kernel in self._kernels.get(type(node.op), ()):
            if kernel.applies is None or kernel.applies(node):
                return kernel
        return None


SHARED_KERNELS = KernelTable()
define = SHARED_KERNELS.define


def on_integers(node: Node[Any]) -> bool:
    return not node.input.type.is_float


def on_halves(node: Node[Any]) -> bool:
    """For 16-bit floats, float32 is as roomy as float64 is for float32."""
    return node.input.type.is_float and node.input.type.bits == 16


def relayout(xp: Backend, x: Array, source: str, target: str) -> Array:
    """A view with the axes that `source` names by letter in the order of `target`."""
    return x if source == target else xp.transpose(x, permutation(source, target))


def along(axis: int, start: int | None, stop: int | None, step: int = 1) -> tuple[slice, ...]:
    """The index that slices one axis."""
    return (*[slice(None)] * axis, slice(start, stop, step))


def spread(x: Array, axes: Sequence[int], rank: int) -> Array:
    """Reshape `x` to a higher rank, with its dimensions at the given ascending axes."""
    sizes = dict(zip(axes, x.shape, strict=True))
    return x.reshape([sizes.get(axis, 1) for axis in range(rank)])


def taps(size: int, count: int, offset: int, stride: int) -> tuple[slice, slice] | None:
    """Of i in range(count), those with 0 <= offset + i * stride < size: as i, and as that place."""
    first = max(0, -(offset // stride))
    stop = min(count, -((offset - size) // stride))
    if first >= stop:
        return None
    return slice(first, stop), slice(
        offset + first * stride, offset + (stop - 1) * stride + 1, stride
    )
