"""Changes to a graph, made to the user's own ONNX model. ONNX Runtime runs both models."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from tests.helpers.editing import (
    all_nodes,
    assert_agree,
    draw,
    edit,
    in_float16,
    operators,
    parsed,
    read_back,
    without,
    written,
)
from webnn_py import Model, NotSupportedError, adapt, ml
from webnn_py.adaptation.epsilons import with_epsilons
from webnn_py.adaptation.rescaling import rescaled
from webnn_py.errors import DataError
from webnn_py.formats import open_model_file
from webnn_py.formats.onnx.editing import telling_sizes
from webnn_py.graph.nodes import float_inputs
from webnn_py.legalization.retyping import with_types
from webnn_py.runtime.rewrites.joining import with_patterns_joined

WEIGHTS = np.random.default_rng(1).normal(size=(4, 4))
LARGE_WEIGHTS = np.random.default_rng(2).normal(size=(4, 400))
UNSEEN = [{"n": 1, "m": 1}, {"n": 7, "m": 70}]
LAYER = "(float[n, 4] x) => (float[n, 4] y) { h = MatMul(x, w) y = Relu(h) }"


def float_types(graph):
    """Those that it computes in."""
    nodes = (node for node in graph.nodes if node.op.name != "cast")
    return {value.descriptor.data_type for node in nodes for value in float_inputs(node)}


def assert_in_place(original, edited, all_sizes=UNSEEN, **given):
    assert edited.graph.input == original.graph.input
    assert edited.graph.output == original.graph.output
    for sizes in all_sizes:
        assert_agree(original, edited, sizes, **given)


def scaled(label, exponent):
    """That product's weight takes the factor, and its readers take it off."""

    def change(graph):
        nodes = [node for node in graph.nodes if node.label == label]
        sites = [site for n in nodes for site in ((n, n.inputs[1]), n.outputs[0])]
        return rescaled(graph, dict.fromkeys(sites, exponent))

    return change


def weights_of(model):
    return {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}


@pytest.mark.parametrize("is_raw", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "bool", "int4"])
def test_a_model_without_changes_is_equal_however_it_is_stored(tmp_path, dtype, is_raw):
    model, x = parsed(LAYER, w=WEIGHTS), np.array([1, 0, 1]).astype(dtype)
    element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    listed = onnx.helper.make_tensor("spare", element, [3], x)
    model.graph.initializer.append(onnx.numpy_helper.from_array(x, "spare") if is_raw else listed)
    assert written(edit(model, lambda graph: graph), tmp_path) == model


def test_only_the_named_dimensions_are_fixed(tmp_path):
    model = parsed("(float[n, m] x) => (float[n, m] y) { y = Relu(x) }")
    graph = written(edit(model, in_float16, fixed={"m": 5}), tmp_path).graph
    for info in (*graph.input, *graph.output):
        assert [d.dim_param or d.dim_value for d in info.type.tensor_type.shape.dim] == ["n", 5]


def test_nodes_in_float16_keep_their_names_and_all_that_describes_them(tmp_path):
    text = LAYER.replace("x)", "x, bool[n] unused)", 1)
    model = onnx.shape_inference.infer_shapes(parsed(text, 13, w=WEIGHTS, spare=[1]))
    model.doc_string = model.graph.node[0].doc_string = "words"
    model.graph.node[0].metadata_props.add(key="layer", value="1")
    onnx.helper.set_model_props(model, {"licence": "none"})
    edited = written(edit(model, in_float16), tmp_path)
    assert [node.op_type for node in edited.graph.node] == ["Cast", "MatMul", "Relu", "Cast"]
    assert operators(model).items() <= operators(edited).items()
    assert edited.graph.node[1].doc_string == "words"
    assert edited.graph.node[1].metadata_props == model.graph.node[0].metadata_props
    assert {k: x.dtype.name for k, x in weights_of(edited).items()} == {
        "w": "float16",
        "spare": "int64",
    }
    types = {info.name: info.type.tensor_type.elem_type for info in edited.graph.value_info}
    assert types == {"h": TensorProto.FLOAT16}
    assert_in_place(model, edited)
    for one in (model, edited):
        one.ClearField("graph")
    assert edited == model


