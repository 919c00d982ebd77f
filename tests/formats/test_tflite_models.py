"""Whole TFLite models: public ones, kinds of weights, free dimensions, bad files and commands."""

import itertools
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.helpers.graphs import DEVICES
from tests.helpers.tflite_models import (
    Tensor,
    constant,
    interpreter,
    operator,
    run_litert,
    run_webnn,
    write_model,
)
from webnn_py import DataError, NotSupportedError, ValidationError, load, ml
from webnn_py.cli.app import app

TARGETS = list(itertools.product(DEVICES, [False, True]))
MODELS = [
    *("pretrainedResnet", "vww_96_float", "hello_world_float"),
    *("pretrainedResnet_quant", "ad01_int8", "micro_speech_quantized"),
]


def largest_gap(path, device, extended, count):
    (details,) = interpreter(path).get_input_details()
    context = ml.create_context(device_type=device, extended=extended)
    graph, rng, gaps = load(path, context), np.random.default_rng(0), []
    low, high = (-128, 128) if details["dtype"] == np.int8 else (0, 1)
    for _ in range(count):
        feeds = {details["name"]: rng.uniform(low, high, details["shape"]).astype(details["dtype"])}
        actual = context.compute(graph, feeds)
        gaps += [
            np.abs(actual[n] - y.astype(float)).max() for n, y in run_litert(path, feeds).items()
        ]
    return max(gaps)


@pytest.mark.parametrize("device, extended", TARGETS)
@pytest.mark.parametrize("name", MODELS)
def test_public_model(request, shared, name, device, extended):
    if name == "pretrainedResnet_quant" and not extended:
        reason = (
            "quantizeLinear rounds once, the reference kernels twice, and this model magnifies it"
        )
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    gap = largest_gap(shared / "models" / f"{name}.tflite", device, extended, 5)
    assert gap <= (1e-4 if name in MODELS[:3] else 3)


@pytest.mark.parametrize("device, extended", TARGETS)
@pytest.mark.parametrize("type", ["uint8", "int8", "int16"])
def test_quantize_spans_its_type(tmp_path, type, device, extended):
    """As Arm NN's parser has it: a scale stated on the float input means nothing."""
    limits = np.iinfo(type)
    steps = np.array([[limits.min, max(limits.min, -1), 0, 1, 5, 100, limits.max]])
    tensors = {"x": Tensor(steps.shape, scale=1.0), "y": Tensor(steps.shape, type, 1.5)}
    operators = [operator("QUANTIZE", ["x"], ["y"], "Quantize")]
    path = write_model(tmp_path / "m.tflite", tensors, operators, ["x"], ["y"])
    y = run_webnn(path, {"x": steps * 1.5}, device, extended)["y"]
    assert y.dtype == ("int32" if type == "int16" and not extended else type)
    assert y.tolist() == steps.tolist()
    edges = np.array([[-1e6, 1e6, 0.75, 3.75, 2.25, 0.7, 0.8]])
    ties = [1, 3] if extended else [0, 2]
    y = run_webnn(path, {"x": edges}, device, extended)["y"]
    assert y.tolist() == [[limits.min, limits.max, *ties, 2, 0, 1]]


STEPS = np.random.default_rng(0).integers(-7, 8, (3, 8))
SCALES = np.array([0.25, 0.5, 0.125])
ROWS = {"x": np.random.default_rng(1).uniform(-1, 1, (2, 8)).astype(np.float32)}


def dense(path, weights=None, before=(), **options):
    tensors = {
        "x": Tensor((2, 8), signature=(-1, 8)),
        "w": weights or constant(STEPS * SCALES[:, None]),
        "wide": Tensor((3, 8)),
        "y": Tensor((2, 3)),
    }
    product = operator("FULLY_CONNECTED", ["x", "wide" if before else "w"], ["y"], "FullyConnected")
    return write_model(path, tensors, [*before, product], ["x"], ["y"], **options)


@pytest.mark.parametrize("device, extended", TARGETS)
@pytest.mark.parametrize("type", ["float16", "int8", "int4", "appended"])
def test_kinds_of_weights(tmp_path, type, device, extended):
    real, path = STEPS * SCALES[:, None], tmp_path / "modèle 1.tflite"
    if type == "float16":
        dense(path, constant(real, type), [operator("DEQUANTIZE", ["w"], ["wide"])])
    elif type == "appended":
        dense(path, appended=True)
    else:
        dense(path, constant(STEPS, type, scale=SCALES))
    y = run_webnn(path, ROWS, device, extended)["y"]
    np.testing.assert_allclose(y, ROWS["x"] @ real.T, atol=1e-5)
    # With integer weights, LiteRT rounds each activation to one of 127 steps of its row's largest.
    slack = np.abs(real).sum(axis=1) / 254 if type.startswith("int") else 1e-5
    assert (np.abs(y - run_litert(path, ROWS)["y"]) <= slack).all()


