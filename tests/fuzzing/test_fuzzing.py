"""A short run of the fuzzer, the faults that long runs have found, and the limits on files."""

import io
import json
import os
import re
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.conformance.test_manifests import tensor, write
from tests.helpers.onnx_models import make_model
from tests.helpers.systems import needs_memory_cap
from tests.helpers.tables import case, outcomes, write_table
from tests.helpers.tables import tensor as table_tensor
from tests.judges.libraries import judged_by
from webnn_py import DataError, NotSupportedError, OperationError, WebNNError, load, ml
from webnn_py.conformance.suite import read_table
from webnn_py.files import access, read_json
from webnn_py.formats import arrays
from webnn_py.formats.arrays import read_arrays

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and pipes")


@needs_memory_cap
@judged_by(onnx="1.24")
def test_each_mutant_gives_a_result_or_a_clear_error():
    command = [sys.executable, "-m", "tests.fuzzing", "all", "200"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert len(re.findall(r"\d\d refused, \d\d+ result", run.stdout)) == 7


def raising(error):
    def use(*_):
        raise error

    return use


def spin(*_):
    while True:
        pass


@pytest.mark.parametrize(
    ("use", "verdict"),
    [
        (raising(DataError("a.json: line 1")), "refused"),
        (raising(KeyError(1)), "fault: KeyError"),
        (raising(WebNNError("KeyError: 1")), "fault: KeyError"),
        (raising(OperationError("load: out of memory")), "fault: a huge allocation"),
        pytest.param(lambda *_: bytes(2**30), "fault: MemoryError", marks=needs_memory_cap),
        (spin, "fault: Hang"),
    ],
)
def test_the_fuzzer_tells_faults_from_refusals(monkeypatch, use, verdict):
    from tests.fuzzing import campaign

    monkeypatch.setattr(campaign, "_CPU_SECONDS", 0.3)
    assert campaign.verdict(use, None, None).startswith(verdict)


def open_model(path):
    return load(path, ml.create_context())


@pytest.mark.parametrize("read", [read_json, open_model, read_arrays])
def test_devices_and_idle_pipes_are_refused(tmp_path, monkeypatch, read):
    monkeypatch.setattr(access, "PIPE_WAIT_SECONDS", 0)
    os.mkfifo(tmp_path / "pipe")
    for path, cause in [(tmp_path / "pipe", "is a pipe"), (Path("/dev/zero"), "is a device")]:
        with pytest.raises(DataError, match=cause):
            read(path)


def test_text_may_come_through_a_pipe_up_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "MAX_TEXT_BYTES", 2**20)
    os.mkfifo(pipe := tmp_path / "pipe")

    def read_piped(content):
        writer = threading.Thread(target=pipe.write_bytes, args=[content])
        writer.start()
        try:
            return read_json(pipe)
        finally:
            writer.join()

    assert read_piped(b"[1]".rjust(2**20)) == [1]
    with pytest.raises(DataError, match="limit of 1 MiB"):
        read_piped(b" " + b"[1]".rjust(2**20))


@pytest.mark.parametrize(
    ("read", "head", "size", "limit"),
    [
        (read_json, b"", 2**28, "256 MiB"),
        (open_model, b"", 2**31, "2 GiB"),
        (open_model, b"\0\0\0\0TFL3", 2**36, "64 GiB"),
        (open_model, b"\2\0\0\0\0\0\0\0{}", 2**36, "64 GiB"),
        (read_arrays, b"", 2**34, "16 GiB"),
    ],
)
def test_a_file_over_its_limit_is_refused(tmp_path, read, head, size, limit):
    (path := tmp_path / "sparse").write_bytes(head)
    os.truncate(path, size + 1)
    with pytest.raises(DataError, match=f"larger than the limit of {limit}"):
        read(path)
    path.unlink()


def test_documents_nest_up_to_100_levels(tmp_path):
    path = tmp_path / "table.json"
    path.write_text(f'{{"tests": [], "remark": {"[" * 99}{"]" * 99}}}')
    assert read_table(path).cases == ()
    path.write_text(f'{{"tests": [], "remark": {"[" * 100}{"]" * 100}}}')
    with pytest.raises(DataError, match="limit is 100 levels"):
        read_table(path)


