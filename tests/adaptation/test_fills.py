"""However a mask is spelled, the graph without it gives what float32 gave, also in float16."""

from itertools import product

import numpy as np
import pytest

from tests.helpers.small_graphs import INF, floats, graph_of, on_device, result_of, scalar
from webnn_py.adaptation.fills import hides, step_at
from webnn_py.adaptation.masks import with_masks
from webnn_py.evaluation.intervals import Interval
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.subjects import WideSubject

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# Every way to keep or hide the three elements of a row.
KEEP = np.uint8(list(product([0, 1], repeat=3)))
INPUTS = {"x": np.float32(np.random.default_rng(0).integers(-12, 12, (8, 3)) / 4), "keep": KEEP}


def without_masks(make, is_half=True):
    graph = graph_of(make, **INPUTS)
    ranges = Ranges(graph.constants)
    ranges.observe(WideSubject(graph), INPUTS)
    half = set(range(len(graph.nodes) * is_half))
    box = {"keep": Interval(0, 1, True)} if "keep" in graph.inputs else {}
    return graph, with_masks(graph, half, ranges, box)


def assert_replaced(make):
    graph, (masked, changes, _) = without_masks(make)
    assert changes
    expected = result_of(graph, **INPUTS)
    np.testing.assert_allclose(result_of(masked, **INPUTS), expected, rtol=0, atol=1e-6)
    subject = on_device(masked)
    np.testing.assert_allclose(subject.stepped(INPUTS, subject.step)[0], expected, atol=0.004)


def mask(b, keep, fill=-1e9):
    return b.where(keep, scalar(b, 0), scalar(b, fill))


def hidden(b, keep):
    return b.sub(scalar(b, 1), b.cast(keep, "float32"))


def added(b, x, keep, fill=-1e9):
    return b.add(x, mask(b, keep, fill))


def causal(b, fill):
    return b.constant(np.float32(np.resize(np.triu(np.full((3, 3), fill), 1), (8, 3))))


