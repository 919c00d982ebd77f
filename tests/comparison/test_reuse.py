"""What is kept from one run to the next saves work, and changes no result."""

import json
from collections import Counter

import numpy as np
import pytest

from tests.helpers.small_graphs import graph_of, on_device
from webnn_py import compare, ml
from webnn_py.api.context import build_on
from webnn_py.cli import main
from webnn_py.comparison import checkpoints
from webnn_py.comparison.checkpoints import Checkpoints
from webnn_py.evaluation import recording
from webnn_py.evaluation.subjects import WideSubject

RANDOM = np.random.default_rng(0)
SETS = [{"x": RANDOM.normal(size=(1, 32)).astype(np.float32)} for _ in range(3)]


def layers(b, x):
    for _ in range(12):
        weights = b.constant(RANDOM.normal(0, 0.2, (32, 32)).astype(np.float32))
        x = b.add(x, b.tanh(b.matmul(x, weights)))
    return x


GRAPH = graph_of(layers, **SETS[0])


@pytest.fixture
def computed(monkeypatch):
    """How often the baseline computes each node."""
    counts, step = Counter(), WideSubject.step

    def counting(self, node, live):
        counts[node.index] += 1
        return step(self, node, live)

    monkeypatch.setattr(WideSubject, "step", counting)
    return counts


@pytest.mark.parametrize("room", [1 << 20, 2000, 0])
def test_a_resumed_run_gives_what_a_whole_one_does(monkeypatch, room):
    monkeypatch.setattr(checkpoints, "_MIN_BYTES", room)
    runners, steps = [on_device(GRAPH), WideSubject(GRAPH)], []
    points, choices = Checkpoints(runners[0], SETS[0]), bytearray(len(GRAPH.nodes))

    def step(node, live):
        steps.append(node.index)
        return runners[choices[node.index]].step(node, live)

    for changed in (0, 35, 20, 30, 3, 20, 34):
        choices[changed] ^= 1
        expected = runners[0].stepped(SETS[0], step)
        steps.clear()
        np.testing.assert_array_equal(points.run(bytes(choices), step), expected)
        assert sum(x.nbytes for live in points._kept.values() for x in live.values()) <= room
    assert steps[0] >= 30 if room else steps[0] == 0


def test_sets_and_devices_share_the_baselines_products(monkeypatch, computed):
    def report():
        computed.clear()
        graph = build_on(ml.create_context(), GRAPH)
        return compare(graph, SETS, ["cpu", "npu:float16"]).to_dict()

    shared = report()
    assert computed[0] == len(SETS)
    monkeypatch.setattr(recording, "_SHARE", 0)
    assert report() == shared and computed[0] > 2 * len(SETS)


def test_only_a_file_needs_a_second_run_of_the_baseline(tmp_path, computed):
    build_on(ml.create_context(), GRAPH).save(model := tmp_path / "m.safetensors")
    file = tmp_path / "report.json"
    for runs, flags in enumerate(([], ["--json", str(file)]), 1):
        computed.clear()
        with pytest.raises(SystemExit, match="0"):
            main(["compare", str(model), "--device", "npu:float16", *flags])
        assert max(computed.values()) == runs
    rows = json.loads(file.read_text())["devices"]["npu:float16"]["nodes"]
    assert rows[-1]["accumulated"]["absolute"] > rows[-1]["isolated"]["absolute"]
