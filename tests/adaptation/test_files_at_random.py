"""A random ONNX model comes back as a file that can take its place, or is refused clearly."""

import json
import os
import re
from collections import Counter

import numpy as np
import onnx
import pytest

from tests.helpers.free_models import FreeModel
from tests.helpers.onnx_models import run_peer
from webnn_py import Model, NotSupportedError, adapt, check, ml

MODELS = int(os.environ.get("WEBNN_TEST_MODELS", 12))
TARGETS = "npu:float16", "npu --float16", "browser's limits"
SEEN, UNSEEN = [(2, 5), (1, 9), (2, 5)], [(3, 1), (1, 23)]
# The bound of 0.01 holds for the sets that were given. Others may be somewhat past it.
TOLERANCE = 0.02


def browser_limits():
    """Like Chromium's on a CPU, which clamps no integers and selects no uint8. So that most models
    need changes, these also lack layer norms and pow, and take no means past rank 3."""
    limits = ml.create_context().op_support_limits()
    for name, lacking in (("clamp", "int"), ("where", "uint8"), ("equal", "8"), ("notEqual", "8")):
        for operand, row in limits[name].items():
            if name == "clamp" or operand in ("a", "b", "trueValue", "falseValue"):
                row["dataTypes"] = [t for t in row["dataTypes"] if lacking not in t]
    for row in limits["reduceMean"].values():
        row["rankRange"]["max"] = 3
    del limits["pow"], limits["layerNormalization"]
    return limits


def context_for(target, folder):
    if target != "browser's limits":
        return ml.create_context(device_type=target.split()[0])
    (folder / "limits.json").write_text(json.dumps(browser_limits()))
    return ml.create_context(device_type=f"npu:{folder / 'limits.json'}")


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    if expected.dtype == bool:
        np.testing.assert_array_equal(actual, expected)
    else:
        assert np.linalg.norm(actual - expected) <= TOLERANCE * np.linalg.norm(expected)


def assert_right_at_other_sizes(drawn, path, context):
    adapted, model = onnx.load(path), Model(path)
    for batch, length in UNSEEN:
        inputs = drawn.inputs(batch, length)
        expected = run_peer(drawn.proto, inputs)
        baked = {name: x for name, x in inputs.items() if name == "choice"}
        graph = model.build(context, {"batch": batch, "length": length}, baked)
        assert check(graph, context) == []
        fed = {name: inputs[name].astype(x.data_type) for name, x in graph.inputs.items()}
        for outputs in (run_peer(adapted, inputs), context.compute(graph, fed).values()):
            for actual, y in zip(outputs, expected, strict=True):
                assert_close(actual, y)
    if baked:  # The branch that no set took keeps its meaning.
        inputs["choice"] = ~inputs["choice"]
        for pair in zip(run_peer(adapted, inputs), run_peer(drawn.proto, inputs), strict=True):
            assert_close(*pair)


def outcome(seed, target, folder):
    drawn, context = FreeModel(seed), context_for(target, folder)
    sets, is_halved = [drawn.inputs(*sizes) for sizes in SEEN], target.endswith("--float16")
    source, path, again = (folder / f"{name}.onnx" for name in ("source", "adapted", "again"))
    drawn.save(source)
    try:
        report = adapt(Model(source), context, sets, is_halved).export(path)
    except NotSupportedError as error:
        assert re.match(r"no change .*\n  \w+.*: |.*--dim", str(error), re.DOTALL), error
        assert not path.exists()
        return "refused"
    onnx.checker.check_model(path, full_check=True)
    original, adapted = onnx.load(source), onnx.load(path)
    assert adapted.graph.input == original.graph.input
    assert adapted.graph.output == original.graph.output
    assert adapted.metadata_props == original.metadata_props
    assert (adapted == original) == (not report["changes"])
    assert_right_at_other_sizes(drawn, path, context)
    assert adapt(Model(path), context, sets, is_halved).export(again)["changes"] == []
    assert onnx.load(again) == adapted
    return "adapted" if report["changes"] else "unchanged"


@pytest.mark.parametrize("target", TARGETS)
def test_random_models_with_free_dimensions(target, tmp_path):
    counts = Counter()
    for seed in range(TARGETS.index(target), MODELS, len(TARGETS)):
        (folder := tmp_path / str(seed)).mkdir()
        try:
            counts[outcome(seed, target, folder)] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    print(dict(counts))
    assert counts["adapted"] > counts["refused"]
