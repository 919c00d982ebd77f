"""Each operator against implementations that we did not write, and near misses of valid calls."""

import numpy as np
import pytest
from hypothesis import note

from tests.generated import generated
from tests.generated.calls import any_call, built, computed, kernels_for_large_tensors
from tests.helpers.graphs import ulps
from tests.records import RECORD_OF
from tests.records.judging import judge
from webnn_py import ValidationError
from webnn_py.api.graph import source_of
from webnn_py.graph.data_types import DATA_TYPES, WEBNN_TYPES
from webnn_py.operators.tolerance import graph_tolerance

DEVICES = ("cpu", "gpu", "npu", "reference")


def allowance(operator, values):
    if operator == "reduceLogSum":  # The sum's relative error, or infinity where it has no digits.
        with np.errstate(all="ignore"):
            error = allowance("reduceSum", values) / np.abs(judge("reduceSum", values)[0])
        return np.where(error >= 1, np.inf, error)
    if not RECORD_OF[operator].cancels:
        return 0
    positive = {
        k: np.asarray(abs(x)) if isinstance(x, np.ndarray) else x for k, x in values.items()
    }
    positive |= {key: abs(values[key]) for key in values.keys() & {"alpha", "beta"}}
    terms = np.nan_to_num(judge(operator, positive)[0].astype(np.float64), posinf=0)
    return terms * RECORD_OF[operator].cancels


def assert_agrees(actual, exact, tolerance, unit):
    assert actual.shape == exact.shape
    if not DATA_TYPES[actual.dtype.name].is_float:
        assert (actual.dtype, actual.tolist()) == (exact.dtype, exact.tolist())
        return
    metric, allowed = tolerance
    with np.errstate(all="ignore"):
        gap = np.abs(actual.astype(np.float64) - exact)
    if metric == "ATOL":
        is_close = (gap <= allowed) | (ulps(actual, exact) == 0)
    else:
        is_close = (ulps(actual, exact) <= allowed) | (gap <= unit * allowed) | np.isinf(unit)
    assert np.all(is_close), f"{actual[~is_close]} for {exact[~is_close]}, {tolerance}"


@pytest.mark.parametrize("operator", RECORD_OF)
@generated(20)
def test_a_valid_call_gives_what_the_judges_give(operator, random):
    values = any_call(random, operator)
    note(values)
    expected, unit = judge(operator, values), allowance(operator, values)
    constants = [key for key in values if random.random() < 0.3]
    with kernels_for_large_tensors(random):
        for device in DEVICES:
            note(device)
            context, graph, inputs = built(device, operator, values, constants)
            tolerance = graph_tolerance(source_of(graph).nodes, graph.outputs["y0"].data_type)
            for actual, exact in zip(computed(context, graph, inputs), expected, strict=True):
                assert_agrees(actual, exact, tolerance, unit)


def mutated(random, value):
    if isinstance(value, np.ndarray):
        shape = [max(size, 1) for size in mutated(random, list(value.shape)) if type(size) is int]
        shape = value.shape if random.random() < 0.3 else [min(size, 9) for size in shape]
        is_retyped = shape == value.shape
        return np.ones(
            shape, DATA_TYPES[random.choice(WEBNN_TYPES)].dtype if is_retyped else value.dtype
        )
    if isinstance(value, list | tuple):
        items, place = list(value), random.randrange(len(value) + 1)
        neighbour = items[place % len(items)] if items else 1
        items[place : place + 1] = random.choice(
            [[], [mutated(random, neighbour)], [neighbour] * 2]
        )
        return items
    if isinstance(value, int | float) and np.isfinite(float(value)) and random.random() < 0.6:
        return value + random.choice([-1, 1, 2, 5])
    return random.choice(
        [0, -1, 1, 0.5, 2**31 - 1, 2**32 - 1, 2**32, None, "nhwc", "int8", [], True]
    )


@pytest.mark.parametrize("operator", RECORD_OF)
@generated(20)
def test_any_call_is_refused_or_runs(operator, random):
    values = any_call(random, operator)
    for key in random.choices(list(values), k=random.randint(1, 2)):
        values[key] = mutated(random, values[key])
    note(values)
    try:
        calls = [built(device, operator, values) for device in ("cpu", "gpu")]
    except ValidationError as error:
        assert str(error).startswith((operator, "build", "input"))
        return
    if sum(output.size for output in calls[0][1].outputs.values()) < 10**6:
        for call in calls:
            computed(*call)
