"""NPU profiles: each setting changes results, and a bad file says what is wrong."""

import json

import numpy as np
import pytest

from tests.helpers.graphs import apply, build, run
from webnn_py import DataError, MLGraphBuilder, ml
from webnn_py.devices.npu.profile import SHIPPED, read_profile


@pytest.fixture
def npu(tmp_path):
    def write(**profile):
        path = tmp_path / "my profilé.json"
        path.write_text(json.dumps(profile), encoding="utf-8-sig")
        return f"npu:{path}"

    return write


def half(*values):
    return np.array(values, np.float16)


@pytest.mark.parametrize(
    ("setting", "operator", "inputs", "usual", "changed"),
    [
        ({"float32AsFloat16": True}, "add", [np.float32([2048]), np.float32([1])], 2049, 2048),
        ({"overflow": "saturate"}, "mul", [half(400), half(-400)], -np.inf, -65504),
        ({"flushSubnormals": True}, "mul", [half(2**-10), half(2**-10)], 2**-20, 0),
        ({"flushSubnormals": True}, "mul", [half(2**-20), half(2**10)], 2**-10, 0),
        ({"accumulator": "float16"}, "reduce_sum", [half(*[1] * 4096)], 4096, 2048),
        ({"accumulator": "float16"}, "matmul", [half([1] * 4096), half([1] * 4096).T], 4096, 2048),
        ({"accumulator": "float16"}, "conv2d", [np.ones((1, 1024, 2, 2), "f2")] * 2, 4096, 2048),
    ],
)
def test_each_arithmetic_setting_changes_results(npu, setting, operator, inputs, usual, changed):
    assert apply("npu", operator, *inputs).item() == usual
    assert apply(npu(extends="npu", arithmetic=setting), operator, *inputs).item() == changed


def test_unsupported_nodes_fall_back_or_are_refused(npu):
    limits = {"relu": {"input": {"dataTypes": ["float16"]}}}
    x = np.float32([-1])
    _, graph = build(npu(limits=limits), lambda b, x: b.neg(b.relu(x)), x=x)
    assert [node.device for node in graph.placement] == ["cpu", "cpu"]
    strict = npu(limits=limits, unsupported="refuse")
    with pytest.raises(TypeError, match=r"relu \[it\].*float16, not float32"):
        apply(strict, "relu", x, label="it")
    answer = ml.create_context(device_type=strict).op_support_limits()
    assert answer["relu"]["input"]["dataTypes"] == ["float16"]
    assert answer["neg"]["input"]["dataTypes"] == []


@pytest.mark.parametrize("name", ["sum", 0])
def test_a_node_is_kept_by_label_or_index(npu, name):
    device = npu(extends="npu:float16", keepFloat32=[name])
    assert apply(device, "add", np.float32([2048]), np.float32([1]), label="sum").item() == 2049


def test_a_browsers_dump_works_as_it_is(shared):
    path = shared / "limits/chromium-147-cpu.json"
    context = ml.create_context(device_type=f"npu:{path}")
    assert context.op_support_limits()["add"] == json.loads(path.read_bytes())["add"]
    builder = MLGraphBuilder(context)
    with pytest.raises(TypeError, match="int8"):
        builder.abs(builder.input("x", [1], "int8"))
    with pytest.raises(TypeError, match="uint4"):
        builder.input("y", [1], "uint4")


@pytest.mark.parametrize("path", SHIPPED.values(), ids=SHIPPED)
def test_shipped_profiles_meet_the_schema(path):
    assert read_profile(path) == json.loads(path.read_bytes())


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ({"arithmetic": {"overflow": "wrap"}}, "arithmetic.overflow.*infinity.*saturate"),
        ({"arithmetic": {"flush": True}}, "'flush'.*flushSubnormals"),
        ({"limit": {}}, "'limit'.*'limits'"),
        ({"limits": {"conv2D": {}}}, "did you mean 'conv2d'"),
        ({"limits": {"conv2d": {"filters": {}}}}, "did you mean 'filter'"),
        ({"add": {"a": {"dataTypes": ["Float32"]}}}, "add.a.dataTypes.*'Float32'.*float32"),
    ],
)
def test_a_bad_profile_names_the_key_and_what_is_allowed(npu, profile, words):
    with pytest.raises(DataError, match=words):
        ml.create_context(device_type=npu(**profile))


