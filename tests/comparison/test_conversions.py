"""`against`: a converted model is judged by its original, and its layers are ranked by trial."""

import numpy as np
import pytest

from tests.comparison.test_verdicts import HALF, blamed, rms
from tests.helpers.graphs import build
from webnn_py import adapt, compare, ml

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(8, 16)).astype(np.float32)


def network(weights, labelled=True, x=X):
    def make(b, x):
        for place, w in enumerate(weights):
            y = b.matmul(x, b.constant(w.astype(x.data_type)), label=f"layer{place}" * labelled)
            x = b.add(x, b.tanh(y))
        return x

    return build("cpu", make, x=x)[1]


def by_hand(weights):
    x = X.astype(float)
    for w in weights:
        x = x + np.tanh(x @ w)
    return x


def error(weights, original):
    return np.linalg.norm(by_hand(weights) - by_hand(original)) / np.linalg.norm(by_hand(original))


def judged(graph, original, device="cpu", x=X, **options):
    return compare(graph, {"x": x}, [device], against=original, **options).to_dict()["devices"][
        device
    ]


@pytest.mark.parametrize(("count", "labelled"), [(6, True), (6, False), (70, True)])
def test_the_layers_figures_are_those_of_restoring_their_weights(count, labelled):
    original = RANDOM.normal(size=(count, 16, 16)) / 40
    steps = np.full(count, 0.002)
    steps[[4, 1, 2]] = 0.1, 0.04, 0
    converted = original + RANDOM.uniform(-1, 1, original.shape) * steps[:, None, None]
    found = judged(network(converted, labelled), network(original, labelled))
    assert found["error"] == pytest.approx(error(converted, original), rel=1e-3)
    assert f"of {count - 1} layers that differ" in found["first_divergence"]["message"]
    assert [layer["index"] // 3 for layer in found["costliest_layers"][:2]] == [4, 1]
    for layer in [*found["costliest_layers"], found["causes"][0]]:
        is_it = (np.arange(count) == layer["index"] // 3)[:, None, None]
        alone, without = np.where(is_it, converted, original), np.where(is_it, original, converted)
        assert layer["operator"] == "matmul"
        assert layer["error_alone"] == pytest.approx(error(alone, original), rel=1e-2)
        assert layer["error_without"] == pytest.approx(error(without, original), rel=1e-2)


@pytest.mark.parametrize("given", ["float16", "float32"])
def test_floats_are_cast_at_both_edges(given):
    weights = RANDOM.normal(size=(2, 16, 16)) / 8
    half, full = network(weights, x=X.astype(np.float16)), network(weights)
    for graph, original in ((half, full), (full, half)):
        found = judged(graph, original, x=X.astype(given))
        assert found["verdict"] == "pass" and 1e-5 < found["error"] < 0.002


def test_a_fault_of_the_device_is_not_laid_on_the_conversion():
    x = np.float32([1, 2, 3, 400])
    found = judged(build("cpu", rms, x=x.astype("float16"))[1], build("cpu", rms, x=x)[1], x=x)
    assert blamed(found) == [("square", "overflow")] and found["costliest_layers"] == []


def test_a_value_at_another_scale_is_no_layer_that_differs():
    def model(gain):
        return lambda b, x: b.linear(b.tanh(rms(b, x), label="squash"), alpha=gain, label="gain")

    x = np.float32([1, 2, 3, 400])
    context = ml.create_context(device_type=HALF)
    scaled = adapt(build("cpu", model(1.05), x=x)[1], context, {"x": x}).graph
    found = judged(scaled, build("cpu", model(1), x=x)[1], x=x)
    assert [layer["label"] for layer in found["costliest_layers"]] == ["gain"]
