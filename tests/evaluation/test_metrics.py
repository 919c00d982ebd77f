"""Each metric against its definition, written with other libraries; and what is left out."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import distance
from scipy.special import rel_entr, softmax

from tests.comparison.test_verdicts import HALF, blamed, judge, number, rms
from tests.evaluation.test_default_metric import against, constant, off_by
from tests.helpers.graphs import build
from webnn_py import DataError, MLGraphBuilder, ValidationError, compare, ml

RANDOM = np.random.default_rng(0)
SETS = list(
    RANDOM.normal(size=(3, 2, 10, 7)).astype(np.float32)
    * np.float32([1, 2, 5])[:, None, None, None]
)
ERROR = RANDOM.normal(size=(2, 10, 7)) * 0.15
EXPECTED = np.reshape(SETS, (3, 20, 7)).astype(float)
ACTUAL = EXPECTED * (1 + ERROR.reshape(20, 7))
PAIRS = list(zip(ACTUAL.reshape(-1, 7), EXPECTED.reshape(-1, 7), strict=True))
DEFINITIONS = {
    "rms": np.sqrt(np.square(ACTUAL - EXPECTED).mean((1, 2)).max() / np.square(EXPECTED).mean()),
    "worst": (np.abs(ACTUAL - EXPECTED).max((1, 2)) / np.abs(EXPECTED).max((1, 2))).max(),
    "absolute": np.abs(ACTUAL - EXPECTED).max(),
    "cosine": np.mean([distance.cosine(a, y) for a, y in PAIRS]),
    "kl": np.mean([rel_entr(softmax(y), softmax(a)).sum() for a, y in PAIRS]),
    "top1": np.mean([a.argmax() != y.argmax() for a, y in PAIRS]),
}


@pytest.mark.parametrize("metric", DEFINITIONS)
def test_a_metric_is_what_its_definition_says(metric):
    error = DEFINITIONS[metric]
    found = against(*off_by(ERROR), SETS, metric=metric, max_error=error * 0.98)
    assert error > 0 and found["error"] == pytest.approx(error, rel=1e-4)
    assert found["verdict"] == "fail"
    assert against(*off_by(ERROR), SETS, metric=metric, max_error=error * 1.02)["verdict"] == "pass"


def test_kl_takes_what_a_softmax_gave_for_the_logits():
    found = against(*off_by(ERROR, lambda b, x: b.softmax(x, 2)), SETS, metric="kl")
    assert found["error"] == pytest.approx(DEFINITIONS["kl"], rel=1e-3)
    peaked = np.float32([[0, -30, 1]])  # float16 rounds its least share to zero.
    assert judge(lambda b, x: b.softmax(x, 1), peaked, metric="kl")["error"] < 1e-6


@pytest.mark.parametrize("metric", DEFINITIONS)
def test_a_new_nan_is_never_right(metric):
    broken = off_by([[np.nan, 0, 0]])
    assert against(*broken, np.float32([[3, 2, 1]]), metric=metric)["verdict"] == "fail"


def test_top1_counts_the_classes_that_the_graph_picked():
    found = against(*off_by(ERROR, lambda b, x: b.arg_max(x, 2)), SETS, metric="top1")
    assert found["error"] == pytest.approx(DEFINITIONS["top1"])


@pytest.mark.parametrize("metric", ["top1", "kl", "cosine"])
def test_a_row_of_one_is_no_reason_to_pass(metric):
    with pytest.raises(ValidationError, match="has only one in 'y'"):
        against(*off_by(-2), np.float32([[1], [2]]), metric=metric)


def test_a_function_gets_each_set_and_the_error_is_its_mean():
    def gap(actual, expected, inputs):
        assert np.array_equal(inputs["x"], expected["y"])
        error = np.abs(actual["y"] - expected["y"]).sum()
        expected["y"][...] = inputs["x"][...] = 0  # That must spoil nothing.
        return error

    found = against(*off_by(ERROR), SETS, metric=gap, max_error=1e9)
    assert found["error"] == pytest.approx(np.abs(ACTUAL - EXPECTED).sum() / 3, rel=1e-4)


def classes_differ(actual, expected, inputs):
    return np.mean(actual["y"].argmax(-1) != expected["y"].argmax(-1))


@pytest.mark.parametrize("metric", ["top1", classes_differ])
def test_a_metric_with_steps_still_finds_the_cause_and_reports_its_own_figures(metric):
    found = judge(
        lambda b, x: b.tanh(rms(b, x)), np.float32([[1, 2, 3, 400], [9, 1, 1, 1]]), metric=metric
    )
    assert blamed(found) == [("square", "overflow")] and found["error"] == 0.5
    assert (found["causes"][0]["error_alone"], found["causes"][0]["error_without"]) == (0.5, 0)


def test_a_function_that_fails_perfect_outputs_is_named():
    found = judge(rms, np.float32([1, 1]), "cpu", metric=lambda actual, expected, inputs: 0.5)
    assert [cause for _, cause in blamed(found)] == ["metric"]


@pytest.fixture
def command(cli):
    build("cpu", rms, x=np.float32([1, 2]))[1].save("g.safetensors")
    return lambda *flags: cli("compare", "g.safetensors", "--device", "cpu", *flags)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_function_is_read_from_a_file_that_may_import_its_neighbours(command, encoding):
    Path("my task").mkdir()
    Path("my task/neighbour_of_task.py").write_text("SHARE = 0.25")
    text = "from neighbour_of_task import SHARE\r\ndef f(a, e, i):  # é\r\n    return SHARE\r\n"
    Path("my task/m.py").write_bytes(text.encode(encoding))
    assert command("--metric", "my task/m.py:f", "--json", "r.json")[0] == 1
    assert json.loads(Path("r.json").read_bytes())["devices"]["cpu"]["error"] == 0.25
    assert command("--metric", "my task/m.py:f", "--json", "my task/m.py")[0] == 2


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            "def f(a, e, i):\n    return a['z']",
            "your metric m.py:f raised KeyError at m.py, line 2",
        ),
        ("def f(a, e, i):\n    raise SystemExit(0)", "your metric m.py:f raised SystemExit"),
        ("def f(a, e):\n    return 0", "your metric m.py:f raised TypeError"),
        ("def f(a, e, i:", "your metric m.py:f raised SyntaxError"),
        ("import absent_module", "raised ModuleNotFoundError at m.py, line 1"),
        ("def g(a, e, i): return 0", "m.py has no function 'f'"),
        ("def f(a, e, i): return a['y']", "must give one number"),
        ("def f(a, e, i): pass", "but gave None"),
        ("def f(a, e, i): return -1", "but gave -1"),
    ],
)
def test_a_fault_in_the_users_function_is_shown_as_theirs(command, source, words):
    Path("m.py").write_text(source)
    status, _, err = command("--metric", "m.py:f")
    assert status == 2 and words in " ".join(err.split()) and "Traceback" not in err


def test_a_metric_that_does_not_exist_is_named():
    with pytest.raises(ValidationError, match=r"no metric 'cosin'.*cosine"):
        judge(rms, SETS[0], metric="cosin")
    with pytest.raises(DataError, match=r"absent\.py"):
        judge(rms, SETS[0], metric="absent.py:f")


def two_outputs():
    """The rows of `rows[0]` overflow where x is large."""
    b = MLGraphBuilder(ml.create_context())
    x, keep = b.input("x", [1, 3, 2], "float32"), b.input("keep", [1, 3], "int32")
    outputs = {
        "rows[0]": b.sqrt(b.mul(x, x, label="square")),
        "sum": b.reduce_sum(b.cast(keep, "float32")),
    }
    return b.build(outputs | {"half": b.mul(x, number(b, x, 0.5))})


def verdict(keep=(1, 1, 0), **options):
    inputs = {"x": np.float32([[[1, 2], [3, 4], [500, 1]]]), "keep": np.int32([keep])}
    return compare(two_outputs(), inputs, [HALF], **options).to_dict()["devices"][HALF]["verdict"]


def test_only_chooses_outputs_by_pattern_or_by_name():
    assert [verdict(only=only) for only in (None, "h*", ["sum", "ha?f"], ["h*", "rows[0]"])] == [
        "fail",
        "pass",
        "pass",
        "fail",
    ]
    with pytest.raises(ValidationError, match=r"no output matches 'halve'.*half"):
        verdict(only=["sum", "halve"])


@pytest.mark.parametrize(
    "metric", [*DEFINITIONS, lambda a, e, i: np.abs(a["rows[0]"] - e["rows[0]"]).max()]
)
def test_a_mask_leaves_out_its_zeros(metric):
    assert verdict(mask="keep", metric=metric) == "pass"
    if metric != "top1":
        assert verdict((0, 1, 1), mask="keep", metric=metric) == "fail"


def test_what_is_masked_sets_no_scale():
    def model(factor):
        b = MLGraphBuilder(ml.create_context())
        x, keep = b.input("x", [2, 2], "float32"), b.input("keep", [2], "int32")
        return b.build({"y": b.mul(x, constant(b, factor)), "kept": b.identity(keep)})

    inputs = {"x": np.float32([[1, 1], [1e4, 1e4]]), "keep": np.int32([1, 0])}
    report = compare(model(1.2), inputs, ["cpu"], against=model(1), mask="keep").to_dict()
    assert report["devices"]["cpu"]["error"] == pytest.approx(0.2)


def test_a_mask_that_fits_nothing_is_refused():
    with pytest.raises(ValidationError, match="the mask 'kep' is no input"):
        verdict(mask="kep")
    with pytest.raises(
        ValidationError, match=r"shape \[1, 3\], with which no judged output begins"
    ):
        verdict(mask="keep", only="sum")
