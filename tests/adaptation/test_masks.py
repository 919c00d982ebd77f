"""A huge constant is replaced only where the graph shows that it is a mask."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from tests.adaptation.test_float16 import adapted, kinds, number

RANDOM = np.random.default_rng(0)
LOWEST = float(np.finfo(np.float32).min)
TARGETS = pytest.mark.parametrize(("device", "float16"), [("npu:float16", False), ("npu", True)])
FUTURE = np.triu(np.ones((6, 6), np.float32), 1)


def scores():
    """Numbers that float16 holds, so that none is rounded across a coarse step of a fill's."""
    return (RANDOM.normal(size=(6, 6)) * 3).astype("float16").astype("float32")


def sets_with(keep_type):
    """No row of these is masked whole."""
    return [{"x": scores(), "keep": np.array([[1, 1, 1, 1, 1, 0]], keep_type)} for _ in range(3)]


def hidden(b, keep):
    return b.sub(number(b, 1), b.cast(keep, "float32"))


def added(b, x, keep, fill):
    return b.add(x, b.mul(hidden(b, keep), number(b, fill)))


def causal(b, x, fill):
    return b.where(b.constant(np.uint8(FUTURE)), number(b, fill), x)


def joined(b, x, keep, fill):
    """As transformers has joined a causal mask and a padding mask."""
    mask = b.triangular(b.expand(number(b, fill), [6, 6]), diagonal=1)
    is_padding = b.equal(b.add(mask, b.cast(keep, "float32")), number(b, 0))
    return b.add(x, b.where(is_padding, number(b, fill), mask))


# Each in WebNN, and in numpy's float32.
SPELLINGS = {
    "added": (added, lambda x, k, f: x + (1 - k) * f),
    "taken away": (
        lambda b, x, k, f: b.sub(x, b.mul(hidden(b, k), number(b, -f))),
        lambda x, k, f: x + (1 - k) * f,
    ),
    "linear": (
        lambda b, x, k, f: b.add(b.linear(b.cast(k, "float32"), alpha=-f, beta=f), x),
        lambda x, k, f: x + (1 - k) * f,
    ),
    "selected": (
        lambda b, x, k, f: b.where(b.cast(k, "uint8"), x, number(b, f)),
        lambda x, k, f: np.where(k, x, f),
    ),
    "scaled and moved": (
        lambda b, x, k, f: b.reverse(b.div(added(b, x, k, f), number(b, 4)), axes=[1]),
        lambda x, k, f: ((x + (1 - k) * f) / 4)[:, ::-1],
    ),
    "twice": (
        lambda b, x, k, f: added(b, causal(b, x, f), k, f),
        lambda x, k, f: np.where(FUTURE, f, x) + (1 - k) * f,
    ),
    "two sizes": (
        lambda b, x, k, f: added(b, causal(b, x, -1e20), k, f),
        lambda x, k, f: np.where(FUTURE, np.float32(-1e20), x) + (1 - k) * f,
    ),
    "least": (
        lambda b, x, k, f: b.add(
            x, b.min(b.constant(FUTURE * np.float32(f)), b.mul(hidden(b, k), number(b, f)))
        ),
        lambda x, k, f: x + np.minimum(FUTURE * f, (1 - k) * f),
    ),
    "joined": (joined, lambda x, k, f: x + np.where((FUTURE == 1) | (k == 0), f, 0 * f)),
}


def results(make, device, float16, keep_type="int64"):
    """On new inputs, with rows that are masked whole among them."""
    context, graph, report = adapted(make, device, sets_with(keep_type), float16=float16)
    for keep in ([0, 0, 0, 0, 0, 0], [0, 0, 1, 1, 0, 1], [1, 1, 1, 1, 1, 1]):
        inputs = {"x": scores(), "keep": np.array([keep], keep_type)}
        yield inputs["x"], np.float32([keep]), context.compute(graph, inputs)["y"], report


