"""Small helpers that several test modules share."""

import numpy as np

from webnn_py import MLGraphBuilder, ml

DEVICES = ["cpu", "gpu", "npu"]


def build(device, make, extended=False, **arrays):
    """A context and the graph that `make(builder, *inputs)` describes, with output "y"."""
    context = ml.create_context(device_type=device, extended=extended)
    builder = MLGraphBuilder(context)
    inputs = [builder.input(name, x.shape, x.dtype.name) for name, x in arrays.items()]
    return context, builder.build({"y": make(builder, *inputs)})


def run(device, make, extended=False, **arrays):
    context, graph = build(device, make, extended, **arrays)
    return context.compute(graph, arrays)["y"]


def apply(device, operator, *arrays, extended=False, **options):
    """One operator on arrays."""
    named = {f"x{index}": x for index, x in enumerate(arrays)}
    return run(
        device,
        lambda builder, *xs: getattr(builder, operator)(*xs, **options),
        extended=extended,
        **named,
    )


def ulps(actual, exact):
    """The distance of each element from the exact value rounded to its type; NaN matches NaN."""
    with np.errstate(all="ignore"):
        expected = np.asarray(exact).astype(actual.dtype)

    def ordinal(x):
        bits = np.abs(x).view(f"i{x.itemsize}").astype(np.int64)
        return np.where(np.signbit(x), -bits, bits)

    distance = np.abs(ordinal(actual) - ordinal(expected)).astype(np.float64)
    either, both = np.isnan(actual) | np.isnan(expected), np.isnan(actual) & np.isnan(expected)
    return np.where(both, 0, np.where(either, np.inf, distance))
