"""With no flag, a verdict follows what the graph says of its outputs."""

import json

import numpy as np
import pytest

from tests.comparison.test_verdicts import HALF, blamed, judge, number, rms
from tests.helpers.graphs import build
from webnn_py import MLGraphBuilder, ValidationError, adapt, compare, ml
from webnn_py.reports.comparison import verdict_text

RANDOM = np.random.default_rng(0)


def against(make, original, x, **options):
    first = x[0] if isinstance(x, list) else x
    return judge(make, x, "cpu", against=build("cpu", original, x=first)[1], **options)


def constant(b, *values):
    return b.constant(np.float32(values))


def off_by(error, then=lambda b, x: x):
    """Two graphs: `then` of x plus an error that no constant stands for, and `then` of x."""

    def spoilt(b, x):
        return then(b, b.mul(x, b.constant(np.float32(1 + np.asarray(error)))))

    return spoilt, lambda b, x: then(b, b.identity(x))


def test_it_is_the_worst_sets_differences_over_all_the_sets_values():
    sets = [np.float32([[0.001, -0.002]]), np.float32([[3, 4]]), np.float32([[-5, 12]])]
    found = against(lambda b, x: b.linear(x, beta=0.01), lambda b, x: b.identity(x), sets)
    assert found["error"] == pytest.approx(0.01 / np.sqrt(np.mean(np.square(sets))), rel=1e-3)
    assert found["verdict"] == "pass" and found["outputs"]["y"]["relative"] > 0


KEEP = np.uint8([[1, 1, 0, 0]])
FILLS = {
    "added": lambda b, x, f: b.add(x, constant(b, 0, 0, f, f)),
    "subtracted": lambda b, x, f: b.sub(x, constant(b, 0, 0, -f, -f)),
    "with a bias": lambda b, x, f: b.add(x, constant(b, 0.5, -0.25, f + 1, f + 2)),
    "selected": lambda b, x, f: b.where(b.constant(KEEP), x, number(b, x, f)),
    "by data": lambda b, x, f: b.where(b.greater(x, number(b, x, 2.5)), number(b, x, f), x),
    "switched": lambda b, x, f: b.add(
        x, b.mul(b.cast(b.greater(x, number(b, x, 2.5)), "float32"), number(b, x, f))
    ),
    "linear": lambda b, x, f: b.add(
        x, b.linear(b.cast(b.lesser(x, number(b, x, 2.5)), "float32"), alpha=-f, beta=f)
    ),
    "padded": lambda b, x, f: b.pad(x, [0, 0], [0, 2], value=f),
    "joined": lambda b, x, f: b.concat([x, b.constant(np.float32([[f]]))], 1),
    "least": lambda b, x, f: b.min(x, constant(b, 1e30, 1e30, f, f)),
    "moved": lambda b, x, f: b.transpose(b.reshape(FILLS["added"](b, x, f), [2, 2])),
    "tempered": lambda b, x, f: b.div(FILLS["added"](b, x, f), number(b, x, 0.7)),
    "shifted": lambda b, x, f: b.sub(
        y := FILLS["added"](b, x, f), b.reduce_log_sum_exp(y, axes=[1], keep_dimensions=True)
    ),
}


@pytest.mark.parametrize("way", FILLS)
def test_a_fill_sets_no_scale_and_only_has_to_stay_far(way):
    x = np.float32([[1, 2, 3, 4]])

    def filled(fill):
        return lambda b, x: FILLS[way](b, x, fill)

    assert against(*off_by(0.2, filled(-1e4)), x)["verdict"] == "fail"
    assert against(*off_by(0.2, filled(-300)), x)["verdict"] == "fail"
    assert against(filled(-1e9), filled(-1e4), x)["verdict"] == "pass"
    assert against(filled(-5e3), filled(-1e9), x)["verdict"] == "pass"
    assert against(filled(-3), filled(-1e4), x)["verdict"] == "fail"
    if way not in ("least", "shifted"):
        assert against(filled(1e4), filled(-1e4), x)["verdict"] == "fail"


def test_a_fill_may_become_an_infinity_but_no_nan():
    x = np.float32([[1, 2, 3, 4]])
    make = lambda b, x: FILLS["added"](b, x, -1e9)  # noqa: E731
    assert judge(make, x)["verdict"] == "pass"
    context = ml.create_context(device_type=HALF)
    assert adapt(build("cpu", make, x=x)[1], context, {"x": x}).to_dict()["error"] < 0.01
    assert against(lambda b, x: FILLS["added"](b, x, np.nan), make, x)["verdict"] == "fail"