def test_a_scaled_weight_is_copied_for_a_reader_that_wants_the_old_one(tmp_path):
    text = "(float[n, 4] x) => (float[n, 4] y) { h = MatMul(x, w) y = MatMul(h, w) }"
    edited = written(edit(model := parsed(text, w=WEIGHTS), scaled("H", -3)), tmp_path)
    first, factor, last = edited.graph.node
    weights = weights_of(edited)
    assert (first.name, last.name, last.input[1]) == ("H", "Y", "w")
    assert weights[factor.input[1]] == 8
    np.testing.assert_array_equal(weights[first.input[1]] * 8, weights["w"])
    assert_in_place(model, edited)


def test_a_node_that_would_compute_something_else_does_not_stay_as_it_is(tmp_path):
    text = "(float[n, 4] x) => (float[n, 4] y) { h = MatMul(x, w) y = Clip(h, low, high) }"
    model = parsed(text, w=WEIGHTS, low=-1.0, high=1.0)

    def change(graph):
        product, clamp = graph.nodes
        h, y = product.outputs[0], clamp.outputs[0]
        return rescaled(graph, dict.fromkeys([(product, product.inputs[1]), h, (clamp, h), y], -3))

    assert_in_place(model, written(edit(model, change), tmp_path))


def test_an_epsilon_changes_in_its_attribute(tmp_path):
    text = """(float[n, 4, m] x) => (float[n, 4, m] y) {
        y = InstanceNormalization<epsilon = 1e-12>(x, gain, gain) }"""

    def change(graph):
        return with_epsilons(graph, set(range(len(graph.nodes))), 2.0**-24)[0]

    (node,) = written(edit(parsed(text, gain=WEIGHTS[0]), change), tmp_path).graph.node
    assert (node.name, node.attribute[0].f) == ("Y", 2.0**-24)


def test_bounds_and_exponents_follow_the_type_of_the_operand(tmp_path):
    text = """(float[1, 1, n, m] x) => (float[1, 1, p, q] y) {
        a = Clip(x, low, high) b = Pow(a, two) y = Resize(b, none, scales) }"""
    constants = {"low": 0.75, "high": 1.5, "two": 2.0, "scales": [1, 1, 2.0, 2], "none": np.ones(0)}
    edited = written(edit(model := parsed(text, 11, **constants), in_float16), tmp_path)
    assert operators(model).items() <= operators(edited).items()
    assert edited.opset_import == model.opset_import
    assert_in_place(model, edited)


def test_an_edge_that_becomes_int32_is_noted(tmp_path):
    text = "(int64[n] ids) => (float[n, 4] y) { next = Add(ids, one) y = Gather(w, next) }"
    model = parsed(text, w=WEIGHTS, one=1)
    result = edit(model, lambda graph: with_types(graph, {"int64": "int32"}))
    assert result.notes == ["the input 'ids' is now int32, not int64"]
    edited = written(result, tmp_path)
    assert operators(edited) == operators(model)
    assert edited.graph.input[0].type.tensor_type.elem_type == TensorProto.INT32


def test_a_node_that_does_nothing_at_small_sizes_stays(tmp_path):
    text = """(float[n, 4] x) => (float[k, 4] y, float[k, 4] z) {
        h = Relu(x) same = Cast<to = 1>(h) cut = Slice(same, zero, most)
        y = Softsign(cut) z = Slice(h, zero, most) }"""
    model = parsed(text, zero=[0], most=[40])
    for change in (in_float16, without("softsign")):
        edited = written(edit(model, change), tmp_path)
        assert {"SAME", "CUT", "Z"} <= operators(edited).keys()
        assert_in_place(model, edited, [{"n": 3}, {"n": 50}])


