"""An adapted graph holds on all of the range that its report states, or none is made."""

import json
import os
import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.adaptation.test_float16 import NORMS, adapted, number
from tests.helpers.graphs import build
from tests.helpers.onnx_models import make_model
from webnn_py import MLGraphBuilder, NotSupportedError, ValidationError, adapt, load, ml
from webnn_py.adaptation.overflows import OverflowSearch
from webnn_py.adaptation.plans import AdaptationPlan
from webnn_py.api.graph import source_of
from webnn_py.devices import open_device
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.subjects import WideSubject

GRAPHS = int(os.environ.get("WEBNN_TEST_GRAPHS", 150))
SMALL = {"x": np.int64([5, 4000, 17])}


def without_int64(folder, operators=None):
    """A target that lacks it in those operators, or everywhere."""
    limits = ml.create_context().op_support_limits()
    for name in operators or [name for name, entry in limits.items() if isinstance(entry, dict)]:
        for row in [limits[name]] if "dataTypes" in limits[name] else limits[name].values():
            row["dataTypes"] = [t for t in row["dataTypes"] if "64" not in t]
    (path := folder / f"{len(operators or ())}.json").write_text(json.dumps(limits))
    return f"npu:{path}"


@pytest.fixture
def like_chromium(tmp_path):
    device = without_int64(tmp_path, ["div", "argMax", "argMin", "sign", "clamp", "abs", "pow"])
    limits = json.loads((path := Path(device.removeprefix("npu:"))).read_text())
    limits["argMax"]["output"]["dataTypes"].append("int64")  # Only its input is narrow there.
    path.write_text(json.dumps(limits))
    return device


def test_onnx_has_no_arg_max_for_a_target_whose_indices_are_int32(tmp_path, cli):
    inputs = {"x": np.float32([1, 5, 2])}
    onnx.save(make_model([make_node("ArgMax", ["x"], ["y"])], inputs, ["y"]), "m.onnx")
    command = "adapt", "m.onnx", "--device", without_int64(tmp_path, ["argMax"]), "-o"
    status, out, _ = cli(*command, "fit.onnx")
    assert status == 1 and ".safetensors or .mjs" in out and not Path("fit.onnx").exists()
    assert cli(*command, "fit.safetensors")[0] == 0


@pytest.mark.parametrize(
    ("nodes", "x", "expected"),
    [
        ([("Div", "x", "1000")], [3_000_000_000, 7, 1999], [3_000_000, 0, 1]),
        ([("Mul", "x", "31337"), ("Mod", "y0", "1000")], [70_000, 1, 3], [0, 337, 11]),
        ([("ArgMax", "x")], [1, 3_000_000_000, 7], [1]),
    ],
)
def test_small_values_are_no_reason_to_narrow(nodes, x, expected, like_chromium, cli):
    made = [make_node(op, operands, [f"y{i}"]) for i, (op, *operands) in enumerate(nodes)]
    constants = {name: np.int64(name) for name in ("1000", "31337")}
    onnx.save(make_model(made, SMALL, made[-1].output, constants), "m.onnx")
    np.savez("small.npz", **SMALL)
    command = "adapt", "m.onnx", "--device", like_chromium, "--input", "small.npz", "-o", "fit.onnx"
    status, out, _ = cli(*command)
    assert status == 1 and "--range x=5:4000\n" in out and not Path("fit.onnx").exists()
    assert cli(*command, "--range", f"x=-{max(x)}:{max(x)}")[0] == 1

    status, out, _ = cli(*command, *shlex.split(re.search("--range .*", out)[0]))
    assert status == 0 and "x: 5 to 4000" in out
    assert cli(*command, "--range=x=0:60000")[0] == 0
    context, inputs = ml.create_context(), {"x": np.int64([60_000, 59_999, 0])}
    actual, original = (context.compute(load(f, context), inputs) for f in ("fit.onnx", "m.onnx"))
    np.testing.assert_equal(actual, original)
    (wide,) = context.compute(load("m.onnx", context), {"x": np.int64(x)}).values()
    assert wide.tolist() == expected


