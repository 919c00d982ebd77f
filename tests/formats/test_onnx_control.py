"""Loop, and If on data, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from tests.helpers.onnx_models import free_model, run_peer
from webnn_py import NotSupportedError, load, ml, onnx_backend
from webnn_py.api.graph import source_of
from webnn_py.formats.onnx import control

X = np.float32([1, -2, 3])
LOOP = """(float[3] x) => (float[3] y, float[?, 3] all, int64[?] counts)
<int64 three = {3}, int64 many = {9223372036854775807}, int64 one = {1}, bool yes = {1}> {
    y, all, counts = Loop(%s, x) <body = b (int64 i, bool c, float[3] s) => (
        bool on, float[3] t, float[3] u, int64 j) <float[3] w = {2, 3, 4}> {
        on = %s
        f = Cast<to = 1>(i)
        scaled = Mul(s, w)
        t = Add(scaled, f)
        u = Sub(t, x)
        j = Add(i, one)
    }>
}"""
# Each branch gives NaN or infinity, divides by zero or indexes out of range where it is not taken.
GUARDED = """(float[3] x, int64[2] k) => (float[3] y, int64[2] n, bool[3] b)
<float zero = {0}, int64 none = {0}, int64[3] table = {7, 4000000000, 9}> {
    least = ReduceMin<keepdims = 0>(x)
    positive = Greater(least, zero)
    y, n, b = If(positive) <
        then_branch = t () => (float[3] p, int64[2] q, bool[3] r) {
            p = Log(x)
            q = Gather(table, k)
            r = Greater(p, zero)
        },
        else_branch = e () => (float[3] p, int64[2] q, bool[3] r) {
            p = Exp(x)
            lowest = ReduceMin<keepdims = 1>(k)
            divides = Greater(lowest, none)
            q = If(divides) <then_branch = tt () => (int64[2] a) { a = Div(big, k) },
                             else_branch = ee () => (int64[2] a) { a = Neg(k) }>
            r = Less(x, zero)
        }>
}"""
CHOICE = """(float[3] x, bool flag) => (float[?] y) <float zero = {0}> {
    total = ReduceSum<keepdims = 0>(x)
    positive = Greater(total, zero)
    y = If(%s) <then_branch = t () => (float[?] p) { p = Neg(x) },
                else_branch = e () => (float[?] q) { q = %s }>
}"""


def assert_agrees(model, inputs, actual):
    for ours, theirs in zip(actual, run_peer(model, inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, strict=True)


def graph_of(model, **options):
    return source_of(load(model, ml.create_context(), **options))


@pytest.mark.parametrize(
    ("head", "condition"),
    [
        ("three, yes", "Identity(c)"),
        ('three, ""', "Identity(yes)"),
        ('three, ""', "Less(i, one)"),
        ("many, yes", "Less(i, three)"),
        ('"", yes', "Less(i, three)"),
        ("one, yes", "Less(f0, f0)"),
    ],
)
def test_a_loop_with_a_fixed_count_is_unrolled(head, condition):
    text = (LOOP % (head, condition)).replace("on =", "f0 = ReduceSum<keepdims = 0>(s) on =")
    model = free_model(text)
    assert_agrees(model, {"x": X}, onnx_backend.run_model(model, [X]))


def test_a_loop_of_no_steps_gives_its_first_values():
    model = free_model(LOOP % ("none, yes", "Identity(c)"), none=np.int64(0))
    with pytest.raises(NotSupportedError, match="makes no step"):
        graph_of(model)
    del model.graph.output[1:]
    assert_agrees(model, {"x": X}, onnx_backend.run_model(model, [X]))


def test_the_steps_of_a_loop_share_origins_and_weights():
    graph = graph_of(free_model(LOOP % ("three, yes", "Identity(c)")))
    products = [node for node in graph.nodes if node.op.name == "mul"]
    assert [node.origin.in_file.path for node in products] == [(0, "body", 2)] * 3
    assert {node.outputs[0].origin for node in products} == {((0, "body"), "scaled")}
    assert [w.origin for w in {node.inputs[1] for node in products}] == [((0, "body"), "w")]
    carried = [node.inputs[0].origin for node in products]
    assert carried == [((), "x"), ((0, "body"), "t"), ((0, "body"), "t")]
    assert graph.outputs["all"].origin == ((), "all")
    assert {n.origin.in_file.path for n in graph.nodes if n.op.name == "concat"} == {(0,)}


def test_a_loop_is_refused_for_the_true_reason(monkeypatch):
    text = (LOOP % ("three, yes", "Less(f0, f0)")).replace("on =", "f0 = ReduceSum(s) on =")
    with pytest.raises(NotSupportedError, match="the condition that ends it must be known") as e:
        graph_of(free_model(text))
    assert "bake" not in str(e.value) and "--via onnxruntime-web" in str(e.value)
    text = (LOOP % ("n, yes", "Identity(c)")).replace("(float[3] x)", "(float[3] x, int64 n)")
    with pytest.raises(NotSupportedError, match=r"(?s)number of steps.*bake in a value for n,"):
        graph_of(free_model(text))
    monkeypatch.setattr(control, "MAX_UNROLLED_NODES", 50)
    with pytest.raises(NotSupportedError, match="to 50 nodes in all"):
        graph_of(free_model(LOOP % ('"", yes', "Identity(c)")))


@pytest.mark.parametrize(
    ("x", "k"), [([1, 2, 300], [1, 0]), ([-1, 0, 2], [5, 90]), ([-1, 0, 2], [0, 90])]
)
def test_the_branch_that_is_not_taken_spoils_nothing(x, k, tmp_path):
    model = free_model(GUARDED, big=np.int64([2**40, 900]))
    inputs, context = {"x": np.float32(x), "k": np.int64(k)}, ml.create_context()
    graph = load(model, context)
    y, n, b = context.compute(graph, inputs).values()
    assert_agrees(model, inputs, [y, n, b.astype(bool)])
    graph.export(tmp_path / "m.onnx")
    assert_agrees(model, inputs, run_peer(onnx.load(tmp_path / "m.onnx"), inputs))


def test_both_branches_keep_their_origins():
    nodes = graph_of(free_model(CHOICE % ("positive", "Abs(x)"))).nodes[2:]
    assert [(n.op.name, n.origin.in_file.path, n.outputs[0].origin) for n in nodes] == [
        ("neg", (2, "then_branch", 0), ((2, "then_branch"), "p")),
        ("abs", (2, "else_branch", 0), ((2, "else_branch"), "q")),
        ("where", (2,), ((), "y")),
    ]


@pytest.mark.parametrize(
    ("condition", "other", "baked"),
    [
        ("flag", "Abs(x)", "flag"),
        ("positive", "Abs(x)", None),
        ("positive", "Concat<axis = 0>(x, x)", "x"),
        ("positive", "NonZero(x)", "x"),
    ],
)
def test_an_example_is_baked_in_for_a_switch_or_as_a_last_resort(cli, condition, other, baked):
    onnx.save(free_model(CHOICE % (condition, other)), "m.onnx")
    np.savez("in.npz", x=X, flag=np.array(True))
    status, out, _ = cli("run", "m.onnx", "--input", "in.npz", "-o", "y.npy")
    assert status == 0 and (np.load("y.npy") == -X).all()
    assert f"value given for {baked}," in out if baked else "baked" not in out


@pytest.mark.parametrize(("condition", "advised"), [("flag", True), ("positive", False)])
def test_baking_is_advised_for_controls_and_never_for_data(condition, advised):
    with pytest.raises(NotSupportedError, match=r"give float32 \[3\] and float32 \[6\]") as error:
        graph_of(free_model(CHOICE % (condition, "Concat<axis = 0>(x, x)")))
    assert ("to bake in a value for" in str(error.value)) == advised
    assert ("check MODEL --via onnxruntime-web" in str(error.value)) != advised


def test_baking_the_data_in_vain_does_not_hide_the_cause(cli):
    text = """(int64[1, n] ids) => (float[?] y) <float zero = {0}, float one = {1}> {
        lengths = Gather(table, ids)
        soft = Softplus(lengths)
        total = ReduceSum<keepdims = 0>(soft)
        y = Range(zero, total, one)
    }"""
    onnx.save(free_model(text, table=np.float32([1, 2, 3])), "m.onnx")
    np.save("ids.npy", np.int64([[0, 2]]))
    status, _, errors = cli("run", "m.onnx", "--input", "ids.npy")
    assert status == 2 and "from its data: ids" in errors and "bake" not in errors