@TARGETS
@pytest.mark.parametrize("fill", [LOWEST, -1e9, -1e8, -1e5, -65504, -1e4])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_row_that_is_masked_whole_gives_what_float32_gives(spelling, fill, device, float16):
    make, expected = SPELLINGS[spelling]
    runs = results(lambda b, x, k: b.softmax(make(b, x, k, fill), 1), device, float16)
    for x, keep, y, report in runs:
        with np.errstate(all="ignore"):
            z = expected(x, keep, np.float32(fill))
            np.testing.assert_allclose(y, softmax(z.astype(float), 1), atol=0.01)
        assert ("mask" in kinds(report) or fill == -1e4) and report["input_ranges"]["keep"] == [
            0,
            1,
        ]


def written_out(b, z):
    powers = b.exp(b.sub(z, b.reduce_max(z, axes=[1], keep_dimensions=True)))
    return b.div(powers, b.reduce_sum(powers, axes=[1], keep_dimensions=True))


@TARGETS
@pytest.mark.parametrize(
    ("read", "expected"),
    [
        (written_out, lambda z: softmax(z, 1)),
        (lambda b, z: b.softmax(b.max(z, number(b, LOWEST)), 1), lambda z: softmax(z, 1)),
        (lambda b, z: b.sigmoid(z), expit),
        (lambda b, z: b.arg_max(z, 1), lambda z: z.argmax(1)),
    ],
)
def test_other_readers_of_masks(read, expected, device, float16):
    runs = results(lambda b, x, k: read(b, added(b, x, k, LOWEST)), device, float16, "float32")
    for x, keep, y, report in runs:
        np.testing.assert_allclose(y, expected(x + (1 - keep) * np.float32(LOWEST)), atol=0.01)
        assert report["two_valued"] == ["keep"]


@TARGETS
@pytest.mark.parametrize("fill", [LOWEST, -1e9])
def test_a_mask_and_a_temperature_that_are_inputs(fill, device, float16):
    def inputs(*keep):
        return {
            "x": scores() / 4,
            "mask": np.float32([keep]) * np.float32(fill),
            "t": np.float32([0.5]),
        }

    def make(b, x, mask, t):
        return b.softmax(b.div(b.add(x, mask), t), 1)

    context, graph, report = adapted(make, device, [inputs(0, 0, 0, 0, 1, 1)], float16=float16)
    assert report["two_valued"] == ["mask"]
    # Twice the lowest number is no number, so there the original masks no whole row.
    for given in [inputs(1, 0, 0, 1, 0, 0), inputs(1, 1, 1, 1, 1, 1)][: 1 + (fill != LOWEST)]:
        expected = softmax((given["x"] + given["mask"]).astype(float) * 2, 1)
        np.testing.assert_allclose(context.compute(graph, given)["y"], expected, atol=0.01)


@TARGETS
def test_a_mask_that_is_a_constant_alone(device, float16):
    def make(b, x):
        return b.mul(x, b.softmax(b.constant(FUTURE * np.float32(-1e9)), 1))

    context, graph, _ = adapted(make, device, sets := [{"x": scores()}], float16=float16)
    expected = sets[0]["x"] * softmax(FUTURE * -1e9, 1)
    np.testing.assert_allclose(context.compute(graph, sets[0])["y"], expected, atol=0.01)


@TARGETS
@pytest.mark.parametrize("fill", [LOWEST, -1e9])
def test_masked_pooling(fill, device, float16):
    def largest(b, x, keep):
        return b.reduce_max(added(b, x, keep, fill), axes=[1])

    def mean(b, x, keep):
        weights = b.cast(keep, "float32")
        count = b.clamp(b.reduce_sum(weights), min_value=1e-9)
        return b.div(b.reduce_sum(b.mul(x, weights), axes=[1]), count)

    for x, keep, y, _ in results(largest, device, float16):
        whole = fill if float16 else -np.inf  # float16 has nothing nearer.
        np.testing.assert_allclose(y, x.max(1, where=keep == 1, initial=whole), rtol=0.002)
    for x, keep, y, _ in results(mean, device, float16):
        np.testing.assert_allclose(y, (x * keep).sum(1) / max(keep.sum(), 1), atol=0.01)