def test_arrays_are_judged_by_their_headers(tmp_path, monkeypatch):
    path, header = tmp_path / "x.npz", io.BytesIO()
    claim = {"descr": "<f4", "fortran_order": False, "shape": (2**50,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    for content in (path.read_bytes(), header.getvalue(), header.getvalue().replace(b"}", b"(")):
        path.write_bytes(content)
        with pytest.raises(DataError, match="not a whole"):
            read_arrays(path)
    np.savez_compressed(path, x=np.zeros(2**20, np.uint8))
    assert read_arrays(path)["x"].shape == (2**20,)
    monkeypatch.setattr(arrays, "MAX_ARRAYS_BYTES", 2**20)
    with pytest.raises(DataError, match="limit of 1 MiB"):
        read_arrays(path)


def node_model(operator, *shapes, dtype="float32", constants=None, **attributes):
    inputs = {f"x{i}": np.ones(1, dtype) for i in range(len(shapes))}
    names = [*inputs, *(constants or ())]
    given = {name: x for name, x in (constants or {}).items() if name}
    model = make_model([helper.make_node(operator, names, "y", **attributes)], inputs, "y", given)
    for info, shape in zip(model.graph.input, shapes, strict=True):
        info.type.CopyFrom(helper.make_tensor_type_proto(info.type.tensor_type.elem_type, shape))
    return model


def load_model(folder, model):
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return open_model(folder / "m.onnx")


def test_onnx_names_that_are_not_utf8(tmp_path):
    content = node_model("Neg", [1]).SerializeToString()
    (tmp_path / "m").write_bytes(content.replace(b"x0", b"x\xe9").replace(b"soft", b"s\xf6ft"))
    assert list(open_model(tmp_path / "m").inputs) == ["x\\xe9"]


SHRINK = {"constants": {"": None, "s": np.float32([2**-28])}, "mode": "linear", "antialias": 1}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (node_model("Neg", [0, 2**63 - 1, 3]), "no tensor can have the shape"),
        (node_model("MatMulInteger", [1, 2**27], [2**27, 1], dtype="int8"), "up to 1048576 terms"),
        (node_model("ConvInteger", *[[1, 1, 999, 999]] * 2, dtype="int8"), "up to 16384 places"),
        (node_model("Resize", [2**28], **SHRINK), "antialiasing would need"),
    ],
)
def test_onnx_nodes_that_would_unfold_to_a_huge_size(tmp_path, model, cause):
    with pytest.raises(NotSupportedError, match=cause):
        load_model(tmp_path, model)


@pytest.mark.parametrize(("size", "cause"), [(1, "needs 4 bytes"), (2**34, "limit of 4 GiB")])
def test_external_data_is_judged_before_it_is_read(tmp_path, size, cause):
    model = node_model("Add", [1], constants={"w": np.float32([1])})
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights")
    model.graph.initializer[0].dims[0] = size
    (tmp_path / "weights").touch()
    os.truncate(tmp_path / "weights", 2**36)
    with pytest.raises(DataError, match=cause):
        load_model(tmp_path, model)
    (tmp_path / "weights").unlink()


def test_a_sparse_initializer_is_judged_before_it_is_made_dense(tmp_path):
    model = node_model("Add", [1], constants={"w": np.float32([1])})
    parts = model.graph.initializer.pop(), onnx.numpy_helper.from_array(np.int64([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2**40]))
    with pytest.raises(DataError, match="limit of 4 GiB"):
        load_model(tmp_path, model)


@pytest.mark.parametrize(
    ("attrs", "cause"),
    [
        ({"ceil_mode": [1]}, "attrs.ceil_mode: cannot be [1]: its type is INT"),
        ({"kernel_shape": ["2"]}, "attrs.kernel_shape: cannot be ['2']"),
        ({"kernel_shape": [5000, 1], "auto_pad": "SAME_UPPER"}, "kernel_shape reaches over 1024"),
    ],
)
def test_a_manifests_attributes(tmp_path, attrs, cause):
    x = tensor([1, 1, 2, 2])
    (outcome,) = outcomes(write(tmp_path / "MaxPool.json", {"x": x}, {"y": x}, attrs=attrs))
    assert cause in outcome.message


def cases_with_fills(folder, count, size):
    """A table and a manifest, each with `count` inputs of `size` bytes."""
    big, names = table_tensor(1, [size], "uint8", constant=True), [f"x{i}" for i in range(count)]
    yield write_table(folder / "table.json", case(big, big, **dict.fromkeys(names[1:], big)))
    big = tensor([size], "uint8")
    yield write(folder / "Max.json", dict.fromkeys(names, big), {"y": big})


def test_the_tensors_of_a_case_have_a_limit_together(tmp_path):
    for path in cases_with_fills(tmp_path, 100, 2**30):
        assert outcomes(path)[0].message.endswith("GiB, but the limit is 64 GiB")


@needs_memory_cap
def test_a_fill_that_memory_has_no_room_for(tmp_path):
    from tests.fuzzing import campaign, readers

    for path in cases_with_fills(tmp_path, 1, 2**30):
        read_table(path)  # onnx is imported here, and not under the cap.
        assert campaign.verdict(readers.READERS["tables"].use, path, None) == "out of memory"


def test_an_opset_beyond_int32(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"name": "Abs", "sinceVersion": 2**31}))
    with pytest.raises(DataError, match="sinceVersion"):
        read_table(write(tmp_path / "test.json", {"x": tensor([1])}, {"y": tensor([1])}))
