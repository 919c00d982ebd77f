"""`probe`, on devices whose arithmetic is written here with numpy's own types."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.helpers.graphs import apply
from tests.helpers.whole_device import Opaque
from tests.probing.hidden import differences
from webnn_py.devices.device import Device
from webnn_py.devices.npu.device import npu_with
from webnn_py.errors import OperationError, RefusalError
from webnn_py.operators.limits import Limits
from webnn_py.probing import calibrated, probe
from webnn_py.probing.fitting import all_roundings, fit_operator

FEW = ("matmul", "gemm", "add", "mul", "div", "exp", "tanh", "sigmoid", "reduceSum")
FLOAT32 = {"*": {"dataTypes": ["float32"]}}


def bfloat16(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float32)


def in_pairs(x):
    """A float16 sum along the last axis, in an order that no profile has."""
    x = x.astype(np.float16)
    while x.shape[-1] > 1:
        x = x[..., ::2] + x[..., 1::2]
    return x[..., 0].astype(np.float32)


@dataclass(frozen=True, eq=False)
class Mock(Device):
    # What a graph of one such node does, from its operands. Others are exact.
    kernels: dict = field(default_factory=dict)

    def compile(self, graph):
        node = graph.nodes[0]
        kernel = self.kernels.get(node.op.name) if len(graph.nodes) == 1 else None
        if isinstance(kernel, RefusalError):
            raise kernel
        return Lone(graph, kernel) if kernel else Opaque(graph)


@dataclass
class Lone:
    graph: object
    kernel: object

    def run(self, inputs):
        if isinstance(self.kernel, Exception):
            raise self.kernel
        arrays = self.graph.nodes[0].arrays(
            dict(zip(self.graph.inputs.values(), inputs, strict=True))
        )
        return [self.kernel(*(x for x in arrays if x is not None))]


def mock(**kernels):
    return Mock("mock", "a mock", kernels, limits=Limits(dict.fromkeys(FEW, FLOAT32)))


def narrow_product(a, b, bias=0):
    return bfloat16(a) @ bfloat16(b) + bias


def test_a_family_that_reads_bfloat16_is_found_and_emulated(tmp_path):
    profile = probe(mock(matmul=narrow_product, gemm=narrow_product)).profile
    assert profile["arithmetic"] == {
        "float32": {"matrices": {"operands": "bfloat16"}},
        "float16": {},
    }
    assert profile["probed"]["device"] == "a mock" and profile["probed"]["date"] > "2026"
    (path := tmp_path / "p.json").write_text(json.dumps(profile))
    a, b = np.float32([[1 + 2**-9, 3]]), np.float32([[1], [2**-12]])
    assert apply(f"npu:{path}", "matmul", a, b).item() == 1 + 3 * 2**-12
    assert apply(f"npu:{path}", "add", a, a)[0, 0] == 2 + 2**-8


def test_truncation_saturation_and_flushing_are_found():
    def held(x):
        x = np.clip(x, -65504, 65504).astype(np.float32)
        x = (x.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)
        return np.where(np.abs(x) < 2**-14, 0 * x, x)

    settings = probe(mock(mul=lambda a, b: held(held(a) * held(b)))).profile["arithmetic"]
    assert settings["float32"] == {
        "mul": {
            "operands": "float16",
            "results": "float16",
            "rounding": "towardZero",
            "overflow": "saturate",
            "flushSubnormals": True,
        }
    }


def test_what_fails_or_fits_nothing_is_listed_and_costs_only_itself():
    device = mock(
        matmul=narrow_product,
        exp=RefusalError("not today"),
        tanh=OperationError("signal 11"),
        sigmoid=lambda x: x / 4 + 0.5,
        reduceSum=in_pairs,
    )
    probed = probe(device)
    listed = "\n".join(probed.unsettled)
    assert "refused exp (not today)" in listed and "crashed or hung on tanh (signal 11)" in listed
    assert "float32: no setting gives the results of sigmoid\n" in listed
    assert "on ordinary numbers, no setting gives the results of reduceSum" in listed
    settings = probed.profile["arithmetic"]["float32"]
    assert settings["matmul"] == {"operands": "bfloat16"}
    assert not settings.keys() & {"exp", "tanh", "sigmoid", "*"}


def test_a_check_shows_what_single_nodes_hide():
    """This device is exact on one node, and rounds only within larger graphs."""

    class Inside(Mock):
        def compile(self, graph):
            executable = Opaque(graph)
            if len(graph.nodes) > 1:
                run = executable.run
                executable.run = lambda inputs: run(list(map(bfloat16, inputs)))
            return executable

    names = (*FEW, "transpose", "softmax")
    probed = probe(Inside("mock", "a mock", limits=Limits(dict.fromkeys(names, FLOAT32))))
    (check,) = probed.checks
    assert check.device_error > 1e-3 and check.profile_error < 1e-6
    assert "float32: the profile mispredicts the error of attention" in probed.unsettled
    assert (
        "float32: no setting gives the results of a run of element-wise nodes" in probed.unsettled
    )


def test_a_bias_that_is_rounded_otherwise_is_listed():
    def gemm(a, b, c=0):
        return narrow_product(a, b) + bfloat16(np.float32(c))

    line = "float32: no setting gives the results of a product with a bias"
    assert line in probe(mock(gemm=gemm)).unsettled
    assert line not in probe(mock(gemm=narrow_product)).unsettled


def test_narrow_storage_before_products_is_found():
    settings = {"matrices": {"operands": "bfloat16"}, "beforeProducts": "bfloat16"}
    limits = dict.fromkeys((*FEW, "sub", "reshape", "reduceMax"), FLOAT32)
    profile = {"arithmetic": {"float32": settings}, "limits": limits, "unsupported": "refuse"}
    assert probe(npu_with("hidden", profile)).profile["arithmetic"]["float32"] == settings


@pytest.mark.parametrize(
    ("name", "data_type", "settings"),
    [
        ("lstm", "float32", {"overflow": "saturate"}),
        ("max", "float16", {"operands": "bfloat16", "flushSubnormals": True}),
        ("reduceLogSumExp", "float16", {"flushSubnormals": True}),
        ("reduceProduct", "float32", {"results": "float16", "flushSubnormals": True}),
    ],
)
def test_settings_that_only_rare_numbers_show(name, data_type, settings):
    device = npu_with("hidden", {"arithmetic": {data_type: {name: settings}}})
    with np.errstate(all="ignore"):
        found = fit_operator(device, name, data_type).roundings
    plain = all_roundings(data_type)[0]
    assert found and all(one.changes_from(plain).items() >= settings.items() for one in found)


def test_only_a_narrow_device_gets_a_twin():
    assert calibrated(exact := mock()) is exact
    assert calibrated(wrong := mock(matmul=lambda a, b: a @ b * 1.03)) is wrong
    assert calibrated(mock(matmul=narrow_product)).twin


def test_a_random_profile_behind_an_engine_is_recovered(tmp_path):
    assert differences(3, tmp_path) == []


def test_the_command_on_the_real_browser(browser, cli):
    """Chromium's CPU back end computes a float16 graph in float32, and rounds at its edges."""
    status, out, _ = cli("probe", "--device", "browser", "-o", "chromium.json")
    assert status == 0 and "in float16, nothing is rounded between nodes" in out
    profile = json.loads(Path("chromium.json").read_text())
    assert profile["arithmetic"]["float16"] == {"fuses": "everything"}
    assert all(c["same_bits"] > 0.95 for c in profile["probed"]["checks"][4:])
    assert cli("devices", "--device", "npu:chromium.json")[0] == 0


def test_nothing_is_written_of_a_device_that_runs_nothing(cli):
    Path("no.py").write_text("def build(graph, constants): raise ValueError('no driver')")
    status, _, errors = cli("probe", "--device", "engine:no.py", "-o", "p.json")
    assert status == 2 and "no driver" in errors and not Path("p.json").exists()
    assert cli("probe", "--device", "cpu", "-o", "p.txt")[0] == 2
