"""State, sparse weights, MediaPipe's operators and what was misread, against LiteRT."""

import struct

import numpy as np
import pytest

from tests.helpers.systems import skip_where_litert_crashes
from tests.helpers.tflite_models import (
    Tensor,
    _table,
    constant,
    interpreter,
    litert,
    operator,
    run_litert,
    run_webnn,
    schema,
    write_model,
)
from tests.judges.libraries import judged_by
from webnn_py import DataError, Model, NotSupportedError, ml

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return constant(RANDOM.normal(size=shape) / 2)


def one_operator(folder, name, inputs, y, options=None, edit=None, **fields):
    reads = [tensor and f"x{place}" for place, tensor in enumerate(inputs)]
    tensors = {key: tensor for key, tensor in zip(reads, inputs, strict=True) if key} | {"y": y}
    fed = [k for k, t in tensors.items() if t.data is None and not t.is_variable and k != "y"]
    operators = [operator(name, reads, ["y"], options, **fields)]
    return write_model(folder / "m.tflite", tensors, operators, fed, ["y"], edit=edit)


def assert_agrees_over_time(path, peer=None, extended=False, tolerance=1e-5):
    context, model, peer = (
        ml.create_context(extended=extended),
        Model(path),
        peer or interpreter(path),
    )
    graph, state = model.build(context), model.state
    for _ in range(20):
        feeds = {}
        for d in peer.get_input_details():
            spread = 1 if d["dtype"] == np.float32 else 40
            feeds[d["name"]] = (RANDOM.normal(size=d["shape"]) * spread).astype(d["dtype"])
            peer.set_tensor(d["index"], feeds[d["name"]])
        peer.invoke()
        outputs = context.compute(graph, feeds | state)
        state = {name: outputs[name] for name in state}
        for d in peer.get_output_details():
            expected = peer.get_tensor(d["index"]).astype(float)
            np.testing.assert_allclose(outputs[d["name"]], expected, tolerance, tolerance)
    return model


@pytest.mark.parametrize("name", ["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"])
@pytest.mark.parametrize("has", ["", "coupled", "peepholes", "projection", "norms", "time major"])
def test_lstm(tmp_path, name, has):
    size, is_sequence = 3 if has == "projection" else 4, name != "LSTM"
    gates = [has != "coupled", True, True, True]
    steps = ((5, 2) if has == "time major" else (2, 5)) if is_sequence else (2,)
    inputs = [Tensor((*steps, 6))]
    inputs += [weights(4, depth) if gate else None for depth in (6, size) for gate in gates]
    inputs += [weights(4) if has == "peepholes" else None for _ in range(3)]
    inputs += [weights(4) if gate else None for gate in gates]
    inputs += [weights(3, 4), weights(3)] if has == "projection" else [None, None]
    inputs += [Tensor((2, size), is_variable=True), Tensor((2, 4), is_variable=True)]
    inputs += [weights(4) if has == "norms" else None for _ in gates]
    fields = {"fusedActivationFunction": 4, "cellClip": 0.9, "projClip": 0.7}
    fields |= {"timeMajor": has == "time major"} if is_sequence else {}
    options = "UnidirectionalSequenceLSTM" if is_sequence else "LSTM"
    path = one_operator(tmp_path, name, inputs, Tensor((*steps, size)), options, **fields)
    assert list(assert_agrees_over_time(path, tolerance=1e-4).state) == ["x18", "x19"]


@pytest.mark.parametrize("name", ["RNN", "UNIDIRECTIONAL_SEQUENCE_RNN"])
def test_simple_network(tmp_path, name):
    steps, options = ((2,), "RNN") if name == "RNN" else ((2, 5), "SequenceRNN")
    inputs = [Tensor((*steps, 6)), weights(4, 6), weights(4, 4), weights(4)]
    inputs.append(Tensor((2, 4), is_variable=True))
    y = Tensor((*steps, 4))
    assert_agrees_over_time(
        one_operator(tmp_path, name, inputs, y, options, fusedActivationFunction=4)
    )


def test_svdf(tmp_path):
    inputs = [Tensor((2, 5)), weights(6, 5), weights(6, 4), weights(3)]
    inputs.append(Tensor((2, 24), is_variable=True))
    fields = {"rank": 2, "fusedActivationFunction": 1}
    assert_agrees_over_time(
        one_operator(tmp_path, "SVDF", inputs, Tensor((2, 3)), "SVDF", **fields)
    )