def test_what_was_folded_at_load_is_still_computed_from_the_sizes(tmp_path):
    text = """(float[n, 4] x) => (float[n, n] y) {
        h = Transpose(x) square = MatMul(x, h) shape = Shape(square) length = Gather(shape, zero)
        steps = Range(zero, length, one) column = Unsqueeze(steps, axes) apart = Sub(steps, column)
        floats = Cast<to = 1>(apart) bias = Div(floats, eight) y = Add(square, bias) }"""
    model = parsed(text, zero=0, one=1, axes=[1], eight=8.0)
    edited = written(edit(model, in_float16), tmp_path)
    assert operators(model).items() <= operators(edited).items()
    assert_in_place(model, edited, [{"n": 1}, {"n": 70}])
    assert float_types(read_back(edited, {"n": 70})) == {"float16"}


def test_masks_that_follow_the_length_hold_at_any(tmp_path):
    text = """(float[n, 4] x, bool[n] keep) => (float[n, n] y) {
        h = Transpose(x) square = MatMul(x, h) shape = Shape(square) all = Expand(least, shape)
        causal = Trilu(all, one) early = Add(square, causal) window = Trilu<upper = 0>(all, far)
        near = Add(early, window) scores = Where(keep, near, least) y = Softmax(scores) }"""
    model = parsed(text, least=-1e30, one=1, far=-40)
    sets = [draw(model, {"n": n}) for n in (4, 6)]
    context, path = ml.create_context(device_type="npu:float16"), tmp_path / "adapted.onnx"
    report = adapt(Model(model), context, sets).export(path)
    assert "mask" in {change["kind"] for change in report["changes"]}
    for n in (1, 9, 70):
        assert_in_place(model, onnx.load(path), [{"n": n}], keep=np.arange(n) % 3 > 0)


@pytest.mark.parametrize(
    ("lacking", "opset", "text"),
    [
        ("softmax", 11, "(float[n, m] x) => (float[n, m] y) { y = Softmax(x) }"),
        ("reduceMean", 13, "(float[n, m] x) => (float[n, 1] y) { y = ReduceMean<axes = [1]>(x) }"),
        ("gemm", 11, "(float[n, m] x) => (float[n, n] y) { y = Gemm<transB = 1>(x, x) }"),
        ("matmul", 17, "(float[n, m, 4] x) => (float[n, m, 4] y) { y = MatMul(x, w) }"),
        ("slice", 14, "(float[n, m] x) => (float[k, m] y) { y = Slice(x, one, most) }"),
        ("pad", 18, "(float[n, m] x) => (float[p, q] y) { y = Pad(x, pads) }"),
        ("split", 13, "(float[n, 4] x) => (float[n, 2] y) { a, y = Split<axis = 1>(x) }"),
        (
            "greaterOrEqual",
            21,
            "(float[n] x, float[n] z) => (bool[n] y) { y = GreaterOrEqual(x, z) }",
        ),
        ("sigmoid", 23, "(float[n, m] x) => (float[n, m] y) { y = Sigmoid(x) }"),
    ],
)
def test_a_replaced_node_holds_at_any_size_in_the_same_opset(tmp_path, lacking, opset, text):
    model = parsed(text, opset, w=WEIGHTS, pads=[1, 0, 0, 2], one=[1], most=[1000])
    edited = written(edit(model, without(lacking)), tmp_path)
    assert edited.opset_import == model.opset_import
    assert_in_place(model, edited, [{"n": 2, "m": 1}, UNSEEN[1]], tolerance=1e-5)
    sizes = {name: UNSEEN[1][name] for name in open_model_file(model).free_dimensions}
    assert lacking not in {node.op.name for node in read_back(edited, sizes).nodes}


def test_a_node_whose_form_depends_on_a_size_asks_for_it(tmp_path):
    model = parsed("(float[n, m] x) => (float[n, m] y) { y = CumSum(x, one) }", one=1)
    with pytest.raises(NotSupportedError, match=r"'Y'.* --dim n=N --dim m=N"):
        edit(model, without("cumulativeSum"))
    edited = written(edit(model, without("cumulativeSum"), fixed={"m": 5}), tmp_path)
    assert_agree(model, edited, {"n": 9, "m": 5})


