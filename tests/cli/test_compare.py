"""`webnn-py compare` on models: what it prints, its status, and sets of inputs."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.comparison.test_verdicts import HALF, rms
from tests.devices.test_whole_graphs import replacing
from tests.helpers.graphs import build
from webnn_py.operators.activations import Linear

X = np.float32([1, 2, 3, 4])


@pytest.fixture
def command(cli):
    build("cpu", rms, x=X)[1].save("g.safetensors")
    Path("sets").mkdir()
    return lambda *flags: cli("compare", "g.safetensors", "--device", HALF, *flags)


def test_the_verdict_comes_first_then_the_cause_then_what_to_do(command):
    np.savez("sets/calm.npz", x=X, cache=np.zeros((1, 0), np.float32))
    np.savez("sets/loud.npz", x=X * 100)
    Path("sets/._loud.npz").write_text("left by macOS")
    status, out, _ = command("--device", "cpu", "--input", "sets", "--json", "r.json")
    headings = [line.split()[0] for line in out.splitlines() if line[:1].strip()]
    assert (status, headings[:4]) == (1, ["FAIL", "PASS", "DIVERGES", "next:"])
    assert "loud.npz" in out.splitlines()[0] and "the square of 400 is past float16's 65,504" in out
    assert json.loads(Path("r.json").read_bytes())["devices"][HALF]["worst_set"].endswith(
        "loud.npz"
    )
    assert command("--input", "sets", "--max-error", "1.5")[0] == 0


def test_it_says_how_little_one_set_or_random_values_cover(command):
    np.savez("one.npz", x=X)
    assert "rest on one set of inputs" in command("--input", "one.npz")[1]
    assert "seeded random values for x" in command()[1]


def test_a_healthy_device_shows_no_figure_that_alarms(cli):
    random = np.random.default_rng(0)
    a, b = (
        random.standard_normal((64, 384), np.float32),
        random.standard_normal((384, 384), np.float32),
    )
    build("cpu", lambda builder, a: builder.matmul(a, builder.constant(b)), a=a)[1].save(
        "m.safetensors"
    )
    status, out, _ = cli("compare", "m.safetensors", "--device", "cpu")
    assert status == 0 and "ULP" not in out and "e-7, within 0.01" in out


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({}, "input 'x' is missing"),
        ({"x": X, "z": X}, "there is no input 'z'"),
        ({"x": X[:3]}, "input 'x' must have shape [4], not [3]"),
        ({"x": np.float64(X)}, "input 'x' must have data type float32"),
    ],
)
def test_a_bad_set_is_named_before_any_work(command, whole, arrays, words):
    np.savez("sets/a.npz", x=X)
    np.savez("sets/b.npz", **arrays)
    status, _, err = command("--device", "whole", "--input", "sets")
    assert status == 2 and "b.npz" in err and words in err and whole.compiled == []


def test_an_empty_folder_and_another_interface_are_named(command):
    status, _, err = command("--input", "sets")
    assert status == 2 and "sets: holds no .npz file" in err
    build("cpu", rms, z=X)[1].save("other.safetensors")
    status, _, err = command("--against", "other.safetensors")
    assert status == 2 and "other.safetensors has no input 'x'" in err
    build("cpu", lambda b, x: b.neg(rms(b, x)), x=X)[1].save("other.safetensors")
    assert command("--against", "other.safetensors")[0] == 1
    assert command("--against", "g.safetensors")[0] == 0


def test_adapt_is_offered_only_where_an_output_is_past_the_bound(command, cli, whole):
    np.savez("loud.npz", x=X * 100)
    assert "to mend it: webnn-py adapt g.safetensors" in command("--input", "loud.npz")[1]
    whole.faults.append(replacing(Linear, Linear(1.0001, 0)))
    build("cpu", lambda b, x: b.linear(x), x=X)[1].save("line.safetensors")
    status, out, _ = cli("compare", "line.safetensors", "--device", "whole", "--strict")
    assert status == 1 and "a node is wrong" in out and "adapt" not in out