SPELLINGS = {
    "added": added,
    "added first": lambda b, x, k: b.add(mask(b, k), x),
    "selected": lambda b, x, k: b.where(k, x, scalar(b, -1e9)),
    "subtracted": lambda b, x, k: b.sub(x, mask(b, k, 1e9)),
    "subtracted from": lambda b, x, k: b.sub(mask(b, k), x),
    "negated": lambda b, x, k: b.neg(added(b, x, k, 1e9)),
    "switched on": lambda b, x, k: b.add(x, b.mul(hidden(b, k), scalar(b, -1e9))),
    "switched by -1": lambda b, x, k: b.add(x, b.mul(scalar(b, 1e9), b.neg(hidden(b, k)))),
    "linear": lambda b, x, k: b.add(x, b.linear(b.cast(k, "float32"), alpha=1e9, beta=-1e9)),
    "linear of -1": lambda b, x, k: b.add(x, b.linear(b.neg(hidden(b, k)), alpha=1e9)),
    "scaled": lambda b, x, k: b.mul(scalar(b, 0.5), added(b, x, k)),
    "divided": lambda b, x, k: b.div(added(b, x, k, 1e9), scalar(b, -2)),
    "shifted": lambda b, x, k: b.linear(added(b, x, k), alpha=0.5, beta=1),
    "tempered": lambda b, x, k: b.div(added(b, x, k), b.reduce_max(x)),
    "clamped": lambda b, x, k: b.clamp(added(b, x, k, -INF), min_value=-1e30),
    "bounded": lambda b, x, k: b.max(
        scalar(b, -1e20), b.add(added(b, x, k, -1e30), causal(b, -1e25))
    ),
    "twice": lambda b, x, k: b.add(added(b, x, k), causal(b, -3e9)),
    "least of two": lambda b, x, k: b.add(x, b.min(mask(b, k), causal(b, -3e9))),
    "greatest of two": lambda b, x, k: b.add(x, b.max(mask(b, k), causal(b, -3e9))),
    "with scores on both sides": lambda b, x, k: b.sub(added(b, x, k), b.relu(x)),
    "with a bias": lambda b, x, k: b.add(x, b.constant(floats(1.5, -1e9, -0.5))),
    "switched off": lambda b, x, k: b.mul(b.add(x, causal(b, -1e9)), b.cast(k, "float32")),
    "padded with a fill": lambda b, x, k: b.pad(x, [0, 1], [0, 0], value=-1e9),
    "padded with a score": lambda b, x, k: b.pad(added(b, x, k), [0, 0], [0, 1], value=2),
    "triangular": lambda b, x, k: b.add(x, b.triangular(b.expand(scalar(b, -1e9), [8, 3]))),
    "joined": lambda b, x, k: b.concat([b.reverse(added(b, x, k)), mask(b, k, -1e12)], 1),
    # These keep some or all of the scores of a row that is masked whole.
    "small": lambda b, x, k: added(b, x, k, -1e4),
    "coarse": lambda b, x, k: added(b, x, k, -1e7),
    "small and huge": lambda b, x, k: b.add(added(b, x, k, -1e4), causal(b, -1e30)),
    "and infinite": lambda b, x, k: b.add(added(b, x, k, -INF), causal(b, -1e9)),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_before_a_softmax(name):
    assert_replaced(lambda b, x, keep: b.softmax(SPELLINGS[name](b, x, keep), 1))


def written_out(b, y, axis=1):
    return b.exp(b.sub(y, b.reduce_max(y, axes=[axis], keep_dimensions=True)))


@pytest.mark.parametrize(
    "read",
    [
        lambda b, y: b.softmax(y, 0),
        lambda b, y: b.arg_max(y, 1),
        lambda b, y: b.sigmoid(y),
        lambda b, y: b.sigmoid(b.exp(y)),
        written_out,
        lambda b, y: written_out(b, y, 0),
    ],
)
def test_each_reader(read):
    assert_replaced(lambda b, x, keep: read(b, added(b, x, keep)))


@pytest.mark.parametrize("operator", ["greater", "lesser_or_equal", "equal"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_comparison_sees_scores_and_fills(operator, order):
    def make(b, x, keep):
        y = added(b, b.clamp(x, min_value=-2, max_value=2), keep)
        return getattr(b, operator)(*[y, scalar(b, 2 if operator == "equal" else 0.5)][::order])

    assert_replaced(make)


@pytest.mark.parametrize(
    "make",
    [
        lambda b, x, k: b.softmax(added(b, x, k, -4000), 1),
        lambda b, x, k: b.softmax(added(b, x, k, -INF), 1),
        lambda b, x, k: b.softmax(added(b, x, k, 1e9), 1),
        lambda b, x, k: b.softmax(b.add(x, b.constant(floats(0, -1e4, 0))), 1),
        lambda b, x, k: b.softmax(added(b, b.mul(x, scalar(b, 500)), k, -1e4), 1),
        lambda b, x, k: b.softmax(b.sub(added(b, x, k), mask(b, k)), 1),
        lambda b, x, k: b.softmax(b.div(scalar(b, 2), added(b, x, k)), 1),
        lambda b, x, k: b.softmax(b.mul(added(b, x, k), x), 1),
        lambda b, x, k: b.softmax(b.mul(added(b, x, k), b.reduce_min(x)), 1),
        lambda b, x, k: b.softmax(b.mul(added(b, x, k, -INF), b.cast(k, "float32")), 1),
        lambda b, x, k: b.softmax(b.clamp(added(b, x, k), max_value=1), 1),
        lambda b, x, k: b.softmax(b.clamp(added(b, x, k), min_value=-1e5), 1),
        lambda b, x, k: b.softmax(b.min(added(b, x, k), causal(b, -1e9)), 1),
        lambda b, x, k: b.softmax(b.add(x, b.linear(hidden(b, k), alpha=-1e9, beta=5)), 1),
        lambda b, x, k: b.sub(y := added(b, x, k), b.reduce_max(y, axes=[1], keep_dimensions=True)),
        lambda b, x, k: b.exp(added(b, x, k, -1e4)),
        lambda b, x, k: b.reduce_max(added(b, x, k)),
        lambda b, x, k: b.greater(added(b, x, k), scalar(b, -1)),
        lambda b, x, k: b.greater(added(b, b.sin(x), k, -1e4), scalar(b, -1e4)),
        lambda b, x, k: b.greater(mask(b, k), x),
    ],
)
def test_what_is_not_surely_a_mask_or_needs_no_change_stays(make):
    graph, masking = without_masks(make)
    assert masking == (graph, [], False)


@pytest.mark.parametrize(
    ("name", "is_urgent"),
    [("selected", True), ("small", True), ("with a bias", False), ("padded with a fill", False)],
)
def test_a_mask_is_urgent_if_it_can_fill_a_row(name, is_urgent):
    def make(b, x, keep):
        return b.softmax(SPELLINGS[name](b, x, keep), 1)

    _, masking = without_masks(make)
    size = "10,000" if name == "small" else "1e9"
    assert masking.is_urgent == is_urgent
    assert [c.words for c in masking.changes] == [f"a constant of magnitude {size} was replaced"]
    assert not without_masks(make, is_half=False)[1].changes


@pytest.mark.parametrize("fill", [-1e4, -1e9, 2.0**30])
def test_a_fill_hides_less_than_half_of_its_step(fill):
    step = float(np.spacing(np.float32(abs(fill))))
    assert (step_at(fill), hides(fill, step * 0.49), hides(fill, step / 2)) == (step, True, False)