def test_a_size_that_bends_is_not_guessed():
    text = """(float[n] x) => (float[k] y) {
        length = Shape(x) lack = Sub(least, length) more = Max(lack, zero)
        pads = Concat<axis = 0>(zero, more) y = Pad(x, pads) }"""
    with pytest.raises(NotSupportedError, match="--dim n=N"):
        edit(parsed(text, least=[40], zero=[0]), without("pad"))


STEPS = {
    "a quotient": "top = Div(length, period)",
    "a remainder": "top = Mod(length, period)",
    "a comparison": "is = Equal(length, period) top = Cast<to = 7>(is)",
    "a truncation": "f = Cast<to = 1>(length) part = Mul(f, small) top = Cast<to = 7>(part)",
    "a maximum": "top = Max(length, period)",
    "a table": "top = Gather(table, length)",
}
CLIPPED = """(float[n, 6] x) => (float[n, 6] y) {
    shape = Shape(x) length = Gather(shape, axis) %s
    bound = Cast<to = 1>(top) y = Clip(x, bound) }"""


@pytest.mark.parametrize("name", STEPS)
def test_a_number_that_steps_with_a_free_size_is_not_frozen(tmp_path, name):
    def model(axis):
        table = np.arange(99) // 64
        return parsed(CLIPPED % STEPS[name], axis=axis, period=64, small=1 / 64, table=table)

    with pytest.raises(NotSupportedError, match="--dim n=N"):
        edit(model(0), without("clamp"))
    assert_in_place(model(1), written(edit(model(1), without("clamp")), tmp_path), [{"n": 64}])


def test_an_exact_quotient_follows_the_size(tmp_path):
    model = parsed(CLIPPED % "all = Size(x) top = Div(all, length)", axis=0)
    assert_in_place(model, written(edit(model, without("clamp")), tmp_path), [{"n": 64}])


LONG = "length = Shape(x) long = Greater(length, limit) "
FLAGGED = (
    " y = If(flag) <then_branch = a () => (u) {u = Neg(z)}, else_branch = b () => (v) {v = Abs(z)}>"
)
ASSUMED = {
    "a count of steps": (
        """length = Size(x) count = Div(length, limit) steps = Add(count, unit)
        y = Loop(steps, , x) <body = f (int64 i, bool go, float[n] a) => (bool on, float[n] b) {
            on = Identity(go) large = Mul(a, ten) square = Mul(large, large) b = Sqrt(square) }>""",
        "--dim n=N",
    ),
    "an exponent in a function": (
        LONG + "power = Where(long, one, two) a = Mul(x, ten) b = local.Raise(a, power) y = Log(b)",
        "--dim n=N",
    ),
    "an exponent": (
        LONG + "power = Where(long, one, two) a = Mul(x, ten) b = Pow(a, power) y = Log(b)",
        "--dim n=N",
    ),
    "a slice": ("p = Softmax(x) head = Slice(p, zeros, limits) y = Log(head)", "--dim n=N"),
    "a tail": (
        "p = Softmax(x) t = Slice(p, limits, far) j = Concat<axis = 0>(p, t) y = Log(j)",
        "--dim n=N",
    ),
    "no step": (
        """length = Size(x) steps = Div(length, limit) p = Softmax(x)
        j = Loop(steps, , p) <body = f (int64 i, bool go, float[n] a) => (bool on, float[n] b) {
            on = Identity(go) b = Sqrt(a) }> y = Log(j)""",
        "--dim n=N",
    ),
    "no padding": (
        """length = Shape(x) more = Div(length, limit) pads = Concat<axis = 0>(zeros, more)
        a = Mul(x, ten) square = Mul(a, a) j = Pad(square, pads, two) y = Sqrt(j)""",
        "--dim n=N",
    ),
    "an exponent from a flag": (
        "power = Where(flag, two, one) a = Mul(x, ten) b = Pow(a, power) z = Log(b)" + FLAGGED,
        "the input 'flag'",
    ),
    "a mask from a flag": (
        "mask = Where(flag, fill, one) a = Add(x, mask) p = Softmax(a) z = Log(p)" + FLAGGED,
        "the input 'flag'",
    ),
}