@pytest.mark.parametrize("extended", [False, True])
def test_quantized_svdf(tmp_path, extended):
    inputs = [
        Tensor((2, 5), "int8", 0.05, 3),
        constant(RANDOM.integers(-127, 127, (6, 5)), "int8", scale=0.01),
        constant(RANDOM.integers(-3000, 3000, (6, 4)), "int16", scale=1e-4),
        constant(RANDOM.integers(-(10**6), 10**6, 3), "int32", scale=1e-7),
        Tensor((2, 24), "int16", 1e-3, is_variable=True),
    ]
    y, fields = Tensor((2, 3), "int8", 0.04, -5), {"rank": 2, "fusedActivationFunction": 1}
    path = one_operator(tmp_path, "SVDF", inputs, y, "SVDF", **fields)
    if extended:
        assert_agrees_over_time(path, extended=True, tolerance=0)
    else:
        assert Model(path).build(ml.create_context()).inputs["x4"].data_type == "int32"


def running_total(folder):
    tensors = {"x": Tensor((3,)), "handle": Tensor((), "resource"), "old": Tensor((3,))}
    tensors |= {"y": Tensor((3,)), "first": constant([1.0, 2, 3])}
    operators = [
        operator("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=1),
        operator("VAR_HANDLE", [], ["handle"], "VarHandle", sharedName="total", container=""),
        operator("READ_VARIABLE", ["handle"], ["old"]),
        operator("ADD", ["old", "x"], ["y"], "Add"),
        operator("ASSIGN_VARIABLE", ["handle", "y"], []),
        operator("ASSIGN_VARIABLE", ["handle", "first"], []),
    ]

    def add_initializer(model):
        (main,) = model.subgraphs
        steps = [main.operators[1], main.operators.pop()]
        start = _table("SubGraph", tensors=main.tensors, inputs=[], outputs=[], operators=steps)
        model.subgraphs.append(start)

    return write_model(folder / "m.tflite", tensors, operators, ["x"], ["y"], edit=add_initializer)


def test_variables(tmp_path):
    model = assert_agrees_over_time(running_total(tmp_path))
    assert {name: x.tolist() for name, x in model.state.items()} == {"total": [1, 2, 3]}


def test_commands_start_from_the_first_state(tmp_path, cli):
    path = running_total(tmp_path)
    np.save("x.npy", np.float32([10, 10, 10]))
    assert cli("run", path, "--input", "x.npy", "-o", "y.npz")[0] == 0
    assert np.load("y.npz")["total"].tolist() == [11, 12, 13]
    assert cli("compare", path, "--input", "x.npy", "--device", "cpu")[0] == 0


def sparse_model(folder, indices):
    """A 4 by 4 matrix with three blocks of 2 by 2."""

    def make_sparse(model):
        tensor, kind = model.subgraphs[0].tensors[0], schema.SparseIndexVector.Int32Vector
        listed = _table(
            "DimensionMetadata", format=1, arraySegmentsType=kind, arrayIndicesType=kind
        )
        listed.arraySegments = _table("Int32Vector", values=[0, 2, 3])
        listed.arrayIndices = _table("Int32Vector", values=indices)
        dense = _table("DimensionMetadata", denseSize=2)
        levels = {"traversalOrder": [0, 1, 2, 3], "dimMetadata": [dense, listed, dense, dense]}
        tensor.shape, tensor.sparsity = (
            [4, 4],
            _table("SparsityParameters", blockMap=[0, 1], **levels),
        )

    return one_operator(folder, "DENSIFY", [weights(12)], Tensor((4, 4)), edit=make_sparse)


def test_sparse_weights(tmp_path):
    path = sparse_model(tmp_path, [0, 1, 1])
    (expected,) = run_litert(path, {}).values()
    np.testing.assert_array_equal(run_webnn(path, {})["y"], expected)
    with pytest.raises(DataError, match="sparse"):
        run_webnn(sparse_model(tmp_path, [0, 1, 2]), {})


def with_mediapipe(path):
    """Only LiteRT's XNNPACK kernels have these."""
    peer = litert.Interpreter(str(path))
    peer.allocate_tensors()
    return peer


@pytest.mark.parametrize(
    ("padding", "kernel", "sizes"), [(1, 2, (8, 6)), (1, 3, (8, 6)), (2, 3, (9, 7))]
)
def test_transposed_convolution_with_a_bias(tmp_path, padding, kernel, sizes):
    skip_where_litert_crashes("a model with this custom operator")
    inputs = [Tensor((1, 4, 3, 2)), weights(5, kernel, kernel, 2), weights(5)]
    y, options = Tensor((1, *sizes, 5)), struct.pack("3i", padding, 2, 2)
    path = one_operator(tmp_path, "Convolution2DTransposeBias", inputs, y, options)
    assert_agrees_over_time(path, with_mediapipe(path))


def test_pooling_with_places_and_back(tmp_path):
    options, small = struct.pack("10i", 1, 2, 2, 2, 2, 0, 0, 0, 0, 0), Tensor((1, 2, 3, 2))
    tensors = {"x": Tensor((1, 4, 6, 2)), "top": small, "places": small, "y": Tensor((1, 4, 6, 2))}
    operators = [
        operator("MaxPoolingWithArgmax2D", ["x"], ["top", "places"], options),
        operator("MaxUnpooling2D", ["top", "places"], ["y"], options),
    ]
    x = RANDOM.normal(size=(1, 4, 6, 2)).astype("float32")
    peaks = x.reshape(2, 2, 3, 2, 2).max((1, 3)).repeat(2, 0).repeat(2, 1)
    y = run_webnn(write_model(tmp_path / "m", tensors, operators, "x", "y"), {"x": x})["y"]
    np.testing.assert_array_equal(y, np.where(x == peaks, x, 0))


@pytest.mark.parametrize("name", ["FLOOR_MOD", "FLOOR_DIV"])
def test_floored_division_of_floats_is_exact(tmp_path, name):
    a, b = RANDOM.normal(size=(2, 4000)) * 10.0 ** RANDOM.integers(-9, 9, (2, 4000))
    feeds = {"x0": np.float32([1, 100000.5, *a]), "x1": np.float32([0.1, 0.3, *b])}
    path = one_operator(tmp_path, name, [Tensor((4002,))] * 2, Tensor((4002,)))
    np.testing.assert_array_equal(run_webnn(path, feeds)["y"], run_litert(path, feeds)["y"])


@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "CONV_2D", "EMBEDDING_LOOKUP"])
def test_bytes_beside_floats_are_signed(tmp_path, name):
    shape = (1, 1, 1, 4) if name == "CONV_2D" else (1, 4)
    table = constant(np.int8([-100, -50, 20, 10]).view("uint8").reshape(shape), scale=0.01)
    inputs = [constant([0]), table] if "LOOKUP" in name else [Tensor(shape), table, constant([0.0])]
    fields = {"strideH": 1, "strideW": 1, "options": "Conv2D"} if name == "CONV_2D" else {}
    y = run_webnn(one_operator(tmp_path, name, inputs, Tensor(), **fields), {"x0": np.ones(shape)})
    assert y["y"].sum() == pytest.approx(-1.2)