def test_a_large_value_that_was_computed_is_no_fill():
    x = np.float32([[1, 2, 3, -1e4]])
    assert against(*off_by([0, 0, 0, 1]), x)["verdict"] == "fail"
    weighted = off_by([0, 0, 0, 1], lambda b, x: b.mul(x, constant(b, 1, 1, 1, -1e4)))
    assert against(*weighted, np.float32([[1, 2, 3, 4]]))["verdict"] == "fail"


def test_an_offset_on_every_element_is_no_fill():
    def shifted(by):
        return lambda b, x: b.add(x, number(b, x, by))

    assert against(shifted(6000), shifted(5000), np.float32([1, 2]))["verdict"] == "fail"


def test_a_set_that_is_all_padding_hides_nothing_in_the_others():
    sets = [np.float32([[1, 2, 3, 4]]), np.float32([[5, 6, 7, 8]])]

    def filled(fill):
        return lambda b, x: FILLS["by data"](b, x, fill)

    assert against(*off_by(0.2, filled(-1e4)), sets)["verdict"] == "fail"
    assert against(filled(-1e9), filled(-1e4), sets)["verdict"] == "pass"


def test_an_overflow_is_not_hidden_by_what_is_joined_to_it():
    found = judge(
        lambda b, x: b.concat([rms(b, x), constant(b, 640)], 0), np.float32([100, 200, 300, 400])
    )
    assert blamed(found) == [("square", "overflow")]


@pytest.mark.parametrize("after", ["nothing", "transpose", "scale"])
def test_scores_have_their_own_scale_beside_boxes(after):
    x = RANDOM.normal(size=(50, 6)).astype(np.float32)

    def joined(b, x):
        boxes, scores = b.split(b.sigmoid(x), [4, 2], axis=1)
        y = b.concat([b.linear(boxes, alpha=640), scores], 1)
        return {
            "nothing": b.identity,
            "transpose": b.transpose,
            "scale": lambda y: b.linear(y, alpha=0.5),
        }[after](y)

    def quantized(b, x):
        scale, zero = b.constant(np.float32([[2.6]])), b.constant(np.uint8([[0]]))
        return b.dequantize_linear(b.quantize_linear(joined(b, x), scale, zero), scale, zero)

    found = against(quantized, joined, x)
    assert found["verdict"] == "fail" and found["first_divergence"]["operator"] == "quantizeLinear"
    assert judge(joined, x)["verdict"] == "pass"


def test_one_ruined_row_counts_among_many():
    x = np.ones((40_000, 4), np.float32)
    error = np.zeros((40_000, 1))
    error[7] = 0.45
    assert against(*off_by(error), x)["error"] == pytest.approx(0.45 / 200, rel=1e-3)
    error[7] = 0.6
    found = against(*off_by(error), x)
    assert found["error"] == pytest.approx(0.6) and found["worst_place"]["index"] == [7, 0]
    x[7] = 3  # It is far off for the scale, but not for its own size.
    error[7] = 0.3
    assert against(*off_by(error), x)["verdict"] == "pass"
    x[7], error[7] = 0.01, -1  # And the other way round.
    assert against(*off_by(error), x)["verdict"] == "pass"


@pytest.mark.parametrize("data_type", ["int32", "int64", "float32", "uint8"])
def test_a_class_is_right_or_wrong(data_type):
    x = np.zeros((1, 256), np.float32)
    x[0, [249, 250]] = 0.9, 1

    def pick(b, x):
        return b.cast(b.arg_max(x, 1), data_type)

    assert against(*off_by(np.arange(256) == 249, pick), x)["verdict"] == "fail"
    assert against(*off_by(0.3, pick), x)["verdict"] == "pass"


def test_one_truth_value_among_many_counts():
    x = np.ones(100_000, np.float32)
    above = off_by(-1.0 * (np.arange(x.size) == 5), lambda b, x: b.greater(x, number(b, x, 0.5)))
    assert against(*above, x)["verdict"] == "fail"


def test_quantized_values_are_near_each_other_and_their_zero_point_sets_no_scale():
    def quantized(b, x):
        return b.quantize_linear(x, constant(b, 1), b.constant(np.uint8([128])))

    assert (
        against(*off_by([0.01, 0, 0], quantized), np.float32([100, -120, 90]))["verdict"] == "pass"
    )
    assert against(*off_by([0.5, 0, 0], quantized), np.float32([2, -1, 3]))["verdict"] == "fail"


