"""Which device a context asks for when none is named."""

import pytest

from webnn_py import ml
from webnn_py.api import context
from webnn_py.devices import open_device


@pytest.mark.parametrize(
    ("has_gpu", "options", "device"),
    [
        (True, {"power_preference": "high-performance"}, "gpu"),
        (True, {"power_preference": "high-performance", "accelerated": False}, "cpu"),
        (True, {"power_preference": "high-performance", "device_type": "npu"}, "npu"),
        (True, {"power_preference": "low-power"}, "cpu"),
        (True, {}, "cpu"),
        (False, {"power_preference": "high-performance"}, "cpu"),
    ],
)
def test_only_high_performance_asks_for_a_gpu(monkeypatch, has_gpu, options, device):
    asked = []
    monkeypatch.setattr(context, "real_gpu", lambda: has_gpu)
    monkeypatch.setattr(
        context, "open_device", lambda name: asked.append(name) or open_device("cpu")
    )
    ml.create_context(**options)
    assert asked == [device]