@pytest.mark.parametrize("name", ASSUMED)
def test_what_holds_only_for_the_sets_is_not_written(tmp_path, name):
    body, words = ASSUMED[name]
    numbers = {"one": 1.0, "two": 2.0, "ten": 10.0, "fill": -1e9, "unit": 1, "limit": 60}
    text = "(float[n] x, bool flag) => (float[k] y) { %s }"
    model = parsed(
        text % body,
        21,
        "def Raise (a, p) => (b) { b = Pow(a, p) }",
        zeros=[0],
        limits=[60],
        far=[999],
        **numbers,
    )
    inputs = {"x": np.float32([1, 3, 40, 9]), "flag": np.array(True)}
    result = adapt(Model(model), ml.create_context(device_type="npu:float16"), inputs)
    with pytest.raises(NotSupportedError, match=words):
        result.export(tmp_path / "adapted.onnx")


def test_an_input_whose_default_was_converted_is_named():
    model = parsed("(float[n] x, float gain) => (float[n] y) { y = Mul(x, gain) }", gain=2.0)
    assert "the default of the input 'gain' was converted" in edit(model, in_float16).notes[0]


def test_a_cache_that_may_be_empty_is_not_cast(tmp_path):
    text = """(float[n, 4] x, float[m, 4] past) => (float[k, 4] present, float[k, 4] y) {
        h = MatMul(x, w) old = Concat<axis = 0>(past) present = Concat<axis = 0>(old, h)
        y = MatMul(present, w) }"""
    model, context = parsed(text, w=WEIGHTS), ml.create_context(device_type="npu")
    sets = [draw(model, {"n": n, "m": m}) for n, m in ((5, 0), (1, 5))]
    adapt(Model(model), context, sets, True).export(path := tmp_path / "adapted.onnx")
    edited = onnx.load(path)
    assert [node.name for node in edited.graph.node if {"past", "old"} & {*node.input}] == [
        "OLD",
        "PRESENT",
    ]
    assert weights_of(edited)["w"].dtype == np.float16
    assert_in_place(model, edited, [{"n": 3, "m": 0}, {"n": 1, "m": 9}])
    assert adapt(Model(path), context, sets, True).to_dict()["changes"] == []


def test_indices_that_come_from_the_sizes_alone_stay_exact(tmp_path):
    text = """(float[n, 4] x) => (float[n, 4] y) {
        shape = Shape(x) length = Gather(shape, zero) end = Add(length, one)
        steps = Range(one, end, one) floats = Cast<to = 1>(steps) logs = Log(floats)
        levels = Div(logs, base) buckets = Cast<to = 7>(levels) bias = Gather(w, buckets)
        y = Add(x, bias) }"""
    model, context = (
        parsed(text, w=WEIGHTS, zero=0, one=1, base=np.log(3.9999)),
        ml.create_context(device_type="npu"),
    )
    adapt(Model(model), context, [draw(model, {"n": 3})], True).export(path := tmp_path / "a.onnx")
    assert weights_of(onnx.load(path))["w"].dtype == np.float16
    assert_in_place(model, onnx.load(path), [{"n": 70}])


def test_a_replacement_does_not_bake_in_an_input():
    model = parsed("(float[3, 3] x, int64 axis) => (float[3, 3] y) { y = CumSum(x, axis) }")
    with pytest.raises(NotSupportedError, match="depends on the input 'axis'"):
        edit(model, without("cumulativeSum"), baked=[{"axis": np.array(1)}])


def test_a_later_opset_is_taken_only_if_an_edit_needs_it(tmp_path):
    text = """(float[n, m, 4] x) => (float[n, 1, 2] y) {
        a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) gelu = Mul(d, half)
        rows = Softmax<axis = 1>(gelu) last = Softmax<axis = 2>(rows)
        wide = Unsqueeze<axes = [0]>(last) narrow = local.Drop(wide)
        mean = ReduceMean<axes = [1]>(narrow) y, rest = Split<axis = 2>(mean) }"""
    drop = "def Drop (x) => (y) { y = Squeeze<axes = [0]>(x) }"
    model = parsed(text, 11, drop, root=np.sqrt(2), one=1.0, half=0.5)
    result = edit(model, lambda graph: with_patterns_joined(graph, lambda node: True))
    assert result.notes[0] == "the opset went from 11 to 20, for Gelu"
    edited = written(result, tmp_path)
    assert {"ROWS", "LAST", "WIDE", "MEAN", "Y"} <= operators(edited).keys()
    assert_in_place(model, edited, tolerance=1e-5)