def test_only_the_inputs_that_need_a_range_are_named(tmp_path):
    def make(b, ids, mask, kinds):
        rows = b.gather(b.constant(np.arange(9, dtype="f")), b.add(ids, b.mul(kinds, kinds)))
        return b.mul(rows, b.cast(b.cumulative_sum(mask, 0), "float32"))

    inputs = {"ids": np.int64([3, 8]), "mask": np.int64([1, 1]), "kinds": np.int64([2, 0])}
    graph, context = (
        build("cpu", make, **inputs)[1],
        ml.create_context(device_type=without_int64(tmp_path)),
    )
    with pytest.raises(NotSupportedError, match="\n  --range mask=1:1\n"):
        adapt(graph, context, inputs)
    with pytest.raises(NotSupportedError, match="\n  --range mask=LOW:HIGH\n"):
        adapt(graph, context)
    result = adapt(graph, context, ranges={"mask": (0, 1)})
    fed = {name: x.astype("int32") for name, x in inputs.items()}
    assert context.compute(result.graph, fed)["y"].tolist() == [7, 16]
    assert result.to_dict()["input_ranges"]["ids"] == [-(2**31), 2**31 - 1]


@pytest.mark.parametrize(
    "between",
    [
        lambda b, n: n,
        lambda b, n: b.clamp(n, min_value=0, max_value=8),
        lambda b, n: b.cumulative_sum(n, 0),
    ],
)
def test_an_index_that_was_a_float_needs_no_range(between, tmp_path):
    def make(b, x):
        return b.gather(b.constant(np.arange(9, dtype="f")), between(b, b.cast(x, "int64")))

    inputs, context = (
        {"x": np.float32([0, 0, 3.5])},
        ml.create_context(device_type=without_int64(tmp_path)),
    )
    graph = adapt(build("cpu", make, **inputs)[1], context).graph
    assert context.compute(graph, inputs)["y"].tolist() == [0, 0, 3]


def test_the_largest_row_of_a_table_has_room():
    table = np.ones((5000, 4), "f")
    table[4321] = 1000

    def make(b, ids):
        return b.reduce_l2(b.pow(b.gather(b.constant(table), ids), number(b, 2)), axes=[1])

    context, graph, _ = adapted(make, "npu", [{"ids": np.int32([1, 2])}], float16=True)
    y = context.compute(graph, {"ids": np.int32([4321, 0])})["y"]
    np.testing.assert_allclose(y, [2e6, 2], rtol=0.01)


def test_an_index_that_was_divided_is_not_only_an_index(tmp_path):
    def make(b, x):
        places = b.div(b.mul(x, b.constant(np.int64(10**6))), b.constant(np.int64(10**9)))
        return b.gather(b.constant(np.arange(9, dtype="f")), places)

    context = ml.create_context(device_type=without_int64(tmp_path))
    with pytest.raises(NotSupportedError, match="--range x=1:2"):
        adapt(build("cpu", make, **SMALL)[1], context, {"x": np.int64([1, 2, 1])})


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        (lambda b, x: b.clamp(x, min_value=-90, max_value=90), [12, -12, 0]),
        (lambda b, x: b.floor(b.mul(b.sigmoid(x), number(b, 255))), [36, 0, 0]),
    ],
)
def test_a_range_may_follow_from_the_operators(bound, expected, like_chromium):
    def make(b, x):
        return b.div(b.cast(bound(b, x), "int64"), b.constant(np.int64(7)))

    x, context = np.float32([1e30, -1e30, np.nan]), ml.create_context(device_type=like_chromium)
    graph = adapt(build("cpu", make, x=x)[1], context).graph
    assert context.compute(graph, {"x": x})["y"].tolist() == expected


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"z": (0, 9)}, "no input"),
        ({"x": (9, 0)}, "must run upwards"),
        ({"x": (0, 2**63)}, "fit int64"),
        ({"x": (0, 1.5)}, "a pair of integers"),
        ({"x": (0, 9)}, "its values run from 5 to 4000"),
        ({"f": (0, 9)}, "an integer input"),
        ([0, 9], "a mapping"),
    ],
)
def test_a_wrong_range_is_named(ranges, message):
    inputs = SMALL | {"f": np.ones(3, "f")}
    context, graph = build("cpu", lambda b, x, f: b.add(b.cast(x, "float32"), f), **inputs)
    with pytest.raises(ValidationError, match=message):
        adapt(graph, context, inputs, ranges=ranges)