def quantized(operator, weights, weight_scale, scale, zero_point, **options):
    def dequantize(builder, x, scale):
        scale = np.float32(scale) * np.ones([1] * len(x.shape), np.float32)
        zeros = np.zeros(scale.shape, x.data_type)
        return builder.dequantize_linear(x, builder.constant(scale), builder.constant(zeros))

    def make(builder, x):
        w = dequantize(builder, builder.constant(weights), weight_scale)
        extra = {k: builder.constant(v) if k in ("bias", "c") else v for k, v in options.items()}
        y = getattr(builder, operator)(dequantize(builder, x, 1), w, **extra)
        ones = [1] * len(y.shape)
        parameters = np.full(ones, scale, np.float32), np.full(ones, zero_point)
        return builder.quantize_linear(y, *map(builder.constant, parameters))

    return make


@pytest.mark.parametrize("device", ["npu", "npu:float16"])
def test_quantized_products_are_exact_until_32_bits_wrap(device):
    x = np.full((1, 40_001), 255, np.uint8)
    make = quantized("matmul", x.T, 1, 1024, np.int32(0))
    assert run(device, make, x=x).item() == round((40_001 * 255 * 255 - 2**32) / 1024)
    assert {node.device for node in build(device, make, x=x)[1].placement} == {"npu"}


@pytest.mark.parametrize("operator", ["conv2d", "gemm"])
def test_quantized_products_by_channel_with_a_bias(operator):
    random = np.random.default_rng(0)
    x, weights = random.integers(-128, 128, (2, 3, 50), np.int8)
    scales, bias = np.float32([[0.5], [0.25], [2]]), np.float32([100.125, -7, 0.5])
    exact = x.astype(int) @ weights.T.astype(int) * scales.T + bias
    if operator == "conv2d":
        x, weights, scales = (a[:, :, None, None] for a in (x, weights, scales))
    options = {"bias": bias} if operator == "conv2d" else {"c": bias, "b_transpose": True}
    make = quantized(operator, weights, scales, 512, np.int8(3), **options)
    expected = np.clip(np.rint(exact / 512) + 3, -128, 127)
    np.testing.assert_array_equal(run("npu:float16", make, x=x).reshape(3, 3), expected)


def test_the_smallest_normal_number_is_not_flushed(npu):
    device = npu(arithmetic={"flushSubnormals": True})
    assert apply(device, "neg", half(2**-14, 2**-14 - 2**-24)).tolist() == [-(2**-14), 0]


def test_a_float16_accumulator_leaves_float32_sums_alone(npu):
    device = npu(arithmetic={"accumulator": "float16"})
    assert apply(device, "reduce_sum", np.ones(4096, np.float32)).item() == 4096


def test_a_profile_keeps_the_settings_and_limits_of_the_one_it_extends(npu):
    limits = {"erf": {"*": {"dataTypes": []}}}
    device = npu(extends="npu:float16", arithmetic={"overflow": "saturate"}, limits=limits)
    assert apply(device, "neg", np.float32([2049, 1e6])).tolist() == [-2048, -65504]
    _, graph = build(device, lambda b, x: b.neg(b.erf(x)), x=half(1))
    assert [node.device for node in graph.placement] == ["cpu", "npu"]


def test_a_quantized_product_that_is_kept_in_float32_does_not_wrap(npu):
    x = np.full((1, 40_001), 255, np.uint8)
    make = quantized("matmul", x.T, 1, 1024, np.int32(0), label="product")
    y = run(npu(extends="npu", keepFloat32=["product"]), make, x=x)
    assert y.item() == pytest.approx(40_001 * 255 * 255 / 1024, rel=1e-3)


@pytest.mark.parametrize(("shape", "device"), [((2, 2), "npu"), ((2, 3), "cpu"), ((4,), "cpu")])
def test_limits_on_bytes_and_on_the_lowest_rank(npu, shape, device):
    limits = {"maxTensorByteLength": 16, "neg": {"input": {"rankRange": {"min": 2}}}}
    _, graph = build(npu(limits=limits), lambda b, x: b.neg(x), x=np.ones(shape, np.float32))
    assert [node.device for node in graph.placement] == [device]


