"""Extended contexts. wpt_cases/neighbours.json has the casts and conventions by type."""

import ml_dtypes
import numpy as np
import pytest

from tests.helpers.graphs import DEVICES, apply, build
from webnn_py import MLGraphBuilder, compare, load, ml

TYPES = ["bool", "int2", "uint2", "int16", "uint16", "bfloat16", "complex64"]


def extended(device, operator, *arrays, **options):
    return apply(device, operator, *arrays, extended=True, **options)


@pytest.mark.parametrize("device", [*DEVICES, "reference"])
@pytest.mark.parametrize(
    ("x", "scale", "zero_point", "expected"),
    [
        (2.5, 1, 0, (2, 3, 3)),
        (1.55, 0.1, 0, (15, 15, 16)),
        (0.35, 0.1, 0, (4, 4, 4)),
        (0.49999997, 1, 0, (0, 0, 1)),
        (3e9, 1, 0, (127, 127, 127)),
        (200, 1, -100, (100, 100, 27)),
        (127, 1, 5, (127, 127, 127)),
    ],
)
def test_where_the_conventions_differ(device, x, scale, zero_point, expected):
    arrays = np.float32([x]), np.float32([scale]), np.int8([zero_point])
    results = (
        extended(device, "quantize_linear", *arrays, convention=c)
        for c in ("webnn", "tflite", "shlo")
    )
    assert tuple(result.item() for result in results) == expected