def test_the_report_says_how_small_the_inputs_must_be(cli):
    x = np.linspace(-1e-4, 2e-4, 16, dtype="f").reshape(1, 16)

    def make(b, x):
        return b.div(x, b.sqrt(b.reduce_mean(b.mul(x, x))))

    build("cpu", make, x=x)[1].save("g.safetensors")
    np.save("x.npy", x)
    command = "adapt", "g.safetensors", "--device", "npu:float16", "-o", "h.safetensors"
    status, out, _ = cli(*command, "--input", "x.npy")
    assert status == 0 and "x: -0.0001 to 0.0002" in out
    status, _, errors = cli(*command[:2], "--device=npu", "--float16", "-o", "none.onnx")
    assert status == 2 and "--input" in errors and not Path("none.onnx").exists()


def test_a_sum_has_room_for_the_corners_of_the_range():
    """Its terms cancel on the given inputs, so that those show a fiftieth of what it can reach."""
    sets = [{"x": x} for x in np.random.default_rng(0).uniform(-99, 99, (3, 2, 4096)).astype("f")]

    def make(b, x):
        return b.tanh(b.div(b.reduce_sum(x, axes=[1]), number(b, 200_000)))

    context, graph, report = adapted(make, sets=sets)
    high = report["input_ranges"]["x"][1]
    y = context.compute(graph, {"x": np.full((2, 4096), high, "f")})["y"]
    assert high > 98 and abs(y - np.tanh(high * 4096 / 200_000)).max() < 0.002


def test_the_stated_range_is_drawn_in_where_its_corners_overflow():
    sets = [{"x": x} for x in np.random.default_rng(0).uniform(-1, 1, (3, 4, 32)).astype("f")]

    def make(b, x):
        return b.log(b.abs(b.exp(b.reduce_sum(x, axes=[1]))))  # abs keeps the two from joining.

    with pytest.warns(UserWarning, match="exp #1 overflows on some inputs"):
        _, _, report = adapted(make, sets=sets)
    assert 0.1 < report["input_ranges"]["x"][1] < np.log(65504) / 32


@pytest.mark.parametrize(("reach", "share"), [(1000, 1), (3000, 1 / 2)])
def test_probes_that_were_measured_run_again_only_if_they_overflow(reach, share, monkeypatch):
    """32 times 3000 is past float16, and half of that is not."""
    x = np.float32([[reach, -reach] * 16])
    graph = source_of(build("cpu", lambda b, x: b.reduce_sum(x, axes=[1]), x=x)[1])
    evidence, runs = Evidence(InputSets.of(graph, [{"x": x}])), []
    evidence.sizes(AdaptationPlan().applied)
    watched = WideSubject.watched
    monkeypatch.setattr(WideSubject, "watched", lambda *given: runs.append(0) or watched(*given))
    with np.errstate(all="ignore"):
        box = OverflowSearch(AdaptationPlan().on(open_device("npu:float16")), evidence).safe_box()
    assert box["x"].high == share * reach and bool(runs) == (share < 1)


def float_step(random, b, x, fill):
    """A new value. Large constants come as thresholds, sentinels, factors and masks."""
    large = number(b, random.choice([7e4, 99_999, 1e6, 1e9, 1e20]) * random.choice([-1, 1]))
    weights = b.constant((random.normal(size=(8, 8)) * random.choice([0.3, 30])).astype("f"))
    return random.choice(
        [
            lambda: b.add(x, b.relu(b.sub(x, b.abs(large)))),
            lambda: b.where(b.equal(x, large), number(b, 0), x),
            lambda: b.where(b.greater(x, large), x, b.neg(x)),
            lambda: b.max(x, b.neg(b.abs(large))),
            lambda: b.div(b.mul(x, number(b, 1e6)), number(b, 3e5)),
            lambda: b.matmul(x, weights),
            lambda: b.mul(x, x),
            lambda: NORMS[random.choice(["div", "pow"])](b, x),
            lambda: b.mul(x, b.softmax(b.add(b.tanh(x), fill), 1)),
        ]
    )()


