"""ONNX Runtime as a device."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import apply, build, run
from tests.helpers.tables import outcomes
from tests.judges.libraries import onnxruntime
from webnn_py import NotSupportedError, ml

X = np.float32([[-1, 2], [3, -4]])


def statuses(folder):
    paths = sorted(folder.glob("*.json"))
    return Counter(outcome.status for path in paths for outcome in outcomes(path, "onnxruntime"))


def test_wpt_tables(shared):
    found = statuses(shared / "wpt/conformance")
    assert found["pass"] >= 1800 and not found["error"]


def test_our_own_tables():
    found = statuses(Path(__file__).parents[2] / "wpt_cases")
    assert found["pass"] >= 1000 and not found["error"]


def test_a_provider_is_named_in_any_case_and_a_missing_one_lists_those_present():
    context = ml.create_context(device_type="onnxruntime:cPu")
    assert f"{onnxruntime.__version__} with CPUExecutionProvider" in context.device
    with pytest.raises(NotSupportedError, match=r"no provider 'Abacus'; those present are .*CPU"):
        ml.create_context(device_type="onnxruntime:Abacus")


def test_nodes_that_go_to_the_cpu_are_reported():
    if "AzureExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs a provider that takes no node")
    context, graph = build("onnxruntime:Azure", lambda b, x: b.relu(x), x=X)
    assert [(place.device, "its CPU" in place.reason) for place in graph.placement] == [
        ("onnxruntime:CPU", True)
    ]
    assert context.compute(graph, {"x": X})["y"].tolist() == [[0, 2], [3, 0]]


def test_indices_clamp():
    assert apply("onnxruntime", "gather", X, np.int32([9, -9])).tolist() == [[3, -4], [-1, 2]]


@pytest.mark.parametrize("data_type", ["int4", "uint4"])
def test_four_bits_in_blocks_that_onnx_needs_reshaped(data_type):
    steps = np.arange(12).reshape(3, 4) % 5

    def make(b, x):
        scale = b.constant(np.float32([[2, 8]]))
        return b.quantize_linear(x, scale, b.constant(2, [1, 2], data_type))

    y = run("onnxruntime", make, x=np.float32(steps * [2, 2, 8, 8]))
    assert y.tolist() == (steps + 2).tolist()


# It lists providers that no test machine has, and refuses a graph with the options that it got.
STAND_IN = """
import sys, types
from unittest.mock import MagicMock as Mock

__version__ = "0"
names = [f"{name}ExecutionProvider" for name in ("OpenVINO", "CoreML", "CUDA", "CPU")]
get_available_providers, devices = lambda: names, []
get_ep_devices = lambda: devices
SessionOptions = Mock
sys.modules["onnxruntime.capi.onnxruntime_pybind11_state"] = Mock(
    get_available_openvino_device_ids=lambda: ["CPU", "GPU", "NPU"]
)

def register_execution_provider_library(name, path):
    for kind in ("CPU", "NPU"):
        devices.append(Mock(ep_name=path, ep_metadata={}))
        devices[-1].device.type.name = kind

def InferenceSession(model, settings, listed, enable_fallback):
    if listed:
        ((name, options),) = listed
    else:
        (device,), options = settings.add_provider_for_devices.call_args.args
        name, options = device.ep_name, options | {"on": device.device.type.name}
    if "tell" in options:
        raise ValueError(options)
    started = "CPUExecutionProvider" if name.startswith("CUDA") else name
    return Mock(get_providers=lambda: [started])
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    pytest.importorskip("onnx")
    (tmp_path / "onnxruntime.py").write_text(STAND_IN)
    (tmp_path / "onnxruntime_ep_my_chip.py").write_text(
        "def get_library_path(): return 'MyChipExecutionProvider'"
    )
    monkeypatch.syspath_prepend(tmp_path)


def test_a_provider_is_not_taken_for_an_accelerator_by_its_name(stand_in):
    context = ml.create_context(device_type="onnxruntime:OpenVINO")
    assert not context.accelerated
    assert context.device.endswith("device_type=NPU; the hardware is unknown")
    with pytest.raises(NotSupportedError, match="could not start it"):
        ml.create_context(device_type="onnxruntime:CUDA")


@pytest.mark.parametrize(
    "name, options",
    [
        ("CoreML", {"ModelFormat": "MLProgram", "tell": "1"}),
        ("OpenVINO,device_type=AUTO:GPU,CPU", {"device_type": "AUTO:GPU,CPU", "tell": "1"}),
        ("MyChip", {"tell": "1", "on": "NPU"}),
        ("Z,library=ZExecutionProvider,device_type=cpu", {"tell": "1", "on": "CPU"}),
    ],
)
def test_a_provider_gets_its_options_and_defaults(stand_in, name, options):
    with pytest.raises(NotSupportedError) as error:
        ml.create_context(device_type=f"onnxruntime:{name},tell=1")
    assert str(error.value).endswith(str(options))