@pytest.mark.parametrize("fill", [-1e4, -1e9, -3e38])
def test_a_mask_makes_no_near_tie(fill):
    def make(b, x):
        return b.arg_max(b.add(rms(b, x), constant(b, 0, 0, 0, fill)), 0, output_data_type="int64")

    assert blamed(judge(make, np.float32([-100, 20, 400, 3]))) == [("square", "overflow")]

    def above(b, x):
        return b.greater(b.add(rms(b, x), constant(b, 0, 0, 0, fill)), number(b, x, 0.5))

    assert judge(above, np.float32([-100, 20, 400, 3]))["verdict"] == "fail"


def test_adapt_keeps_the_values_beside_a_fill():
    def make(b, x):
        return b.add(b.sub(x, b.reduce_mean(x)), constant(b, 0, 0, 0, -1e4))

    x, context = np.float32([3000.1, 3000.5, 2999.7, 3000.3]), ml.create_context(device_type="npu")
    result = adapt(build("cpu", make, x=x)[1], context, {"x": x}, float16=True)
    exact = x.astype(float) - x.astype(float).mean()
    np.testing.assert_allclose(
        context.compute(result.graph, {"x": x})["y"][:3], exact[:3], atol=3e-3
    )


def test_nothing_is_proved_where_the_baseline_is_nan(cli):
    def model(weights):
        return build("cpu", lambda b, x: b.matmul(b.log(x), b.constant(weights)), x=x)[1]

    x, weights = -np.ones((2, 16), np.float32), RANDOM.normal(size=(2, 16, 3)).astype(np.float32)
    model(weights[0]).save("a.safetensors")
    model(weights[1]).save("b.safetensors")
    status, _, err = cli(
        "compare", "a.safetensors", "--against", "b.safetensors", "--device", "cpu"
    )
    assert status == 2 and "nothing was proved" in err
    npu = ml.create_context(device_type="npu")
    with pytest.raises(ValidationError, match="nothing was proved"):
        adapt(model(weights[0]), npu, {"x": x}, float16=True)
    assert adapt(model(weights[0]), npu, {"x": x}).to_dict()["changes"] == []
    sets = [{"x": x}, {"x": np.full_like(x, 2)}]
    report = compare(model(weights[0]), sets, ["cpu"], against=model(weights[1])).to_dict()
    assert report["devices"]["cpu"]["verdict"] == "fail"


def test_a_device_that_refuses_a_node_fails_at_it(cli):
    limits = {"extends": "npu", "unsupported": "refuse", "limits": {"relu": {}}}
    builder = MLGraphBuilder(ml.create_context())
    y = builder.erf(builder.relu(builder.input("x", [2], "float32")), label="odd")
    builder.build({"y": y}).save("g.safetensors")
    with open("p.json", "w") as file:
        json.dump(limits, file)
    flags = "--device", "npu:p.json", "--device", "cpu", "--html", "r.html"
    status, out, _ = cli("compare", "g.safetensors", *flags)
    assert status == 1 and "erf [odd]" in out and "PASS cpu" in out
    assert "webnn-py adapt g.safetensors --device npu:p.json" in out


BIG = np.float32([[100, 200, 300, 400]])


def joined(b, x):
    """In float16 its first part is all zeros."""
    return b.concat([rms(b, x), b.linear(x, alpha=1.6)], 1)


def banned(b, x):
    return b.add(rms(b, x), constant(b, 0, 0, 0, -1e4))


RUINED = {
    "in gemm": lambda b, x: b.gemm(
        rms(b, x), b.constant(np.eye(4, dtype="f")), c=constant(b, 0, 0, 0, -1e4)
    ),
    "in conv2d": lambda b, x: b.conv2d(
        b.reshape(rms(b, x), [1, 4, 1, 1]),
        b.constant(np.eye(4, dtype="f").reshape(4, 4, 1, 1)),
        bias=constant(b, 0, 0, 0, -1e4),
    ),
    "fill, then mean": lambda b, x: b.reduce_mean(banned(b, x), axes=[0]),
    "parts, then max": lambda b, x: b.reduce_max(joined(b, x), axes=[0]),
    "parts, added": lambda b, x: b.add(joined(b, x), joined(b, x)),
    "parts, times data": lambda b, x: b.mul(joined(b, x), b.sign(b.tile(x, [1, 2]))),
    "parts, compared": lambda b, x: b.greater(joined(b, x), number(b, x, 0.5)),
    "offset, then argMax": lambda b, x: b.arg_max(b.add(rms(b, x), number(b, x, 200)), 1),
    "large choices": lambda b, x: b.where(
        b.greater(rms(b, x), number(b, x, 0.5)), number(b, x, 5000), number(b, x, 2000)
    ),
    "large quantity": lambda b, x: b.concat([b.sigmoid(x), b.linear(x, alpha=100, beta=1e5)], 1),
}


