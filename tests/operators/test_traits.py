"""What each trait promises holds on the reference device, for every operator that declares it."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers.recorded import computed, random_operands, recorded_nodes
from webnn_py.operators import OPERATORS
from webnn_py.operators.conversion import Cast
from webnn_py.operators.validation import fill_slots

# The options that are in the unit of the operands.
NUMBERS = {"clamp": ("min_value", "max_value"), "pad": ("value",), "linear": ("beta",)}
# These give 0 in some places, which no option says.
ZEROING = "relu", "triangular", "maxPool2d"


def each(declares):
    names = [name for name, kind in OPERATORS.items() if declares(kind)]
    assert names
    return pytest.mark.parametrize("name", names)


def calls(name):
    nodes = recorded_nodes(name)
    assert nodes
    return [(node.op, random_operands(node, seed)) for node in nodes for seed in range(3)]


def numbers_of(op):
    pairs = ((key, getattr(op, key)) for key in NUMBERS.get(op.name, ()))
    return {key: number for key, number in pairs if number is not None}


def with_data(op, arrays, change):
    """Indices and conditions stay as they are."""
    pairs = zip(fill_slots(op.operands, len(arrays)), arrays, strict=True)
    return [x if x is None or slot.steers else np.asarray(change(x)) for slot, x in pairs]


def with_floats(arrays, change):
    return [x if x is None or x.dtype.kind != "f" else np.asarray(change(x)) for x in arrays]


@each(lambda kind: kind.selects)
def test_what_selects_gives_elements_or_options(name):
    for op, arrays in calls(name):
        known = [x.ravel() for x in with_data(op, arrays, np.ravel) if x is not None]
        for y in computed(op, arrays):
            options = np.array([*numbers_of(op).values(), *[0] * (name in ZEROING)], y.dtype)
            allowed = np.concatenate([*known, options])
            assert np.where(np.isnan(y), np.isnan(allowed).any(), np.isin(y, allowed)).all()


@each(lambda kind: kind.moves)
def test_what_moves_does_not_look_at_the_elements(name):
    for op, arrays in calls(name):
        opposite = replace(op, **{key: -number for key, number in numbers_of(op).items()})
        results = computed(opposite, with_data(op, arrays, np.negative))
        for y, of_opposites in zip(computed(op, arrays), results, strict=True):
            np.testing.assert_array_equal(of_opposites, -y)


@each(lambda kind: kind.is_element_wise)
def test_what_is_element_wise_follows_a_shuffle(name):
    for op, arrays in calls(name):
        (y,) = computed(op, arrays)
        order = np.random.default_rng(0).permutation(y.size)
        shuffled = [np.broadcast_to(x, y.shape).ravel()[order] for x in arrays]
        np.testing.assert_array_equal(computed(op, shuffled)[0], y.ravel()[order])


@each(lambda kind: kind.is_modular)
def test_what_is_modular_gives_the_same_bits_with_a_sign_and_without(name):
    random = np.random.default_rng(0)
    for op, arrays in calls(name):
        op = replace(op, **dict.fromkeys(numbers_of(op), 0))
        signed = with_data(op, arrays, lambda x: random.integers(-(2**31), 2**31, x.shape, "i4"))
        unsigned = with_data(op, signed, lambda x: x.astype(np.uint32))
        for y, other in zip(computed(op, signed), computed(op, unsigned), strict=True):
            assert y.tobytes() == other.tobytes()


@each(lambda kind: kind.degree is not None)
@pytest.mark.parametrize("factor", [4.0, 1 / 4])
def test_a_scale_comes_out_to_the_declared_degree(name, factor):
    for op, arrays in calls(name):
        scaled = replace(op, **{key: number * factor for key, number in numbers_of(op).items()})
        results = computed(scaled, with_floats(arrays, lambda x: x * factor))
        for y, actual in zip(computed(op, arrays), results, strict=True):
            if y.dtype.kind == "f":
                np.testing.assert_array_equal(actual, y * factor**op.degree)
            elif any(x.dtype.kind == "f" for x in arrays):
                assert op.degree == 0
                np.testing.assert_array_equal(actual, y)


@each(lambda kind: kind.multiplies)
def test_what_multiplies_gives_the_product_of_two_scales(name):
    for op, arrays in calls(name):
        pairs = zip(arrays, (2, -4, -8), strict=False)
        scaled = [None if x is None else np.asarray(x * factor) for x, factor in pairs]
        np.testing.assert_array_equal(computed(op, scaled)[0], computed(op, arrays)[0] * -8)


@each(lambda kind: kind.result_range)
def test_results_fill_the_declared_range(name):
    seen = []
    for op, arrays in calls(name):
        seen += computed(op, arrays)
        for size in (1e3, np.inf, np.nan):
            seen += computed(op, with_floats(arrays, lambda x, size=size: np.sign(x) * size))
    values = np.concatenate([y.ravel() for y in seen], dtype=float)
    low, high = op.result_range
    assert low <= np.nanmin(values) < low + 0.1 and high - 0.1 < np.nanmax(values) <= high


def is_a_staircase(op, arrays):
    """Whether the result stands still as a float operand moves a little, but not for good."""
    x, *others = arrays
    ties = [np.full_like(x, other.flat[0]) for other in others[:1] if other is not None]
    results = [
        computed(op, [np.asarray(moved, x.dtype), *others])[0]
        for moved in (x, x * (1 + 2**-18), -x, x * 3, *ties)
    ]
    still, *far = (np.array_equal(results[0], y, equal_nan=True) for y in results[1:])
    return still and not all(far)


@pytest.mark.parametrize("name", OPERATORS)
def test_just_those_with_steps_are_staircases(name):
    of_floats = [(op, arrays) for op, arrays in calls(name) if arrays[0].dtype == np.float32]
    if name == "cast":
        of_floats = [(Cast(to), of_floats[0][1]) for to in ("float32", "int32", "int8")]
        assert [op.has_steps for op, _ in of_floats] == [is_a_staircase(*c) for c in of_floats]
    else:
        assert OPERATORS[name].has_steps == (bool(of_floats) and is_a_staircase(*of_floats[0]))
