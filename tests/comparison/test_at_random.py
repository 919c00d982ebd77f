"""Faults at random nodes are blamed on those nodes, and healthy random graphs raise no alarm."""

from itertools import islice

import numpy as np

from tests.comparison.planting import trials
from tests.generated import generated
from tests.generated.test_graphs import RandomGraph
from tests.helpers.graphs import build
from tests.helpers.written import written_gelu, written_layer_norm
from webnn_py import compare, ml
from webnn_py.api.graph import source_of


def network(b, x, random):
    for _ in range(random.integers(2, 5)):
        weights = b.constant(random.standard_normal((128, 128), np.float32) / np.float32(11))
        activate = random.choice([b.relu, b.tanh, b.sigmoid, lambda y: written_gelu(b, y)])
        x = b.add(x, activate(b.matmul(written_layer_norm(b, x), weights)))
    return x


def network_and_inputs(seed):
    random = np.random.default_rng(seed)
    x = random.standard_normal((4, 128), np.float32)
    return build("cpu", lambda b, x: network(b, x, random), x=x)[1], {"x": x}


def test_each_kind_of_fault_is_blamed_where_it_was_planted():
    graph, inputs = network_and_inputs(0)
    found = list(islice(trials(source_of(graph), inputs, 0), 14))
    assert len({kind for kind, *_ in found}) == 7
    for kind, label, _, causes in found:
        assert causes == [(label, kind.replace("flushing", "underflow"))]


def assert_all_pass(graph, inputs, devices):
    report = compare(graph, inputs, devices, metric="worst", strict=True).to_dict()
    assert {name: d["causes"] for name, d in report["devices"].items()} == {d: [] for d in devices}


@generated(10)
def test_a_healthy_network_passes_in_float16(random):
    assert_all_pass(*network_and_inputs(random.getrandbits(32)), ["cpu", "gpu:cpu", "npu:float16"])


@generated(20)
def test_a_healthy_random_graph_passes(random):
    made = RandomGraph(random.random(), ml.create_context(), "float32")
    inputs = {name: made.inputs[name] for name in made.graph.inputs}
    assert_all_pass(made.graph, inputs, ["cpu", "gpu:cpu", "npu"])
