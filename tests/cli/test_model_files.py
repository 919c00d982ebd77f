"""What `run`, `check` and `export` do with the files that they are given."""

import json
from pathlib import Path

import numpy as np

from webnn_py import MLGraphBuilder, ml


def save(make, name="model.safetensors"):
    """A graph from the input `x` to the outputs that `make` names."""
    builder = MLGraphBuilder(ml.create_context(extended=True))
    builder.build(make(builder, builder.input("x", [1], "float32"))).save(name)
    return name


def negation(builder, x):
    return {"y": builder.neg(x)}


def test_an_input_is_picked_from_an_archive_by_its_name(cli):
    np.savez("in.npz", other=np.float32([1]), x=np.float32([2]))
    assert cli("run", save(negation), "--input", "x=in.npz", "-o", "y.npy")[0] == 0
    assert np.load("y.npy").tolist() == [-2]


def test_two_outputs_do_not_fit_one_array_file(cli):
    model = save(lambda builder, x: {"y": builder.neg(x), "z": builder.abs(x)})
    status, _, errors = cli("run", model, "-o", "y.npy")
    assert (status, Path("y.npy").exists()) == (2, False)
    assert "write them as .npz" in errors


def test_a_bfloat16_output_keeps_its_range(cli):
    model = save(lambda builder, x: {"y": builder.cast(x, "bfloat16")})
    np.save("x.npy", np.float32([2.0**100]))
    assert cli("run", model, "--extended", "--input", "x.npy", "-o", "y.npy")[0] == 0
    assert np.load("y.npy").tolist() == [2.0**100]


def test_check_fails_when_only_an_input_is_refused(cli):
    limits = {"*": {}, "input": {"dataTypes": ["float16"]}}
    Path("target.json").write_text(json.dumps({"limits": limits}))
    status, out, _ = cli("check", save(negation), "--limits", "target.json")
    assert status == 1
    assert "REFUSED input" in out
    assert "1 nodes accepted, 0 refused" in out


def test_exported_weights_do_not_overwrite_the_model(cli):
    model = Path(save(negation, "model.bin"))
    before = model.read_bytes()
    status, _, errors = cli("export", model)
    assert (status, model.read_bytes()) == (2, before)
    assert "would overwrite the model" in errors