@pytest.mark.parametrize("x_scale", [[[0.5]], [[0.5], [2]]], ids=["one scale", "a scale a row"])
def test_a_quantized_gemm_with_zero_points_factors_and_a_fractional_bias(x_scale):
    x, weights = np.int8([[1, -2, 3], [4, 5, -6]]), np.int8([[1, 2], [-3, 4], [5, 6]])
    bias = np.float32([0.125, -1.25])

    def make(builder, x):
        def scaling(scale, zero):
            return map(builder.constant, (np.float32(scale), np.full(np.shape(scale), zero)))

        a = builder.dequantize_linear(x, *scaling(x_scale, np.int8(-1)))
        b = builder.dequantize_linear(builder.constant(weights), *scaling([[2]], np.int8(3)))
        y = builder.gemm(a, b, c=builder.constant(bias), alpha=3, beta=2)
        return builder.quantize_linear(y, *scaling([[0.25]], np.int32(7)))

    exact = 3 * ((x + 1) * np.array(x_scale)) @ ((weights - 3) * 2.0) + 2 * bias
    assert run("npu", make, x=x).tolist() == (exact * 4 + 7).tolist()


def single(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("table", "operator", "inputs", "expected"),
    [
        ({"*": {"results": "bfloat16"}}, "add", [single(256), single(1.5)], 258),
        ({"*": {"operands": "bfloat16"}}, "add", [single(257), single(0.5)], 256.5),
        ({"*": {"results": "bfloat16"}}, "mul", [single(300), single(300)], 90112),
        (
            {"add": {"results": "bfloat16", "rounding": "towardZero"}},
            "add",
            [single(-256), single(-1.5)],
            -256,
        ),
        (
            {"mul": {"results": "float16", "rounding": "towardZero"}},
            "mul",
            [single(300), single(300)],
            65504,
        ),
        (
            {"*": {"results": "float16"}, "elementwise": {"results": "float32"}},
            "add",
            [single(2048), single(1)],
            2049,
        ),
        (
            {"elementwise": {"results": "float16"}, "add": {"overflow": "saturate"}},
            "add",
            [single(6e4), single(6e4)],
            65504,
        ),
        (
            {"matrices": {"accumulator": "bfloat16"}},
            "matmul",
            [single([1] * 300), single([1] * 300).T],
            256,
        ),
        ({"reductions": {"accumulator": "bfloat16"}}, "reduce_sum", [single(*[1] * 300)], 256),
    ],
)
def test_settings_by_operator_and_family(npu, table, operator, inputs, expected):
    assert apply(npu(arithmetic={"float32": table}), operator, *inputs).item() == expected


@pytest.mark.parametrize(
    ("fuses", "direct", "moved"), [("nothing", 0, 0), ("elementWise", 1, 0), ("everything", 1, 1)]
)
@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_fused_neighbours_round_nothing_between_them(npu, data_type, fuses, direct, moved):
    def make(b, x, y):
        sums = b.add(x, y), b.reshape(b.add(y, x), [1])
        return b.concat([b.sub(total, x) for total in sums], 0)

    table = {"*": {"operands": "float16", "results": "float16"}, "fuses": fuses}
    x, y = (np.array([value], data_type) for value in (2048, 1))
    assert run(npu(arithmetic={data_type: table}), make, x=x, y=y).tolist() == [direct, moved]


@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_only_what_is_stored_on_the_way_to_a_product_is_narrowed(npu, data_type):
    def make(b, x, y):
        def back(total):
            return b.sub(b.reshape(total, [1, 1]), x)

        one = b.constant(np.ones((1, 1), data_type))
        stored, fused = back(b.add(x, y)), b.sub(b.add(y, x), x)
        last = back(b.add(x, b.matmul(y, one)))
        return b.concat([b.matmul(stored, one), b.matmul(fused, one), last], 0)

    device = npu(arithmetic={data_type: {"beforeProducts": "bfloat16"}})
    x, y = (np.array([[value]], data_type) for value in (256, 1))
    assert run(device, make, x=x, y=y).ravel().tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("arithmetic", "words"),
    [
        ({"float32": {"beforeProducts": "int8"}}, "bfloat16"),
        ({"float32": {"matmull": {}}}, "'matmull' is no operator or family.*matmul"),
        ({"float32": {"*": {"operand": "bfloat16"}}}, "operands"),
        ({"float16": {"*": {"results": "float32"}}}, "bfloat16"),
    ],
)
def test_a_mistake_in_those_settings_is_named(npu, arithmetic, words):
    with pytest.raises(DataError, match=words):
        ml.create_context(device_type=npu(arithmetic=arithmetic))
