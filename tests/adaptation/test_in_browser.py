"""What a real browser refuses or gets wrong runs there once it is adapted."""

import re
from collections import Counter

import numpy as np
import onnx
import pytest

from tests.helpers.onnx_models import make_model, run_peer
from webnn_py import NotSupportedError, adapt, check, load, ml
from webnn_py.conformance.building import build_case
from webnn_py.conformance.checking import check_output
from webnn_py.conformance.running import built_in_tolerance, run_case
from webnn_py.conformance.suite import read_table


def once_adapted(case, browser, ranges=None):
    built = build_case(case, ml.create_context())
    try:
        graph = adapt(built.graph, browser, built.inputs, ranges=ranges).graph
    except NotSupportedError as error:
        flags = re.findall(r"--range (\S+)=(\S+):(\S+)", str(error))
        if ranges or not flags:
            return str(error)
        status = once_adapted(case, browser, {k: (int(low), int(high)) for k, low, high in flags})
        return "pass with a range" if status == "pass" else status
    inputs = {name: x.astype(graph.inputs[name].data_type) for name, x in built.inputs.items()}
    outputs = browser.compute(graph, inputs)
    tolerance = case.tolerance or built_in_tolerance(case, built.graph)
    for name, expected in case.expected.items():
        y = outputs[name].astype(expected.descriptor.type.dtype)
        if problem := check_output(name, y, expected, tolerance).problem:
            return problem
    return "pass"


def test_wpt_tables(browser, shared):
    as_written, counts = Counter(), Counter()
    for path in sorted((shared / "wpt/conformance").glob("*.json")):
        for case in (case for case in read_table(path).cases if not case.skip_reason):
            status = run_case(case, browser).status
            as_written[status] += 1
            status = status if status == "pass" else once_adapted(case, browser)
            counts[status if status.startswith("pass") else f"{case.name}: {status}"] += 1
    print(*counts.items(), sep="\n")
    assert as_written["pass"] >= 1770 and not as_written["error"]
    assert counts["pass"] + counts["pass with a range"] >= 1805


def test_a_quantized_model(browser, shared):
    cpu = ml.create_context()
    graph = load(shared / "models/micro_speech_quantized.tflite", cpu)
    assert check(graph, browser)
    ((name, descriptor),) = graph.inputs.items()
    adapted = adapt(graph, browser).graph
    for seed in range(5):
        inputs = {name: np.random.default_rng(seed).integers(-128, 0, descriptor.shape, np.int8)}
        (actual,), (expected,) = (
            context.compute(built, inputs).values()
            for context, built in ((browser, adapted), (cpu, graph))
        )
        np.testing.assert_allclose(actual.astype(int), expected, atol=1)


@pytest.mark.parametrize(("stride", "groups", "padding"), [(1, 1, 2), (2, 2, 3)])
def test_a_dilation_beyond_the_output(browser, tmp_path, stride, groups, padding):
    random = np.random.default_rng(0)
    x, w = (np.float32(random.normal(size=s)) for s in ((1, 4, 3), (4, 2, 2)))
    options = {"dilations": [5], "strides": [stride], "group": groups, "pads": [padding, 4]}
    node = onnx.helper.make_node("ConvTranspose", ["x", "w"], ["y"], **options)
    onnx.save(model := make_model([node], {"x": x}, ["y"], {"w": w}), tmp_path / "model.onnx")
    graph = load(tmp_path / "model.onnx", ml.create_context())
    assert check(graph, browser)
    y = browser.compute(adapt(graph, browser).graph, {"x": x})["y"]
    np.testing.assert_allclose(y, run_peer(model, {"x": x})[0], atol=1e-5)