@TARGETS
def test_a_sentinel_among_the_inputs(device, float16):
    def make(b, x):
        return b.where(b.equal(x, number(b, -99_999)), number(b, 0), x)

    inputs = {"x": np.float32([5, 1.5, -99_999, 3])}
    context, graph, _ = adapted(make, device, [inputs], float16=float16)
    assert context.compute(graph, inputs)["y"].tolist() == [5, 1.5, 0, 3]


def test_large_whole_numbers_stay_apart_in_an_argmax_and_after_a_sum():
    def make(b, n):
        x = b.cast(n, "float32")
        is_more = b.greater(b.reduce_sum(x), number(b, 98_812))
        return b.add(b.arg_max(x, 0), b.cast(is_more, "int32"))

    context, graph, _ = adapted(make, "npu", [{"n": np.int32([1, 49_406, 9])}], float16=True)
    assert context.compute(graph, {"n": np.int32([49_405, 49_406, 2])})["y"] == 2


SMALL = [{"x": RANDOM.uniform(-15_000, 15_000, 4).astype("float32")} for _ in range(3)]


@pytest.mark.parametrize("size", [1, 1e-4])
def test_a_threshold_is_no_mask(size):
    def make(b, x):
        return b.add(x, b.relu(b.sub(x, number(b, 100_000))))

    sets = [{"x": inputs["x"] * np.float32(size)} for inputs in SMALL]
    context, graph, report = adapted(make, "npu", sets, float16=True)
    x = np.float32([30_000, 20_000, 0, -30_000])
    assert context.compute(graph, {"x": x})["y"].tolist() == x.tolist()
    assert "mask" not in kinds(report)


def test_a_sentinel_is_no_mask_and_its_neighbours_stay_apart_from_it():
    def make(b, x):
        is_missing = b.equal(b.reshape(x, [4]), number(b, -99_999))
        return b.where(is_missing, number(b, 0), b.tanh(x))

    context, graph, report = adapted(make, "npu", SMALL, float16=True)
    y = context.compute(graph, {"x": np.float32([-99_999, -99_998, -100_000, 50])})["y"]
    assert y.tolist() == [0, -1, -1, 1] and "mask" not in kinds(report)


def test_a_fill_that_reaches_the_output_keeps_its_size_and_the_scores_beside_it():
    def make(b, x, keep):
        return added(b, b.mul(x, number(b, 1e-3)), keep, -1e12)

    for x, keep, y, report in results(make, "npu", True):
        np.testing.assert_allclose(y, x * 1e-3 + (1 - keep) * -1e12, rtol=0.002, atol=1e-7)
        assert "mask" not in kinds(report)


def test_a_factor_that_is_not_0_or_1_makes_no_mask():
    def make(b, x):
        return b.softmax(b.mul(x, number(b, -1e6)), 1)

    sets = [{"x": scores() * np.float32(1e-6)} for _ in range(3)]
    context, graph, report = adapted(make, "npu", sets, float16=True)
    y = context.compute(graph, sets[0])["y"]
    np.testing.assert_allclose(y, softmax(sets[0]["x"] * -1e6, 1), atol=0.01)
    assert "mask" not in kinds(report)


@TARGETS
def test_a_bound_that_is_as_good_as_none_costs_no_digits(device, float16):
    def make(b, x):
        squares = b.mul(x, x)
        return b.sqrt(b.min(b.max(squares, number(b, LOWEST)), number(b, 1e35)))

    sets = [{"x": scores() * 100} for _ in range(3)]
    context, graph, _ = adapted(make, device, sets, float16=float16)
    np.testing.assert_allclose(context.compute(graph, sets[0])["y"], abs(sets[0]["x"]), rtol=0.003)