def test_only_a_call_that_needs_edits_is_inlined(tmp_path):
    text = "(float[n, 4] x) => (float[n, 4] y) { h = local.Layer(x, w) y = local.Layer(h, w) }"
    model = parsed(text, 21, "def Layer (x, w) => (y) { h = MatMul(x, w) y = Relu(h) }", w=WEIGHTS)
    edited = written(edit(model, scaled("H/h", -3)), tmp_path)
    assert [node.op_type for node in edited.graph.node] == ["MatMul", "Mul", "Relu", "Layer"]
    assert edited.functions == model.functions
    assert_in_place(model, edited)


SWITCH = """(float[n, 4] x, bool flag) => (float[n, 4] y) {
    outer = MatMul(x, w)
    chosen = If(flag) <
        then_branch = yes () => (float[n, 4] a) { a = MatMul(outer, w) },
        else_branch = no () => (float[n, 4] b) { c = MatMul(x, w) b = Add(c, outer) } >
    y = Relu(chosen) }"""
FLAGS = [{"flag": np.array(flag)} for flag in (True, False)]


@pytest.mark.parametrize("label", ["OUTER", "A", "C"])
@pytest.mark.parametrize("baked", [FLAGS, FLAGS[::-1], FLAGS[:1], FLAGS[1:]])
def test_both_branches_stay_and_those_that_were_taken_are_edited(tmp_path, label, baked):
    model = parsed(SWITCH, w=WEIGHTS)
    result = edit(model, lambda graph: in_float16(scaled(label, -3)(graph)), baked=baked)
    assert sum("was not adapted" in note for note in result.notes) == 2 - len(baked)
    edited = written(result, tmp_path)
    assert operators(model).items() <= operators(edited).items()
    for flag in FLAGS:
        assert_in_place(model, edited, **flag)
    for flag in baked:
        assert float_types(read_back(edited, {"n": 3}, **flag)) == {"float16"}


def test_a_branch_that_gives_a_constant_is_not_taken_for_good(tmp_path):
    text = """(float[n, 4] x, bool flag) => (float[n, 4] y) {
        gain = If(flag) <
            then_branch = yes () => (float a) { a = Identity(two) },
            else_branch = no () => (float b) { b = Identity(three) } >
        y = Mul(x, gain) }"""
    model = parsed(text, two=2.0, three=3.0)
    edited = written(edit(model, in_float16, baked=FLAGS[:1]), tmp_path)
    assert_in_place(model, edited, **FLAGS[1])


def test_a_branch_that_passes_a_value_on_is_not_taken_for_good(tmp_path):
    model = parsed(SWITCH.replace("MatMul(outer, w)", "Dropout(outer)"), w=WEIGHTS)
    edited = written(edit(model, in_float16, baked=FLAGS[:1]), tmp_path)
    for flag in FLAGS:
        assert_in_place(model, edited, **flag)


BODIES = {
    "Loop": """(float[n, 4] x) => (float[n, 4] y) {
        y = Loop(three, , x) <
            body = step (int64 i, bool c, float[n, 4] s) => (bool d, float[n, 4] t)
            { d = Identity(c) h = MatMul(s, w) t = Tanh(h) }> }""",
    "Scan": """(float[4] first, float[n, 4] x) => (float[4] last, float[n, 4] y) {
        last, y = Scan(first, x) <num_scan_inputs = 1,
            body = step (float[4] s, float[4] row) => (float[4] t, float[4] u)
            { k = Constant<value = float {0.3}>() h = Mul(s, k) t = Add(h, row) u = Tanh(t) }> }""",
    "If": SWITCH.replace(", bool flag", "").replace(
        "chosen =", "total = ReduceSum<keepdims = 0>(x) flag = Greater(total, limit) chosen ="
    ),
}