@judged_by(ai_edge_litert="2.4")
def test_an_option_that_is_not_followed_is_refused(tmp_path):
    inputs = [Tensor((1, 4)), weights(2, 4)]
    path = one_operator(
        tmp_path, "FULLY_CONNECTED", inputs, Tensor(), "FullyConnected", quantSpec=[1]
    )
    with pytest.raises(NotSupportedError, match="has not written its option quantSpec"):
        Model(path).build(ml.create_context())


def test_a_refusal_says_whose_gap_it_is(tmp_path):
    for name, words in (("WHERE", "WebNN cannot express it"), ("RFFT2D", "has not written")):
        with pytest.raises(NotSupportedError, match=words):
            run_webnn(one_operator(tmp_path, name, [Tensor((2,))], Tensor()), {})


FIRST_STEP = """import {build, inputs, outputs, state} from "./m.mjs";
const context = await navigator.ml.createContext();
const tensors = async (descriptors, use) => Object.fromEntries(await Promise.all(Object.entries(
  descriptors).map(async ([name, d]) => [name, await context.createTensor({...d, [use]: true})])));
const fed = await tensors(inputs, "writable"), results = await tensors(outputs, "readable");
for (const [name, bytes] of Object.entries(await state())) context.writeTensor(fed[name], bytes);
context.writeTensor(fed.x, Float32Array.of(10, 10, 10));
context.dispatch(await build(context), fed, results);
console.log(new Float32Array(await context.readTensor(results.y)).join());"""


@pytest.mark.parametrize("command", ["export", "adapt --device npu --float16 --input x.npy"])
def test_the_first_state_survives_every_format(cli, tmp_path, command):
    running_total(tmp_path)
    np.save("x.npy", np.float32([10, 10, 10]))
    if command == "export":
        Model("m.tflite").build(ml.create_context()).save("m.safetensors")
    else:
        assert cli(*command.split(), "m.tflite", "-o", "m.safetensors")[0] == 0
    assert cli(*command.split(), "m.safetensors", "-o", "m.onnx")[0] == 0
    assert cli(*command.split(), "m.onnx", "-o", "m.mjs")[0] == 0
    for name in ("m.safetensors", "m.onnx"):
        assert {k: x.tolist() for k, x in Model(name).state.items()} == {"total": [1, 2, 3]}
        assert cli("run", name, "--input", "x.npy", "-o", "y.npz")[0] == 0
        assert np.load("y.npz")["y"].tolist() == [11, 12, 13]
    (tmp_path / "main.mjs").write_text(FIRST_STEP)
    assert cli("js", "main.mjs")[:2] == (0, "11,12,13\n")
    peer = pytest.importorskip("onnxruntime").InferenceSession("m.onnx")
    assert peer.run(["y"], {"x": np.load("x.npy")})[0].tolist() == [11, 12, 13]
