"""What the terminal says of a model's task, and what it advises."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.devices.test_whole_graphs import replacing
from tests.helpers.graphs import build
from webnn_py import MLGraphBuilder, ml
from webnn_py.operators.activations import Linear

RANDOM = np.random.default_rng(0)
X, W, V = (RANDOM.standard_normal(s, np.float32) for s in ((2, 32, 8), (8, 8), (8, 5)))
NOISE = RANDOM.standard_normal(V.shape, np.float32)
KEEP = np.int32([[1] * 32, [1] * 16 + [0] * 16])
PARTS = np.int32([[0] * 8 + [1] * 24, [0] * 8 + [1] * 8 + [0] * 16])


def save(name, w, v):
    b = MLGraphBuilder(ml.create_context())
    x = b.input("x", X.shape, "float32")
    parts, keep = (b.input(key, KEEP.shape, "int32") for key in ("a_part", "keep"))
    hidden = b.tanh(b.matmul(x, b.constant(w), label="first"))
    logits = b.matmul(hidden, b.constant(v), label="head")
    b.build({"logits": logits, "hidden": hidden, "sum": b.add(parts, keep)}).save(name)


@pytest.fixture
def converted(cli):
    np.savez("x.npz", x=X, keep=KEEP, a_part=PARTS)
    save("original.safetensors", W, V)

    def converted(w, v, *flags):
        save("m.safetensors", w, v)
        against = "--against", "original.safetensors"
        return cli("compare", "m.safetensors", "--device=cpu", "--input=x.npz", *against, *flags)

    return converted


def test_a_failure_gives_the_changed_classes_the_worst_place_and_the_flags(converted):
    expected, actual = (np.tanh(np.float64(X) @ W) @ v for v in (V, V + 0.3 * NOISE))
    changed = np.count_nonzero(expected.argmax(-1) != actual.argmax(-1))
    index = tuple(map(int, np.unravel_index(np.abs(actual - expected).argmax(), actual.shape)))
    status, out, _ = converted(W, V + 0.3 * NOISE)
    assert status == 1 and changed > 1 and f"{changed} of 64 rows change their class" in out
    assert f"logits{list(index)}: {actual[index]:.4g} where {expected[index]:.4g} is" in out
    assert "is expected, on x.npz" in out
    for flag in ("--metric top1 or kl", "--mask keep", "--only hidden", "FILE.py:FUNCTION"):
        assert flag in out
    assert "leave matmul [head] as in the original" in out and "to mend it" not in out
    assert "judge the task" not in converted(W, V + 0.3 * NOISE, "--metric", "top1")[1]


def test_vectors_get_their_cosine_and_what_is_left_out_is_named(converted):
    a, b = (np.tanh(np.float64(X) @ w)[KEEP == 1] for w in (W, W + 0.05))
    cosine = np.mean((a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1))
    out = converted(W + 0.05, V, "--only", "hidden", "--mask", "keep")[1]
    assert f"hidden: the mean cosine is {cosine:.4f}" in out and "--metric cosine" in out
    assert "by --only, 2 of 3 outputs: logits, sum" in out
    assert "by --mask keep, 25% of hidden" in out and "mark padding" not in out


def test_the_costliest_layers_have_both_figures(converted):
    def error(w, v):
        expected, actual = (np.tanh(np.float64(X) @ a) @ b for a, b in ((W, V), (w, v)))
        return f"{np.linalg.norm(actual - expected) / np.linalg.norm(expected):.2g}"

    w, v = W + 0.02, V + 0.3 * NOISE
    out = converted(w, v, "--only", "logits")[1]
    rows = [line.split() for line in out.partition("costliest layers:")[2].splitlines()[1:3]]
    assert rows == [
        [error(W, v), error(w, V), "matmul", "[head]"],
        [error(w, V), error(W, v), "matmul", "[first]"],
    ]
    assert "each of these layers alone is past 0.01" in out


def test_a_pass_has_one_line_on_the_task(converted):
    status, out, _ = converted(W, V)
    _, task = out.partition("\n\n")[0].splitlines()
    assert status == 0 and " 0 of 64 rows change their class; kl is" in task and "next" not in out


def test_a_refusal_names_the_node_and_the_command(cli):
    build("cpu", lambda b, x: b.relu(x, label="clip"), x=X)[1].save("m.safetensors")
    limits = ml.create_context().op_support_limits()
    del limits["relu"]
    Path("l.json").write_text(json.dumps({"limits": limits, "unsupported": "refuse"}))
    status, out, _ = cli("compare", "m.safetensors", "--device", "npu:l.json")
    assert status == 1 and "REFUSED npu:l.json at relu [clip]" in out
    assert "webnn-py adapt m.safetensors --device npu:l.json" in out
    assert "error" not in out and "outputs" not in out and "ran:" not in out


def test_a_wrong_kernel_is_called_harmless_only_on_a_pass(cli, whole):
    whole.faults.append(replacing(Linear, Linear(1.0001, 0)))
    for name, v in (("m", V), ("original", V + NOISE)):
        graph = build("cpu", lambda b, x, v=v: b.matmul(b.linear(x), b.constant(v)), x=X)[1]
        graph.save(f"{name}.safetensors")
    command = "compare", "m.safetensors", "--device", "whole"
    assert "spoils no output" in cli(*command)[1]
    out = cli(*command, "--against", "original.safetensors")[1]
    assert "may add to the error" in out and "spoils no output" not in out