INDEX = np.int32([[1, 0, 1], [0, 1, 0]])
MOVES = [
    (lambda b, x: b.triangular(x, diagonal=1), lambda x: np.triu(x, 1)),
    (
        lambda b, x: b.where(b.constant(INDEX > 0), x, b.reverse(x)),
        lambda x: np.where(INDEX, x, np.flip(x)),
    ),
    (
        lambda b, x: b.pad(x, [1, 0], [0, 1], value=1),
        lambda x: np.pad(x, [(1, 0), (0, 1)], constant_values=1),
    ),
    (
        lambda b, x: b.pad(x, [1, 0], [0, 1], mode="edge"),
        lambda x: np.pad(x, [(1, 0), (0, 1)], "edge"),
    ),
    (lambda b, x: b.concat(b.split(b.transpose(x), 3), 1), lambda x: x.T.reshape(1, 6)),
    (lambda b, x: b.tile(b.slice(x, [0, 1], [2, 2]), [1, 2]), lambda x: np.tile(x[:, 1:], 2)),
    (lambda b, x: b.expand(b.reshape(x, [6]), [2, 6]), lambda x: np.tile(x.ravel(), (2, 1))),
    (lambda b, x: b.gather(x, b.constant(INDEX)), lambda x: x[INDEX]),
    (
        lambda b, x: b.gather_elements(x, b.constant(INDEX)),
        lambda x: np.take_along_axis(x, INDEX, 0),
    ),
    (
        lambda b, x: b.scatter_elements(x, b.constant(INDEX), x),
        lambda x: np.take_along_axis(x, INDEX, 0),
    ),
    (lambda b, x: b.scatter_nd(x, b.constant(INDEX[:, :1]), x), lambda x: x[::-1]),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("data_type", TYPES)
def test_each_type_moves_saves_and_compares(device, data_type, tmp_path):
    wide = np.array([[1, 0, -1], [-2, 40_000, 3]])
    x = (wide * (1 + 2j if data_type == "complex64" else 1)).astype(
        getattr(ml_dtypes, data_type, data_type)
    )
    plain = x.astype(np.complex128)
    for make, expected in MOVES:
        context, graph = build(device, make, extended=True, x=x)
        graph.save(tmp_path / "graph")
        y = context.compute(load(tmp_path / "graph", context), {"x": x})["y"]
        assert y.dtype == x.dtype
        np.testing.assert_array_equal(y.astype(np.complex128), expected(plain))
        assert (
            compare(graph, devices=[device]).to_dict()["devices"][device]["first_divergence"]
            is None
        )
    with pytest.raises(TypeError, match="extended=True"):
        load(tmp_path / "graph", ml.create_context())


@pytest.mark.parametrize("device", DEVICES)
def test_bfloat16_is_computed_wide_and_rounded_once(device):
    x = np.ones((1, 1000), ml_dtypes.bfloat16)
    assert extended(device, "matmul", x, x.T).item() == 1000
    assert extended(device, "reduce_sum", x).item() == 1000
    assert extended(device, "add", x * 256, x * 3).astype(float).max() == 260


def test_bfloat16_is_allowed_wherever_float16_is():
    limits = ml.create_context(extended=True).op_support_limits()
    rows = [
        row
        for name in limits.keys() - {"input", "constant", "output"}
        if isinstance(limits[name], dict)
        for row in limits[name].values()
    ]
    assert all(("float16" in row["dataTypes"]) == ("bfloat16" in row["dataTypes"]) for row in rows)


def test_two_bit_values_pack_from_the_low_bits():
    context = ml.create_context(extended=True)
    tensor = context.create_tensor([5], "int2", readable=True, writable=True)
    context.write_tensor(tensor, b"\xb1\x03")
    assert context.read_tensor(tensor).astype(int).tolist() == [1, 0, -1, -2, -1]
    context.read_tensor(tensor, raw := bytearray(2))
    assert raw == b"\xb1\x03"


EMPTY = np.zeros((2, 0), np.float32)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda b, x: b.softmax(b.triangular(b.add(x, x)), 1), EMPTY),
        (lambda b, x: b.reduce_sum(x, axes=[1]), np.zeros(2)),
        (lambda b, x: b.reduce_max(x), np.array(-np.inf)),
        (lambda b, x: b.reduce_product(x), np.array(1)),
        (lambda b, x: b.matmul(b.reshape(x, [1, 2, 0]), b.transpose(x)), np.zeros((1, 2, 2))),
        (lambda b, x: b.gemm(x, x, b_transpose=True), np.zeros((2, 2))),
        (lambda b, x: b.concat([x, b.pad(x, [0, 1], [0, 0], value=7)], 1), np.full((2, 1), 7)),
        (lambda b, x: b.split(b.pad(x, [0, 1], [0, 0]), [0, 1], axis=1)[0], EMPTY),
        (
            lambda b, x: b.scatter_elements(
                b.pad(x, [0, 1], [0, 0]), b.cast(x, "int32"), x, axis=1
            ),
            np.zeros((2, 1)),
        ),
    ],
)
def test_empty_tensors(device, make, expected):
    context, graph = build(device, make, extended=True, x=EMPTY)
    np.testing.assert_array_equal(
        context.compute(graph, {"x": EMPTY})["y"], expected.astype("f4"), strict=True
    )
    assert compare(graph, devices=[device]).to_dict()["devices"][device]["first_divergence"] is None


def test_a_result_cannot_be_taken_from_nothing():
    with pytest.raises(TypeError, match="needs elements"):
        extended("cpu", "arg_max", EMPTY, axis=1)


@pytest.mark.parametrize(
    "call",
    [
        lambda b, x: b.input("y", [1], "bool"),
        lambda b, x: b.input("y", [0], "float32"),
        lambda b, x: b.constant(np.int16([1])),
        lambda b, x: b.cast(x, "bfloat16"),
        lambda b, x: b.cast(x, "int8", convention="tflite"),
        lambda b, x: b.slice(x, [0], [0]),
        lambda b, x: b.quantize_linear(x, x, b.cast(x, "int8"), convention="shlo"),
    ],
)
def test_an_ordinary_context_refuses_and_names_the_switch(call):
    builder = MLGraphBuilder(ml.create_context())
    with pytest.raises(TypeError, match=r"extended=True"):
        call(builder, builder.input("x", [1], "float32"))
