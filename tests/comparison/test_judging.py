"""A faultless float32 kernel is not called wrong where the terms of its result cancel."""

from dataclasses import replace

import numpy as np
import pytest

from tests.comparison.test_verdicts import blamed, judge

RANDOM = np.random.default_rng(0)
X = np.float32(RANDOM.normal(size=(2, 16, 24, 32)) * 20)


def numbers(b, *shape):
    return b.constant(np.float32(np.random.default_rng(shape).normal(size=shape) * 5))


def affine(b, *shape):
    return {"scale": numbers(b, *shape), "bias": b.neg(numbers(b, *shape)), "label": "it"}


CANCELLING = {
    "layer": lambda b, x: b.layer_normalization(x, axes=[3], **affine(b, 32)),
    "turned": lambda b, x: b.layer_normalization(x, axes=[3, 1, 2], **affine(b, 32, 16, 24)),
    "instance": lambda b, x: b.instance_normalization(x, **affine(b, 16)),
    "channels last": lambda b, x: b.instance_normalization(x, layout="nhwc", **affine(b, 32)),
    "batch": lambda b, x: b.batch_normalization(
        x, numbers(b, 16), b.abs(numbers(b, 16)), **affine(b, 16)
    ),
    "pool": lambda b, x: b.average_pool2d(x, window_dimensions=[3, 3]),
    "resample": lambda b, x: b.resample2d(x, mode="linear", scales=[2, 2]),
    "linear": lambda b, x: b.linear(x, alpha=-1.3, beta=11.1, label="it"),
}


@pytest.mark.parametrize("name", CANCELLING)
def test_another_engines_rounding_is_no_fault(name):
    pytest.importorskip("onnxruntime")
    found = judge(CANCELLING[name], X, "onnxruntime", strict=True)
    assert found["error"] < 1e-6 and blamed(found) == []


def changing(**options):
    def change(graph):
        nodes = (
            replace(n, op=replace(n.op, **options)) if n.label == "it" else n for n in graph.nodes
        )
        return replace(graph, nodes=tuple(nodes))

    return change


@pytest.mark.parametrize("name", ["layer", "turned", "batch"])
def test_a_slightly_wrong_normalization_is_still_found(whole, name):
    whole.faults.append(changing(epsilon=0.004))  # The deviation is 5 parts in a million off.
    assert blamed(judge(CANCELLING[name], X, "whole", strict=True)) == [("it", "tolerance")]


def test_where_nothing_cancels_wpts_tolerance_stands(whole):
    whole.faults.append(changing(alpha=1 + 3 * 2**-23))  # WPT allows 2 ULP.
    found = judge(lambda b, x: b.linear(x, label="it"), np.float32([4]), "whole", strict=True)
    assert blamed(found) == [("it", "tolerance")]


@pytest.mark.parametrize(("roundings", "is_fault"), [(60, False), (120, True)])
def test_a_sum_is_allowed_the_square_root_of_its_roundings(whole, roundings, is_fault):
    """WPT counts about 8,192 roundings for 4,096 products, and the root of that is 90.5."""

    def one_and_what_cancels(b, x):
        ones = np.ones((4096, 1), np.float32)
        return b.gemm(x, b.constant(ones), c=b.constant(ones[:1]), label="it")

    whole.faults.append(changing(beta=1 + roundings * 4097 * 2**-23))
    found = judge(one_and_what_cancels, np.float32([[1, -1] * 2048]), "whole", strict=True)
    assert (("it", "tolerance") in blamed(found)) == is_fault