@pytest.mark.parametrize("way", RUINED)
def test_no_large_neighbour_hides_a_ruined_output(way):
    assert judge(RUINED[way], BIG)["verdict"] == "fail"
    assert judge(RUINED[way], BIG, "cpu")["verdict"] == "pass"


def test_a_class_stays_one_when_it_is_counted_from_one_but_a_pixel_never_becomes_one():
    x = np.zeros((1, 1000), np.float32)
    x[0, [895, 900]] = 0.9, 1

    def label(b, x):
        return b.add(b.cast(b.arg_max(x, 1), "float32"), number(b, x, 1))

    def pixels(b, x):
        return b.where(b.greater(x, number(b, x, 0)), b.cast(x, "uint8"), b.constant(np.uint8(0)))

    assert against(*off_by(np.arange(1000) == 895, label), x)["verdict"] == "fail"
    assert against(*off_by(0.001, pixels), np.float32([200.9, 180.1, 220.3]))["verdict"] == "pass"


@pytest.mark.parametrize(
    "after",
    [lambda b, y: b.arg_max(y, 1), lambda b, y: b.where(b.constant(KEEP), y, number(b, y, -1e4))],
)
def test_a_class_or_a_fill_does_not_make_nan_a_proof(after):
    with pytest.raises(ValidationError, match="nothing was proved"):
        judge(lambda b, x: after(b, b.log(x)), -BIG, "cpu")


def test_logits_with_a_large_offset_fail_if_their_classes_change(cli):
    weights = RANDOM.normal(size=(16, 50)).astype(np.float32) / 4
    other = weights + RANDOM.normal(size=weights.shape).astype(np.float32) / 16
    sets = list(RANDOM.normal(size=(30, 3, 16)).astype(np.float32))

    def model(w):
        return lambda b, x: b.add(b.matmul(x, b.constant(w)), number(b, x, -100))

    found = against(model(other), model(weights), sets)
    changed = np.mean((sets @ other).argmax(-1) != (sets @ weights).argmax(-1))
    assert found["outputs"]["y"]["metrics"]["rms"] < 0.01 < 0.05 < changed
    assert found["verdict"] == "fail" and found["error"] == pytest.approx(changed)
    assert against(model(other), model(weights), sets, max_error=0.01)["verdict"] == "pass"
    assert against(model(other), model(weights), sets[:1])["verdict"] == "pass"
    assert judge(model(weights), sets)["verdict"] == "pass"  # There some only become equal.
    for name, w in (("a", other), ("b", weights)):
        build("cpu", model(w), x=np.vstack(sets))[1].save(f"{name}.safetensors")
    np.save("x.npy", np.vstack(sets))
    flags = "--against", "b.safetensors", "--device", "cpu", "--input", "x.npy"
    assert (
        f"{changed:.0%} of the rows of scores pick another"
        in cli("compare", "a.safetensors", *flags)[1]
    )


@pytest.mark.parametrize("mask", [None, "mask"])
def test_rows_of_padding_do_not_dilute_the_changed_classes(mask):
    """6 of 100 real rows change, which is 2% of all 300."""
    x = np.tile(np.float32([-100, -101]), (3, 100, 1))
    x[0, :6, 1] = -100.01
    real, second_part = np.zeros((2, 3, 100), np.int32)
    real[0], second_part[0, 90:] = 1, 1

    def graph(shift):
        b = MLGraphBuilder(ml.create_context())
        flags = [b.cast(b.input(name, [3, 100], "int32"), "float32") for name in ("parts", "mask")]
        scores = b.gemm(
            b.reshape(b.input("x", x.shape, "float32"), [300, 2]),
            b.constant(np.eye(2, dtype=np.float32)),
            c=constant(b, 0, shift),
        )
        return b.build({"y": b.softmax(b.reshape(scores, x.shape), 2), "both": b.add(*flags)})

    def verdict(kept):
        inputs = {"x": x, "parts": second_part, "mask": kept}
        report = compare(graph(0.015), inputs, ["cpu"], against=graph(0), mask=mask)
        return verdict_text(record := report.to_dict(), record["devices"]["cpu"])

    aside = "" if mask else ", padding aside,"
    assert verdict(real).startswith(f"6% of the rows of scores{aside} pick another class")
    assert "within 0.01" in verdict(np.ones_like(real))
