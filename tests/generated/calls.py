"""Valid calls with data that no table would dare, and running them."""

import math
from contextlib import nullcontext
from random import Random
from unittest.mock import patch

import numpy as np

from tests.records import RECORD_OF
from tests.records.record import SINGLE
from webnn_py import MLGraphBuilder, ml
from webnn_py.builder.signatures import signature_of
from webnn_py.generation.drafts import Draft, main_slot
from webnn_py.generation.recipes import follow_recipe
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators import OPERATORS
from webnn_py.operators.normalization import Normalization
from webnn_py.operators.recurrent import Recurrent


def any_call(random, operator):
    """The arguments and options of a valid call, with an array for each operand."""
    random = Random(f"{operator} {random.random()}")
    draft = follow_recipe(
        Draft(random, operator, random.choice(main_slot(operator).offered_types()), 8)
    )
    values = {key: filled(random, operator, key, x) for key, x in draft.values.items()}
    for key in values.keys() & {"minValue", "maxValue", "value"}:
        if random.random() < 0.2:
            values[key] = random.choice([math.nan, math.inf, 2**63 + 1]) * (-1) ** (
                key == "minValue"
            )
    if operator == "conv2d" and random.random() < 0.1:  # Mostly padding.
        values["padding"] = [n + random.randint(8, 30) for n in draft["padding"]]
        values["strides"] = [random.randint(3, 9) for _ in range(2)]
    return values


def filled(random, operator, key, value):
    if key == "inputs":
        return [filled(random, operator, "", x) for x in value]
    if not isinstance(value, Descriptor):
        return value
    numbers = np.random.default_rng(random.getrandbits(32))
    draw = floats if value.type.is_float else integers
    with np.errstate(all="ignore"):
        return draw(numbers, operator, key, value).reshape(value.shape)


def sprinkled(numbers, x, specials):
    chosen = specials[numbers.integers(len(specials), size=x.size)]
    return np.where(numbers.random(x.size) < numbers.choice([0, 0, 0.05, 0.4]), chosen, x)


def integers(numbers, operator, key, descriptor):
    info = descriptor.type
    wide = np.uint64 if info.kind == "uint" else np.int64
    reach = numbers.choice([3, 12, 2**64] if key != "indices" else [2, 6])
    low, high = max(info.min, -int(reach)), min(info.max, int(reach))
    x = numbers.integers(low, high, descriptor.size, wide, endpoint=True)
    edges = np.array([info.min, info.min + 1, max(info.min, -1), 0, 1, info.max], wide)
    return sprinkled(numbers, x, edges).astype(info.dtype)


def floats(numbers, operator, key, descriptor):
    declared, dtype, count = OPERATORS[operator], descriptor.type.dtype, descriptor.size
    info, x = np.finfo(dtype), numbers.standard_normal(count)
    specials = [0, -0.0, 1, -1, np.nan, np.inf, -np.inf]
    if issubclass(declared, Recurrent):
        return x.astype(dtype)
    if key == "variance":
        return np.abs(x).astype(dtype)
    if issubclass(declared, Normalization):  # A large mean beside a small spread.
        return (x + (key in ("input", "mean")) * numbers.choice([0, 100])).astype(dtype)
    if RECORD_OF[operator].cancels == SINGLE:
        # A float32 total may overflow on the way, and padding times infinity is anybody's guess.
        return (sprinkled(numbers, x, np.array(specials)) if key in ("input", "a") else x).astype(
            dtype
        )
    whole_range = numbers.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    x = [x, x * 30, np.rint(x * 4) / 2, whole_range][numbers.integers(4)]
    extremes = [info.max, -info.max, info.smallest_normal, info.smallest_subnormal]
    return sprinkled(numbers, x, np.array(specials + extremes)).astype(dtype)


def kernels_for_large_tensors(random):
    return (
        patch.dict("os.environ", WEBNN_GENERATE="always")
        if random.random() < 0.5
        else nullcontext()
    )


def built(device, operator, values, constants=()):
    """A context, the graph of one call, and its inputs."""
    context = ml.create_context(device_type=device)
    builder, inputs = MLGraphBuilder(context), {}

    def operand(name, x):
        if isinstance(x, list) and x and isinstance(x[0], np.ndarray):
            return [operand(f"{name}{i}", item) for i, item in enumerate(x)]
        if not isinstance(x, np.ndarray):
            return x
        if name in constants:
            return builder.constant(x)
        inputs[name] = x
        return builder.input(name, x.shape, x.dtype.name)

    operands = {key: operand(key, value) for key, value in values.items()}
    results = signature_of(operator).call(builder, operands)
    return context, builder.build({f"y{i}": y for i, y in enumerate(results)}), inputs


def computed(context, graph, inputs):
    """The outputs, which must have the inferred types and shapes and leave the inputs alone."""
    before = [x.tobytes() for x in inputs.values()]
    outputs = context.compute(graph, inputs)
    assert [x.tobytes() for x in inputs.values()] == before
    for name, y in outputs.items():
        assert (y.dtype.name, y.shape) == (graph.outputs[name].data_type, graph.outputs[name].shape)
    return list(outputs.values())
