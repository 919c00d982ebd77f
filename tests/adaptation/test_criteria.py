"""`adapt` makes the choices that the user's way of judging needs, and no others."""

import numpy as np
import pytest
from scipy.special import log_softmax

from tests.helpers.onnx_models import free_model, run_peer
from webnn_py import Model, NotSupportedError, adapt, ml

RANDOM = np.random.default_rng(0)
# In float16 the first two nodes round each score to a multiple of 1/4.
ROUNDING = "far = Add(x, offset)\n back = Sub(far, offset)\n"
SCORES = free_model(
    f"(float[n, 8] x) => (float[n, 8] y) {{ {ROUNDING} y = Neg(back) }}",
    offset=np.full(8, 300, np.float32),
)


def scores(count, lead=4.0):
    x = RANDOM.uniform(0, 0.2 if lead < 1 else 1, (count, 8)).astype(np.float32)
    x[np.arange(count), RANDOM.integers(0, 8, count)] = -lead
    return {"x": x}


CLEAR = [scores(count) for count in (6, 11, 3, 8)]


def adapted(model, sets, device="npu", **options):
    """How many nodes stay in float32, and the first set's outputs beside ONNX Runtime's."""
    context = ml.create_context(device_type=device)
    result = adapt(Model(model), context, sets, float16=device == "npu", **options)
    wide = sum(c["count"] for c in result.to_dict()["changes"] if c["kind"] == "float32")
    return wide, context.compute(result.graph, sets[0])["y"], run_peer(model, sets[0])[0]


def rms(y, expected):
    return np.linalg.norm(y - expected) / np.linalg.norm(expected)


def top1(y, expected):
    return np.mean(y.argmax(-1) != expected.argmax(-1))


def kl(y, expected):
    p, q = (log_softmax(x.astype(float), -1) for x in (expected, y))
    return np.mean(np.sum(np.exp(p) * (p - q), -1))


def cosine(y, expected):
    lengths = np.linalg.norm(y, axis=-1) * np.linalg.norm(expected, axis=-1)
    return 1 - np.mean(np.sum(y * expected, -1) / lengths)


def changed_classes(actual, expected, inputs):
    return top1(actual["y"], expected["y"])


def test_the_default_needs_an_island():
    wide, y, expected = adapted(SCORES, CLEAR)
    assert wide >= 2
    assert rms(y, expected) < 0.01


@pytest.mark.parametrize(
    ("metric", "judge"), [("top1", top1), ("kl", kl), ("cosine", cosine), (changed_classes, top1)]
)
def test_a_metric_that_holds_needs_no_island(metric, judge):
    wide, y, expected = adapted(SCORES, CLEAR, metric=metric)
    assert wide == 0
    assert judge(y, expected) <= 0.01 < rms(y, expected)


@pytest.mark.parametrize(("metric", "judge"), [("kl", kl), ("cosine", cosine)])
def test_a_tighter_bound_brings_the_island_back(metric, judge):
    wide, y, expected = adapted(SCORES, CLEAR, metric=metric, max_error=1e-5)
    assert wide >= 2
    assert judge(y, expected) <= 1e-5


@pytest.mark.parametrize("metric", ["top1", changed_classes])
def test_classes_that_change_bring_the_island_back(metric):
    sets = [scores(count, lead=0.02) for count in (20, 31, 12)]
    wide, y, expected = adapted(SCORES, sets, metric=metric, max_error=0)
    assert wide >= 2
    assert top1(y, expected) == 0


def test_a_model_whose_classes_hold_is_accepted_where_nothing_can_stay_in_float32():
    with pytest.raises(NotSupportedError, match="no change brings the error on"):
        adapted(SCORES, CLEAR, "npu:float16")
    _, y, expected = adapted(SCORES, CLEAR, "npu:float16", metric="top1")
    assert top1(y, expected) == 0 < 0.01 < rms(y, expected)


@pytest.mark.parametrize(
    "other",
    [f"{ROUNDING} z = Neg(back)", "e = Exp(x)\n f = Exp(e)\n g = Exp(f)\n h = Abs(g)\n z = Log(h)"],
)
def test_an_output_that_is_not_judged_needs_no_island(other):
    model = free_model(
        f"(float[n, 8] x) => (float[n, 8] y, float[n, 8] z) {{ y = Tanh(x)\n {other} }}",
        offset=np.full(8, 300, np.float32),
    )
    assert adapted(model, CLEAR)[0] > 0
    wide, y, expected = adapted(model, CLEAR, only="y")
    assert wide == 0
    assert rms(y, expected) < 0.01


def padded(length, fill=30):
    keep = np.arange(length) < length - 2
    x = np.where(keep[:, None], RANDOM.uniform(0, 2, (length, 8)), fill)
    return {"x": np.float32([x]), "keep": np.int64([keep])}


def softplus_and(last):
    """Abs keeps the logarithm from joining the exponential, which then overflows."""
    return free_model(
        f"""(float[1, n, 8] x, int64[1, n] keep) => (float[1, n, 8] y) {{
            e = Exp(x)
            total = Add(e, one)
            size = Abs(total)
            soft = Log(size)
            {last}
        }}""",
        one=1.0,
        across=np.int64([1]),
    )


def test_an_overflow_at_the_padding_alone_needs_no_island():
    model, sets = softplus_and("y = Neg(soft)"), list(map(padded, (5, 9, 4)))
    assert adapted(model, sets)[0] > 0
    wide, y, expected = adapted(model, sets, mask="keep")
    assert wide == 0
    assert np.isinf(y[0, -2:]).all()
    assert rms(y[0, :-2], expected[0, :-2]) < 0.01


@pytest.mark.parametrize("fill", [30, 10.5], ids=["overflows", "nearly overflows"])
def test_padding_that_reaches_other_positions_keeps_its_island(fill):
    model = softplus_and("mean = ReduceMean(soft, across)\n y = Sub(soft, mean)")
    wide, y, expected = adapted(model, [padded(n, fill) for n in (5, 9, 4)], mask="keep")
    assert wide > 0
    assert rms(y, expected) < 0.01
