"""Each imported TFLite operator, against LiteRT's reference kernels."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import DEVICES
from tests.helpers.systems import skip_where_litert_crashes
from tests.helpers.tflite_models import (
    Tensor,
    constant,
    operator,
    run_litert,
    run_webnn,
    write_model,
)
from tests.judges.libraries import judged_by
from webnn_py.formats.tflite.handlers import HANDLERS

# The scale and zero point of activations, and the range of their stored values.
KINDS = {"int8": (0.031, -7, 127), "uint8": (0.031, 121, 255), "int16": (1.3e-4, 0, 32767)}
FLOAT, SIGNED, BYTES = ["float32"], ["float32", "int8", "int16"], ["float32", "int8", "uint8"]
ALL, PLAIN = ["float32", *KINDS], ["float32", "int32"]
RESPONSE = "LOCAL_RESPONSE_NORMALIZATION"
# Even on an extended context. docs/models.md lists them.
WITHIN_A_STEP = {"RESIZE_BILINEAR": ["uint8"]}
CASES = []


def x(*shape, type=None):
    """A fed tensor, by default of the type under test."""
    return Tensor(shape, type)


def weights(*shape, axis=0):
    return Tensor(shape, "weights", axis=axis)


def case(name, inputs, kinds=ALL, options=None, out=None, count=1, low=-4, **fields):
    inputs = [v if isinstance(v, Tensor | None) else constant(v) for v in inputs]
    for kind in kinds:
        values = name, inputs, kind, options, out, count, low, fields
        CASES.append(pytest.param(*values, id=f"{name}-{kind}-{len(CASES)}"))


IMAGE, BIAS = x(2, 7, 6, 4), Tensor((8,), "bias")
for padding, fused in [(0, 0), (1, 1), (0, 2), (1, 3)]:
    window = {
        "padding": padding,
        "strideH": 2,
        "strideW": 1 + fused,
        "fusedActivationFunction": fused,
    }
    wide = window | {"dilationHFactor": 2}
    case("CONV_2D", [IMAGE, weights(8, 3, 2, 4), BIAS], ALL, "Conv2D", **wide)
    depthwise = [IMAGE, weights(1, 3, 2, 8, axis=3), BIAS]
    case("DEPTHWISE_CONV_2D", depthwise, ALL, "DepthwiseConv2D", depthMultiplier=2, **wide)
    size = [2, 16, 6 * (1 + fused) + 1, 8] if padding else [2, 13, 6 * (1 + fused), 8]
    size[2] = max(size[2], 5 * (1 + fused) + 2) if padding else size[2]
    case("TRANSPOSE_CONV", [size, weights(8, 3, 2, 4), IMAGE, BIAS], ALL, "TransposeConv", **window)
    for name, kinds in [("AVERAGE_POOL_2D", ALL), ("MAX_POOL_2D", ALL), ("L2_POOL_2D", FLOAT)]:
        case(name, [IMAGE], kinds, "Pool2D", filterHeight=2, filterWidth=3, **window)
    dense = [x(2, 3, 6), weights(8, 6), BIAS if fused else None]
    activation = {"fusedActivationFunction": fused}
    case("FULLY_CONNECTED", dense, ALL, "FullyConnected", keepNumDims=bool(padding), **activation)
    for name in ["Add", "Sub", "Mul"]:
        case(name.upper(), [x(2, 3, 4), x(3, 1)], [*BYTES, "int32"], name, **activation)
case("CONV_2D", [IMAGE, weights(8, 1, 1, 2), BIAS], SIGNED, "Conv2D", strideH=1, strideW=1)
case("ADD", [IMAGE, IMAGE], ["int16"], "Add", potScaleInt16=False)
case("DIV", [IMAGE, x(4)], PLAIN, "Div", low=1)
for left, right in itertools.product([False, True], repeat=2):
    pair = [x(2, 1, *((4, 3) if left else (3, 4))), x(3, *((5, 4) if right else (4, 5)))]
    case("BATCH_MATMUL", pair, SIGNED, "BatchMatMul", adjX=left, adjY=right)
for name in [
    "CEIL",
    "COS",
    "ELU",
    "FLOOR",
    "NEG",
    "ROUND",
    "SIGN",
    "SIN",
    "SQUARE",
    "ZEROS_LIKE",
    "LOG_SOFTMAX",
]:
    case(name, [IMAGE], FLOAT)
for name in ["ABS", "RELU", "RELU6"]:
    case(name, [IMAGE], SIGNED)
for name in ["HARD_SWISH", "RELU_N1_TO_1", "RELU_0_TO_1"]:
    case(name, [IMAGE], BYTES)
for name in ["LOG", "SQRT", "RSQRT"]:
    case(name, [IMAGE], FLOAT, low=0.1)
for name, out in [
    ("LOGISTIC", Tensor((), "int8", 1 / 256, -128)),
    ("TANH", Tensor((), "int8", 1 / 128)),
]:
    case(name, [IMAGE], FLOAT)
    case(name, [IMAGE], ["int8"], out=out)
case("SOFTMAX", [IMAGE], FLOAT, "Softmax", beta=0.7)
case("SOFTMAX", [IMAGE], ["uint8"], "Softmax", Tensor((), "uint8", 1 / 256), beta=1.0)
case("LEAKY_RELU", [IMAGE], ALL, "LeakyRelu", alpha=0.3)
case("EXP", [IMAGE], ["float32", "int8"])
case("PRELU", [IMAGE, x(6, 1)], BYTES)
for approximate in [False, True]:
    case("GELU", [IMAGE], BYTES, "Gelu", approximate=approximate)
for name in ["MAXIMUM", "MINIMUM"]:
    case(name, [IMAGE, x(4)])
case("SQUARED_DIFFERENCE", [IMAGE, x(4)], ["float32", "int8"])
case("POW", [IMAGE, x(4)], FLOAT, low=0.1)
case("ADD_N", [IMAGE] * 3, PLAIN)
for name in ["FLOOR_DIV", "FLOOR_MOD"]:
    case(name, [IMAGE, [3, -3, 2, -1]], ["int32"])
    case(name, [IMAGE, [1.5, -0.75, 2, -1]], FLOAT)
for name in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
    case(name, [IMAGE, x(4)], [*BYTES, "int32"], out=Tensor((), "bool"))
case("LOGICAL_NOT", [IMAGE], ["bool"])
for name in ["LOGICAL_AND", "LOGICAL_OR"]:
    case(name, [IMAGE, x(4)], ["bool"])
for source, target in itertools.permutations(["float32", "int64", "int16", "uint8", "bool"], 2):
    case("CAST", [x(64, type=source)], FLOAT, out=Tensor((), target))
case("CAST", [constant([70000, -40000, 32768] * 30)], FLOAT, out=Tensor((), "int16"))
case("DEQUANTIZE", [IMAGE], KINDS, out=Tensor())
for out in [Tensor((), "int8", 0.02, 5), Tensor((), "uint8", 0.02, 99)]:
    case("QUANTIZE", [IMAGE], BYTES, out=out)
case("QUANTIZE", [IMAGE], SIGNED, out=Tensor((), "int16", 1e-4))
case("QUANTIZE", [IMAGE], FLOAT, out=Tensor((2, 7, 6, 4), "int8", [0.1, 0.2, 0.3, 0.4], 3, axis=3))
for keep in [False, True]:
    for name in ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"]:
        case(name, [IMAGE, [1, -2, 1]], [*SIGNED, "int32"], "Reducer", keepDims=keep)
case("REDUCE_PROD", [IMAGE, 0], PLAIN, "Reducer")
for name in ["REDUCE_ANY", "REDUCE_ALL"]:
    case(name, [IMAGE, 0], ["bool"], "Reducer")
case("ARG_MAX", [IMAGE, -1], BYTES, "ArgMax", Tensor((), "int64"), outputType=4)
case("ARG_MIN", [IMAGE, 1], BYTES, "ArgMin", Tensor((), "int32"), outputType=2)
case("CUMSUM", [IMAGE, -2], PLAIN, "Cumsum", exclusive=True, reverse=True)
case("L2_NORMALIZATION", [IMAGE], FLOAT, "L2Norm")
for corners, centres in itertools.product([False, True], repeat=2):
    for size in [[14, 18], [3, 11], [1, 4]]:
        form = {"alignCorners": corners, "halfPixelCenters": centres}
        case("RESIZE_NEAREST_NEIGHBOR", [IMAGE, size], SIGNED, "ResizeNearestNeighbor", **form)
        if not (corners and centres):
            case("RESIZE_BILINEAR", [IMAGE, size], ["float32", "uint8"], "ResizeBilinear", **form)
case("SHAPE", [IMAGE], FLOAT, "Shape", Tensor((), "int32"), outType=2)
case("RANK", [IMAGE], FLOAT, out=Tensor((), "int32"))
case("BROADCAST_ARGS", [[3, 1], [2, 1, 4]], ["int32"])
case("RANGE", [9, -2, -3], ["int32"])
case("RANGE", [0.5, 2.1, 0.25], FLOAT)
case("RESHAPE", [IMAGE, [3, -1]])
case("RESHAPE", [IMAGE], FLOAT, "Reshape", newShape=[-1, 7])
case("SQUEEZE", [x(1, 3, 1)], ALL, "Squeeze", squeezeDims=[-1])
case("SQUEEZE", [x(1, 3, 1)], FLOAT, "Squeeze")
case("EXPAND_DIMS", [IMAGE, -2])
case("TRANSPOSE", [IMAGE, [2, 0, -1, 1]])
case("REVERSE_V2", [IMAGE, [1]])
case("TILE", [x(2, 3), [2, 3]], BYTES)
case("BROADCAST_TO", [x(3, 1), [2, 3, 4]])
case("FILL", [[2, 3], x()], PLAIN)
case("CONCATENATION", [x(2, 3), x(2, 1)], [*ALL, "bool"], "Concatenation", axis=-1)
case("CONCATENATION", [x(2, 3), Tensor((1, 3), "uint8", 0.02, 9)], ["uint8"], "Concatenation")
case("PACK", [x(2, 3)] * 3, ALL, "Pack", valuesCount=3, axis=-2)
case("UNPACK", [IMAGE], ALL, "Unpack", count=4, num=4, axis=-1)
case("SPLIT", [-2, IMAGE], ALL, "Split", count=3, numSplits=3)
case("SPLIT_V", [IMAGE, [2, -1, 1], 1], ALL, "SplitV", count=3, numSplits=3)
case("SLICE", [IMAGE, [1, 2, 0, 1], [1, -1, 3, 2]])
for masks in [
    {},
    {"beginMask": 6, "endMask": 3},
    {"shrinkAxisMask": 1},
    {"ellipsisMask": 1},
    {"newAxisMask": 2},
    {"newAxisMask": 4, "ellipsisMask": 2, "shrinkAxisMask": 1},
]:
    bounds = [[-1, -2, 1], [9, 0, 4], [1, -2, 2]]
    case("STRIDED_SLICE", [IMAGE, *bounds], SIGNED, "StridedSlice", **masks)
case("STRIDED_SLICE", [x(9), [2], [5], [2]], FLOAT, "StridedSlice", offset=True)
EDGES = [[0, 0], [1, 2], [3, 0], [0, 1]]
case("PAD", [IMAGE, EDGES])
case("PADV2", [IMAGE, EDGES, 1.5], FLOAT)
case("PADV2", [IMAGE, EDGES, x()])
for mode in [0, 1]:
    case("MIRROR_PAD", [IMAGE, EDGES], ALL, "MirrorPad", mode=mode)
case("SPACE_TO_DEPTH", [x(2, 4, 6, 3)], BYTES, "SpaceToDepth", blockSize=2)
case("DEPTH_TO_SPACE", [x(2, 2, 3, 8)], BYTES, "DepthToSpace", blockSize=2)
case("SPACE_TO_BATCH_ND", [IMAGE, [2, 3], [[1, 0], [1, 2]]])
case("SPACE_TO_BATCH_ND", [x(2, 5, 3), [3], [[1, 0]]], FLOAT)
case("BATCH_TO_SPACE_ND", [x(12, 2, 3, 2), [2, 3], [[1, 0], [1, 2]]])
case("BATCH_TO_SPACE_ND", [x(6, 2, 3), [3], [[1, 0]]], FLOAT)
for batch in [0, 1, -1]:
    case("GATHER", [IMAGE, [[5, 0, 2], [1, 1, 4]]], ALL, "Gather", axis=-2, batchDims=batch)
case("GATHER_ND", [IMAGE, [[1, 6], [0, 2]]])
case("EMBEDDING_LOOKUP", [[3, 0, 3], x(5, 4)], FLOAT)
for type, scale in [("int8", 0.1), ("int8", [0.1, 0.2, 0.3]), ("int4", [0.1, 0.2, 0.3])]:
    table = constant(np.arange(-6, 6).reshape(3, 4), type, scale=scale)
    case("EMBEDDING_LOOKUP", [[2, 0, 2], table], FLOAT)
case("SELECT", [x(4, type="bool"), x(4, 4), x(4, 4)])
case("SELECT_V2", [x(4, type="bool"), x(4, 4), x(4, 1)])
for axis in [-1, 0, 1]:
    case("ONE_HOT", [x(2, 5, type="int32"), 3, 2.0, -1.0], FLOAT, "OneHot", axis=axis)
case("DYNAMIC_UPDATE_SLICE", [x(4, 5, 6), x(2, 5, 1), x(3, type="int32")], PLAIN)


def typed(tensor, kind, rng):
    """The tensor as a model of that kind has it."""
    scale, zero_point, _ = KINDS.get(kind, (None, 0, 0))
    if tensor.type is None:
        return replace(tensor, type=kind, scale=scale, zero_point=zero_point)
    if tensor.type not in ("weights", "bias"):
        return tensor
    steps = rng.integers(-127, 128, tensor.shape)
    if scale is None:
        return constant(steps / 300)
    scales = 0.003 if kind == "uint8" else np.linspace(0.002, 0.004, 8)
    if tensor.type == "bias":
        return constant(steps * 40, "int64" if kind == "int16" else "int32", scale=scales * scale)
    if kind == "uint8":
        return constant(steps + 128, kind, scale=scales, zero_point=125)
    return constant(steps, "int8", scale=scales, axis=tensor.axis)


def random_values(tensor, low, rng):
    if tensor.scale is not None:
        limits = np.iinfo(tensor.type)
        return rng.integers(limits.min, limits.max, tensor.shape, tensor.type, endpoint=True)
    values = np.asarray(rng.uniform(0 if tensor.type == "uint8" else low, 4, tensor.shape))
    return np.asarray(values > 0 if tensor.type == "bool" else values, tensor.type)


def skip_a_bias_that_crashes(inputs, kind):
    if kind == "int16" and any(tensor and tensor.type == "bias" for tensor in inputs):
        skip_where_litert_crashes("an int16 layer with a bias")


@pytest.mark.parametrize("name, inputs, kind, options, out, count, low, fields", CASES)
@judged_by(ai_edge_litert="2.4")
def test_operator(tmp_path, name, inputs, kind, options, out, count, low, fields):
    skip_a_bias_that_crashes(inputs, kind)
    rng = np.random.default_rng(0)
    reads = [tensor and f"x{index}" for index, tensor in enumerate(inputs)]
    tensors = {n: typed(tensor, kind, rng) for n, tensor in zip(reads, inputs, strict=True) if n}
    feeds = {n: random_values(t, low, rng) for n, t in tensors.items() if t.data is None}
    writes = [f"y{index}" for index in range(count)]
    tensors |= dict.fromkeys(writes, typed(out or x(), kind, rng))
    operators = [operator(name, reads, writes, options, **fields)]
    path = write_model(tmp_path / "m.tflite", tensors, operators, feeds, writes)
    expected = run_litert(path, feeds)
    for device, extended in itertools.product(DEVICES, [False, True]):
        is_exact = extended and kind not in WITHIN_A_STEP.get(name, ())
        steps = 0 if is_exact or tensors["y0"].scale is None else 1
        actual = run_webnn(path, feeds, device, extended)
        for output, wanted in expected.items():
            assert actual[output].shape == wanted.shape
            assert not extended or actual[output].dtype == wanted.dtype
            np.testing.assert_allclose(
                actual[output].astype(float), wanted.astype(float), rtol=1e-5, atol=steps + 1e-5
            )


def test_local_response_normalization_has_a_centred_window(tmp_path):
    """LiteRT's reference kernel leaves out the window's last channel; TensorFlow does not."""
    image = np.random.default_rng(0).uniform(-4, 4, (1, 2, 3, 5))
    fields = {"radius": 1, "bias": 2.0, "alpha": 0.3, "beta": 0.75}
    operators = [operator(RESPONSE, ["x"], ["y"], "LocalResponseNormalization", **fields)]
    tensors = dict.fromkeys("xy", Tensor(image.shape))
    path = write_model(tmp_path / "m.tflite", tensors, operators, ["x"], ["y"])
    sums = np.apply_along_axis(np.convolve, 3, image**2, np.ones(3), "same")
    expected = image / (2 + 0.3 * sums) ** 0.75
    np.testing.assert_allclose(run_webnn(path, {"x": image})["y"], expected, rtol=1e-5)


def test_int16_exp_is_exact_where_litert_interpolates_a_table(tmp_path):
    steps = np.arange(-32768, 11000, 97)
    tensors = dict.fromkeys("xy", Tensor(steps.shape, "int16", 2**-13))
    path = write_model(tmp_path / "m.tflite", tensors, [operator("EXP", "x", "y")], "x", "y")
    y = run_webnn(path, {"x": steps})["y"]
    np.testing.assert_allclose(y, np.exp(steps / 2**13) * 2**13, atol=0.51)


def test_every_handler_has_a_case():
    elsewhere = Path(__file__).with_name("test_tflite_state.py").read_text()
    untested = set(HANDLERS) - {RESPONSE, *(entry.values[0] for entry in CASES)}
    assert [name for name in untested if f'"{name.split()[-1]}"' not in elsewhere] == []


RESCALING = {
    *("ADD", "SUB", "MUL", "MEAN", "SUM", "LEAKY_RELU", "PRELU", "ABS", "SQUARED_DIFFERENCE"),
    *("RELU", "RELU6", "RELU_N1_TO_1", "QUANTIZE", "MAXIMUM", "MINIMUM", "BATCH_MATMUL"),
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "RESIZE_BILINEAR"),
}


@pytest.mark.parametrize(
    "name, inputs, kind, options, out, count, low, fields",
    [entry for entry in CASES if entry.values[0] in RESCALING and entry.values[2] in KINDS],
)
@judged_by(ai_edge_litert="2.4")
def test_with_scales_that_differ(tmp_path, name, inputs, kind, options, out, count, low, fields):
    skip_a_bias_that_crashes(inputs, kind)
    rng = np.random.default_rng(1)
    reads = [tensor and f"x{index}" for index, tensor in enumerate(inputs)]
    for _ in range(6):
        tensors = {n: typed(t, kind, rng) for n, t in zip(reads, inputs, strict=True) if n}
        tensors["y"] = typed(out or x(), kind, rng)
        is_product = any(t and t.type == "bias" for t in inputs)  # A bias's scale is the input's.
        for key, tensor in tensors.items():
            if tensor.data is None and tensor.scale and (key == "y" or not is_product):
                tensors[key] = replace(tensor, scale=tensor.scale * rng.uniform(0.6, 3))
        feeds = {n: random_values(t, low, rng) for n, t in tensors.items() if t.data is None}
        del feeds["y"]
        operators = [operator(name, reads, ["y"], options, **fields)]
        path = write_model(tmp_path / "m.tflite", tensors, operators, feeds, ["y"])
        expected = run_litert(path, feeds)["y"].astype(float)
        steps = int(kind in WITHIN_A_STEP.get(name, ()))
        actual = run_webnn(path, feeds, extended=True)["y"]
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=steps)
