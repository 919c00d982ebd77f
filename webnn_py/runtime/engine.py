"""An engine turns one node into a function, and owns its precision."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Node, Value
from webnn_py.kernels.base import Kernel, KernelTable, Width
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.runtime.fused import Region
from webnn_py.runtime.rewrites import Passes

Conversion = Callable[[Array], Array]


@cache
def conversion(backend: Backend, data_type: str) -> Conversion:
    """One function for each target, so that nodes can share a converted constant."""
    convert = backend.convert
    return lambda x: convert(x, data_type)


@lru_cache(1024)
def _followed_by(first: Conversion | None, second: Conversion) -> Conversion:
    return second if first is None else lambda x: second(first(x))


class Operation(NamedTuple):
    """A node, ready to run. Conversions stand apart so that a constant's is done only once."""

    before: Sequence[Conversion | None]
    run: Callable[..., Sequence[Array]]
    # Operations of one maker give the same results for the same node.
    maker: Hashable = None

    def __call__(self, *arrays: Array) -> Sequence[Array]:
        pairs = zip(self.before, arrays, strict=True)
        return self.run(*[x if convert is None else convert(x) for convert, x in pairs])


@dataclass(frozen=True)
class Engine:
    """Runs nodes on a back end: floats are widened before each and rounded after it."""

    name: str
    backend: Backend
    kernels: KernelTable
    # The rewrites that suit these kernels. With none, nodes run as they were written.
    passes: Passes = field(default=(), kw_only=True)
    # Whether generated kernels compute as it does.
    generates: bool = field(default=False, kw_only=True)

    def kernel(self, node: Node[Any]) -> Kernel:
        kernel = self.kernels.find(node)
        assert kernel is not None, f"{node.op.name} has no kernel"
        return kernel

    def primitives(self, node: Node[Any]) -> Backend:
        return self.backend

    def precision(self, data_type: str) -> str:
        """The narrowest type to which this engine rounds operands or results of the given type."""
        return data_type

    def result_type(self, data_type: str) -> str:
        return data_type

    def storing(self, value: Value) -> Conversion | None:
        """What it does to a result beyond rounding it to the value's own type."""
        return None

    def accumulator(self, node: Node[Any]) -> str | None:
        """The type of the node's running sum, if that is narrower than its kernel asks for."""
        return None

    def bind(self, node: Node[Any]) -> Operation:
        if not any(value.descriptor.size for value in node.outputs):
            empty = [self.backend.zeros(value.descriptor) for value in node.outputs]
            return Operation([None] * len(node.inputs), lambda *arrays: empty)
        kernel = self.kernel(node)
        compute = partial(kernel.run, self.primitives(node), node)
        roundings = [self.rounding(kernel, value) for value in node.outputs]
        first = roundings[0]

        def run(*arrays: Array) -> Sequence[Array]:
            result = compute(*arrays)
            if type(result) is not list:
                return (first(result) if first else result,)
            return [round_(x) if round_ else x for round_, x in zip(roundings, result, strict=True)]

        before = [self.widening(kernel.width, value) if value else None for value in node.inputs]
        preparations = kernel.prepare(self.backend, node) if kernel.prepare else {}
        for position, prepare in preparations.items():
            before[position] = _followed_by(before[position], prepare)
        return Operation(before, run, self)

    def compute(self, node: Node[Any], inputs: Sequence[NDArray | None]) -> list[NDArray]:
        """Run one node, on numpy arrays of the values' own types."""
        xp = self.backend
        with xp.running():
            results = self.bind(node)(
                *[
                    None if value is None or x is None else xp.upload(x, value.descriptor.data_type)
                    for value, x in zip(node.inputs, inputs, strict=True)
                ]
            )
        pairs = zip(results, node.outputs, strict=True)
        return [xp.download(x, value.descriptor.data_type) for x, value in pairs]

    def widening(self, width: Width, value: Value) -> Conversion | None:
        info = value.descriptor.type
        if width.value is None or width.value == info.name or not info.is_float:
            return None
        return conversion(self.backend, width.value)

    def rounding(self, kernel: Kernel, value: Value) -> Conversion | None:
        if kernel.rounds and value.descriptor.type.is_float:
            return None
        return conversion(self.backend, value.descriptor.data_type)

    def bind_from(self, home: Backend, node: Node[Any]) -> Operation:
        """Like `bind`, for arrays that live on another back end and must go back to it."""
        if isinstance(node.op, Region):
            return node.op.operation  # type: ignore[no-any-return]
        operation, here = self.bind(node), self.backend
        if home is here:
            return operation

        def move(x: Array, value: Value | None, source: Backend, target: Backend) -> Array:
            if value is None:
                return None
            data_type = value.descriptor.data_type
            return target.upload(source.download(x, data_type), data_type)

        def run(*arrays: Array) -> Sequence[Array]:
            inputs = [move(x, v, home, here) for x, v in zip(arrays, node.inputs, strict=True)]
            with here.running():
                results = operation(*inputs)
            return [move(x, v, here, home) for x, v in zip(results, node.outputs, strict=True)]

        return Operation([None] * len(node.inputs), run, self)


class ReferenceEngine(Engine):
    """Computes everything in float64."""

    def widening(self, width: Width, value: Value) -> Conversion | None:
        return super().widening(width if width is Width.STORED else Width.DOUBLE, value)