@pytest.mark.parametrize("op_type", BODIES)
def test_a_body_takes_float16_in_place(tmp_path, op_type):
    model = parsed(BODIES[op_type], w=WEIGHTS / 2, three=3, limit=15.0)
    edited = written(edit(model, in_float16), tmp_path)
    assert operators(model).items() <= operators(edited).items()
    assert_in_place(model, edited)
    assert float_types(read_back(edited, {"n": 3})) == {"float16"}


@pytest.mark.parametrize(("op_type", "label"), [("Loop", "H"), ("If", "A"), ("If", "C")])
def test_a_scale_in_a_body(tmp_path, op_type, label):
    model = parsed(BODIES[op_type], w=WEIGHTS / 2, three=3, limit=15.0)
    edited = written(edit(model, scaled(label, -3)), tmp_path)
    assert any((x == np.float32(WEIGHTS / 16)).all() for x in weights_of(edited).values() if x.ndim)
    assert ("If" in operators(edited).values()) == (op_type == "If")
    assert_in_place(model, edited)


def test_external_data_stays_external_and_overwrites_no_stranger(tmp_path):
    text = "(float[n, 4] x) => (float[n, 400] y) { y = MatMul(x, w) }"
    source, path = tmp_path / "source.onnx", tmp_path / "edited.onnx"
    onnx.save(parsed(text, w=LARGE_WEIGHTS), source, save_as_external_data=True, location="w.bin")
    result = edit(source, in_float16)
    assert result.files(path) == [path, data := tmp_path / "edited.onnx.data"]
    assert_in_place(onnx.load(source), written(result, tmp_path))
    assert data.stat().st_size == LARGE_WEIGHTS.size * 2
    path.unlink()
    with pytest.raises(DataError, match="would overwrite"):
        result.write(path)


def test_an_old_model_that_lists_its_weights_as_inputs(tmp_path):
    model = parsed(LAYER.replace("x)", "x, float[4, 4] w)", 1), 8, w=WEIGHTS)
    model.ir_version = 3
    edited = written(edit(model, in_float16), tmp_path)
    assert [info.name for info in edited.graph.input] == ["x"]
    assert_agree(model, edited, {"n": 3})


def test_outputs_that_are_inputs_weights_or_each_other(tmp_path):
    text = """(float[n, 4] x) => (float[n, 4] x, float[4, 4] w, float[n, 4] y, float[n, 4] z) {
        y = MatMul(x, w) z = Dropout(y) }"""
    model = parsed(text, w=WEIGHTS)
    assert_in_place(model, written(edit(model, in_float16), tmp_path))


def test_nodes_without_names_get_none(tmp_path):
    model = parsed(LAYER, w=WEIGHTS)
    for node in all_nodes(model.graph):
        node.name = ""
    edited = written(edit(model, in_float16), tmp_path)
    assert [node.name for node in edited.graph.node if node.op_type != "Cast"] == ["", ""]


def test_telling_sizes_keep_a_sum_and_are_otherwise_all_different():
    file = open_model_file(parsed("(float[3, seq, total, past] x) => (float y) { y = Relu(x) }"))
    seen = [{"seq": 16, "total": 16, "past": 0}]
    found = telling_sizes(file, seen, {}, lambda sizes: sizes["total"] >= sizes["seq"])
    assert len(found) == 3
    assert all(sizes["total"] == sizes["seq"] + sizes["past"] for sizes in found)
    assert all(len({0, 1, 3, *sizes.values()}) == 6 for sizes in found)


def test_telling_sizes_keep_to_what_the_model_takes():
    file = open_model_file(parsed("(float[n, side] x) => (float y) { y = Relu(x) }"))
    found = telling_sizes(file, [{"n": 1, "side": 224}], {}, lambda s: s["side"] % 32 == 0)
    assert [len({sizes[name] for sizes in found}) for name in ("n", "side")] == [3, 3]
    found = telling_sizes(file, [{"n": 1, "side": 224}], {}, lambda s: s["side"] == 224)
    assert [len({sizes[name] for sizes in found}) for name in ("n", "side")] == [3, 1]
