"""Which of a device's classes a near tie excuses."""

import numpy as np
import pytest

from tests.helpers.graphs import build
from webnn_py.api.graph import source_of
from webnn_py.devices import open_device
from webnn_py.evaluation.subjects import Subject, WideSubject
from webnn_py.evaluation.ties import Ties, last_steps

X = np.float32([[1.001, 1, 0.5]])


def best(b, x):
    return b.reshape(b.cast(b.arg_max(b.relu(x), 1), "int64"), [1, 1])


@pytest.mark.parametrize(
    ("device", "chosen", "settled"),
    [("npu:float16", 1, 0), ("npu:float16", 2, 2), ("npu:float16", -1, -1), ("cpu", 1, 1)],
)
def test_only_a_rival_that_the_device_cannot_tell_from_the_winner(device, chosen, settled):
    graph = source_of(build("cpu", best, x=X)[1])
    ties = Ties(Subject(device, open_device(device), graph))
    (expected,) = WideSubject(graph).watched({"x": X}, ties.note)
    (node,) = last_steps(graph).values()
    assert ties.settle_output(node, np.int64([[chosen]]), expected).tolist() == [[settled]]
