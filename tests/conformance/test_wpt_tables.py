"""WPT's own tables, on every device. WPT_ROOT names a checkout of May 2025."""

import os
from collections import Counter
from pathlib import Path

import mpmath
import numpy as np
import pytest

from tests.helpers.graphs import ulps
from tests.helpers.tables import outcomes
from webnn_py import ml
from webnn_py.conformance.building import build_case
from webnn_py.conformance.expectations import Expectations
from webnn_py.conformance.running import run_case
from webnn_py.conformance.suite import Settings, find_tables, read_table, run_file

MISCOMPUTED = "batchNormalization options.axis=0 + gelu"


@pytest.fixture(params=["cpu", "gpu", "npu", "reference"])
def device(request):
    if request.param == "gpu":
        pytest.importorskip("torch")
    return request.param


@pytest.fixture(scope="module")
def tables(shared):
    paths = sorted((shared / "wpt/conformance").glob("*.json"))
    return {path.stem: read_table(path) for path in paths}


def test_conformance_tables(tables, device):
    context = ml.create_context(device_type=device)
    runs = [(c.name, run_case(c, context)) for table in tables.values() for c in table.cases]
    assert [name for name, o in runs if o.status in ("fail", "error")] == [MISCOMPUTED]
    assert Counter(outcome.status for _, outcome in runs) == {"pass": 1828, "fail": 1, "skip": 1}


def test_conformance_tables_on_the_fused_kernels(tables, forced):
    test_conformance_tables(tables, forced)


def test_the_one_failure_is_a_wrong_expected_value(tables, device):
    """WPT's value is further from the true one than its tolerance allows; ours is not."""
    (case,) = [case for case in tables["subgraph"].cases if case.name == MISCOMPUTED]
    x, mean, variance = (tensor.values.tolist() for tensor in case.inputs.values())
    normal = [(v - mean[i // 2]) / mpmath.sqrt(variance[i // 2] + 1e-5) for i, v in enumerate(x)]
    true = [float(v * mpmath.ncdf(v)) for v in normal]
    assert ulps(np.float32(case.expected["output"].values), true).max() > case.tolerance.value
    context = ml.create_context(device_type=device)
    built = build_case(case, context)
    assert ulps(context.compute(built.graph, built.inputs)["output"].ravel(), true).max() <= 2


def test_a_later_script_as_published(shared, device):
    found = outcomes(shared / "cases/dequantizeLinear.https.any.js", device)
    assert [outcome.status for outcome in found] == ["pass"] * 34


def test_a_value_moved_by_three_ulp_fails(shared, device, tmp_path):
    source = (shared / "cases/dequantizeLinear.https.any.js").read_text(encoding="utf-8")
    value = 134.43296813964844
    path = tmp_path / "moved.https.any.js"
    path.write_text(source.replace(repr(value), repr(value + 3 * 2**-16), 1), encoding="utf-8")
    first, *others = outcomes(path, device)
    assert (first.status, first.distance, first.tolerance.value) == ("fail", 3, 1)
    assert [outcome.status for outcome in others] == ["pass"] * 33


@pytest.mark.skipif("WPT_ROOT" not in os.environ, reason="needs a WPT checkout in WPT_ROOT")
def test_scripts_agree_with_their_json_copies(tables):
    context = ml.create_context()
    paths = Path(os.environ["WPT_ROOT"], "webnn/conformance_tests").glob("*.js")
    scripts = {path.name.removesuffix(".https.any.js"): read_table(path) for path in paths}
    assert {name for name, table in scripts.items() if table.cases} == set(tables)
    for name, table in tables.items():
        for copy, original in zip(table.cases, scripts[name].cases, strict=True):
            assert (copy.name, copy.calls) == (original.name, original.calls)
            assert_same_tensors(copy.inputs, original.inputs)
            assert_same_tensors(copy.expected, original.expected)
            ours, theirs = run_case(copy, context), run_case(original, context)
            assert (ours.status, ours.distance) == (theirs.status, theirs.distance), copy.name
            assert ours.tolerance == theirs.tolerance, copy.name


def assert_same_tensors(copies, originals):
    assert list(copies) == list(originals)
    for copy, original in zip(copies.values(), originals.values(), strict=True):
        assert (copy.descriptor, copy.constant) == (original.descriptor, original.constant)
        np.testing.assert_array_equal(copy.values, original.values)


@pytest.mark.skipif("WPT_ROOT" not in os.environ, reason="needs a WPT checkout in WPT_ROOT")
@pytest.mark.parametrize("device", ["cpu", "gpu", "npu"])
def test_all_scripts_through_the_binding(device):
    folder, contexts = (
        Path(os.environ["WPT_ROOT"], "webnn"),
        {device: ml.create_context(device_type=device)},
    )
    expected = Expectations(Path(__file__).parents[2] / "expectations/wpt-2025-05.json")
    settings = Settings(as_script=True, expectations=expected)
    paths = find_tables([folder / "conformance_tests", folder / "validation_tests"])
    statuses = Counter(r.outcome.status for p in paths for r in run_file(p, contexts, settings))
    assert statuses == {"pass": 2847, "xfail": 45}