@pytest.mark.parametrize("extended", [False, True])
def test_npu_multiplies_in_integers(shared, extended):
    context = ml.create_context(device_type="npu", extended=extended)
    graph = load(shared / "models/pretrainedResnet_quant.tflite", context)
    products = [place for place in graph.placement if place.operator in ("conv2d", "gemm")]
    assert [place.device for place in products] == ["npu"] * 10


def test_shapes_fold_and_follow_free_dimensions(tmp_path):
    tensors = {name: Tensor((), "int32") for name in ["shape", "batch", "new"]} | {
        "x": Tensor((1, 2, 3), signature=(-1, 2, 3)),
        "zero": constant([0]),
        "one": constant([1]),
        "rest": constant(-1),
        "y": Tensor(),
    }
    operators = [
        operator("SHAPE", ["x"], ["shape"], "Shape", outType=2),
        operator(
            "STRIDED_SLICE",
            ["shape", "zero", "one", "one"],
            ["batch"],
            "StridedSlice",
            shrinkAxisMask=1,
        ),
        operator("PACK", ["batch", "rest"], ["new"], "Pack", valuesCount=2),
        operator("RESHAPE", ["x", "new"], ["y"]),
    ]
    path = write_model(tmp_path / "m.tflite", tensors, operators, ["x"], ["y"])
    context = ml.create_context()
    assert load(path, context).outputs["y"].shape == (1, 6)
    graph = load(path, context, {"x[0]": 5})
    assert graph.outputs["y"].shape == (5, 6)
    assert [place.label for place in graph.placement] == ["y"]
    with pytest.raises(ValidationError, match=r"no free dimension 'x\[1\]'.*x\[0\]"):
        load(path, context, {"x[1]": 5})


def test_unsupported_operators_are_listed_at_once(tmp_path):
    tensors = {name: Tensor((2,)) for name in "xabc"} | {"text": Tensor((2,), "string")}
    operators = [
        operator("UNIQUE", ["x"], ["a"]),
        operator("Mine", ["a"], ["b"]),
        operator("RELU", ["b"], ["c"]),
        operator("CAST", ["x"], ["text"]),
    ]
    path = write_model(tmp_path / "m.tflite", tensors, operators, ["x"], ["c"])
    with pytest.raises(NotSupportedError, match=r"(?s)UNIQUE.*at a.*CUSTOM Mine.*at b.*string"):
        load(path, ml.create_context())


@pytest.mark.parametrize(
    "part, field, value, message",
    [
        ("tensor", "shape", [2**30, 2**30], "tensor 1: 'w': 96 bytes do not fit"),
        ("tensor", "shape", [-3, -8], "tensor 1: 'w': .*negative"),
        ("tensor", "buffer", 9, "tensor 1: 'w': refers to buffer 9"),
        ("tensor", "buffer", 0, "operator 0.*'w', is read before"),
        ("operator", "inputs", [0, 77], "operator 0: refers to tensor 77"),
        ("operator", "inputs", [0], "operator 0.*input 1 is missing"),
        ("operator", "opcodeIndex", 4, "operator 0: refers to operator code 4"),
        ("buffer", "offset", 2**40, "buffer 1 ends at byte"),
    ],
)
def test_faults_name_their_place(tmp_path, part, field, value, message):
    def edit(model):
        graph = model.subgraphs[0]
        parts = {
            "tensor": graph.tensors[1],
            "operator": graph.operators[0],
            "buffer": model.buffers[1],
        }
        setattr(parts[part], field, value)

    with pytest.raises(DataError, match=f"m.tflite: .*{message}"):
        load(dense(tmp_path / "m.tflite", edit=edit), ml.create_context())


def test_damage_anywhere_gives_one_of_our_errors(tmp_path):
    path, context = tmp_path / "m.tflite", ml.create_context()
    whole = dense(path, constant(STEPS, "int8", scale=SCALES)).read_bytes()
    places = range(len(whole))
    damaged = [whole[:place] for place in places[::7]]
    damaged += [whole[:i] + byte + whole[i + 1 :] for i in places for byte in (b"\x7f", b"\xff")]
    refused = 0
    for content in damaged:
        path.write_bytes(content)
        try:
            load(path, context)
        except (DataError, NotSupportedError) as error:
            assert "m.tflite" in str(error)
            refused += 1
    assert refused > len(whole) / 2


def test_commands_take_a_tflite_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = dense(tmp_path / "m.tflite")
    np.save("x.npy", ROWS["x"])
    (tmp_path / "limits.json").write_text(json.dumps(ml.create_context().op_support_limits()))
    for command, *flags in [
        ["run", "--input", "x=x.npy", "--output", "y.npy"],
        ["check", "--limits", "limits.json", "--dim", "x[0]=4"],
        ["compare", "--device", "npu", "--extended"],
        ["export"],
    ]:
        result = CliRunner().invoke(app, [command, "m.tflite", *flags])
        assert result.exit_code == 0, result.output
    np.testing.assert_allclose(np.load("y.npy"), run_litert(path, ROWS)["y"], atol=1e-5)
    assert "gemm" in (tmp_path / "m.mjs").read_text(encoding="utf-8")
