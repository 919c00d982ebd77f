"""An edited model is written in parts, which must add up to what protobuf itself writes."""

import numpy as np
import onnx
import pytest

from webnn_py import DataError
from webnn_py.formats.onnx.editing import storing
from webnn_py.formats.onnx.reading import without_weights

# A field with the number 1000, which a later ONNX might have.
UNKNOWN = b"\xc0\x3e\x07"


def model_of(*arrays):
    tensors = [onnx.numpy_helper.from_array(x, f"w{place}") for place, x in enumerate(arrays)]
    tensors.append(onnx.helper.make_tensor("listed", onnx.TensorProto.FLOAT, [2], [1, 2]))
    tensors[0].doc_string = "after the data"
    node = onnx.helper.make_node("Identity", ["w0"], ["y"])
    graph = onnx.helper.make_graph([node], "g", [], [onnx.ValueInfoProto(name="y")], tensors)
    model = onnx.helper.make_model(graph, doc_string="before the graph")
    for message in (model, model.graph, model.graph.node[0], model.graph.initializer[0]):
        message.MergeFromString(UNKNOWN)
    return model


def test_the_bytes_are_those_of_protobuf(tmp_path):
    int4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
    model = model_of(
        np.float16([[1, 2, 3], [4, 5, 6]]),
        np.array(-5, np.int64),
        np.array([True, False]),
        np.array([-8, 7, 1], int4),
        *(np.ones(size, np.uint8) for size in (0, 127, 128, 16_383, 16_384, 2**21)),
    )
    expected = model.SerializeToString()
    model, arrays = without_weights(model, None)
    arrays["w0"] = np.asfortranarray(arrays["w0"])
    edited = storing.EditedModel(model, arrays, None)
    for path in (tmp_path / "first.onnx", tmp_path / "second.onnx"):
        edited.write(path)
        assert path.read_bytes() == expected


def test_a_model_that_protobuf_could_not_read_is_not_written(tmp_path, monkeypatch):
    model = model_of(np.ones(100, np.float32))
    monkeypatch.setattr(storing, "MAX_PROTOBUF_BYTES", model.ByteSize())
    with pytest.raises(DataError, match="over 2 GiB; save the original with external data"):
        storing.EditedModel(*without_weights(model, None), None).write(tmp_path / "m.onnx")
    assert not list(tmp_path.glob("*"))