def integer_step(random, b, n, first):
    k = b.constant(np.int64(random.choice([3, 1000, 31_337, -70_000, 2**31])))
    return random.choice(
        [
            *(lambda f=f: f(n, k) for f in (b.add, b.mul, b.div, b.max, b.min)),
            *(lambda f=f: f(n, first) for f in (b.sub, b.mul)),
            lambda: b.sub(n, b.mul(b.div(n, k), k)),
            lambda: b.where(b.greater(n, k), n, first),
            lambda: b.cumulative_sum(n, 0),
            lambda: b.abs(n),
            lambda: b.add(n, b.cast(b.arg_max(n, 0), "int64")),
        ]
    )()


def random_graph(random):
    b = MLGraphBuilder(ml.create_context(device_type="reference"))
    x, n = b.input("x", [4, 8], "float32"), b.input("n", [4], "int64")
    hidden = b.cast(b.input("hidden", [4, 8], "uint8"), "float32")
    fill, first = b.mul(hidden, number(b, random.choice([-1e5, -1e9, -3.4e38]))), n
    for _ in range(random.integers(1, 4)):
        x, n = float_step(random, b, x, fill), integer_step(random, b, n, first)
    return b.build({"y": x, "m": n})


def within(random, descriptor, low, high):
    """Anywhere in the range, at its ends, or at one end."""
    is_float = descriptor.data_type == "float32"
    draw = random.uniform if is_float else lambda *given: random.integers(*given, endpoint=True)
    choices = [
        lambda: draw(low, high, descriptor.shape),
        lambda: random.choice([low, high], descriptor.shape),
        lambda: np.full(descriptor.shape, random.choice([low, high])),
    ]
    return random.choice(choices)().astype(descriptor.data_type)


def outcome(seed, targets):
    random = np.random.default_rng(seed)
    graph, size, reach = (
        random_graph(random),
        random.choice([1e-3, 1, 300]),
        10 ** random.integers(1, 7),
    )
    small = {
        "x": lambda: (random.normal(size=(4, 8)) * size).astype("f"),
        "n": lambda: random.integers(0, 10, 4),
        "hidden": lambda: np.uint8(np.arange(32).reshape(4, 8) % 3 == 0),
    }
    sets = [{name: small[name]() for name in graph.inputs} for _ in range(4)]
    device, float16 = targets[seed % len(targets)]
    context = ml.create_context(device_type=device)
    try:
        ranges = {"n": (-int(reach), int(reach))} if random.random() < 0.7 else None
        result = adapt(graph, context, sets, float16, ranges=ranges)
    except NotSupportedError:
        return "refused"
    # Where the report states no range, anything goes.
    stated = {"x": (-1e4 * size, 1e4 * size), "n": (-(2**40), 2**40), "hidden": (0, 1)}
    stated |= result.to_dict()["input_ranges"]
    for _ in range(30):
        inputs = {k: within(random, d, *stated[k]) for k, d in graph.inputs.items()}
        expected = graph._context.compute(graph, inputs)
        fed = {k: x.astype(result.graph.inputs[k].data_type) for k, x in inputs.items()}
        actual = context.compute(result.graph, fed)
        np.testing.assert_array_equal(actual["m"], expected["m"])
        # Magnified rounding is within this, and an overflow or a wrong branch is not.
        bound = (
            0.1 * np.abs(expected["y"]).max()
            + 1e-3 * np.abs(graph._context.compute(graph, sets[0])["y"]).max()
        )
        np.testing.assert_allclose(actual["y"], expected["y"], 0, bound)
    return "adapted" if result.to_dict()["changes"] else "unchanged"


@pytest.mark.parametrize("part", range(2))
def test_random_graphs_hold_on_all_of_the_stated_range(part, tmp_path, like_chromium):
    targets = [("npu", True), ("npu:float16", False), (like_chromium, True), (like_chromium, False)]
    targets.append((without_int64(tmp_path), False))
    counts = Counter()
    for seed in range(part, GRAPHS, 2):
        try:
            counts[outcome(seed, targets)] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    print(dict(counts))
    assert counts["adapted"] > counts["refused"]
