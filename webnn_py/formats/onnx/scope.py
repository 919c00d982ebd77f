"""The names that a graph, a branch or a function body can see."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx

from webnn_py.errors import DataError
from webnn_py.formats.onnx.reading import dense_length, read_tensor
from webnn_py.formats.onnx.tensors import OnnxTensor
from webnn_py.graph.nodes import InFile


class Scope(dict[str, OnnxTensor | None]):
    """None stands for the output of a node that was refused. Initializers are read on first use.

    In a function body, `attributes` are the call's. A node's label is `path` followed by
    `fixed_label`, or by its own name.
    """

    def __init__(
        self,
        opsets: Mapping[str, int],
        path: Path | None,
        graph: onnx.GraphProto | None = None,
        outer: "Scope | None" = None,
        place: tuple[int | str, ...] = (),
    ) -> None:
        super().__init__()
        self.opsets = opsets
        self.attributes: Mapping[str, onnx.AttributeProto] = outer.attributes if outer else {}
        self.fixed_label: str = outer.fixed_label if outer else ""
        self.path: str = outer.path if outer else ""
        # The path of this body in the file. ONNX's standard bodies are in no file, so all their
        # nodes stand for the `call`.
        self.place = place
        self.call: InFile | None = outer.call if outer else None
        # The function's own names for the inputs that the call left out.
        self.absent: set[str] = outer.absent if outer else {""}
        self._file, self._outer = path, outer
        graph = graph or onnx.GraphProto()
        self._dense = {proto.name: proto for proto in graph.initializer}
        self._sparse = {proto.values.name: proto for proto in graph.sparse_initializer}
        self.declared = {info.name: info.type for info in graph.value_info}

    def calling(self, function: onnx.FunctionProto, call: onnx.NodeProto, at: InFile) -> "Scope":
        """The scope of the function's body, as yet without its inputs."""
        opsets = {**self.opsets, **{entry.domain: entry.version for entry in function.opset_import}}
        inner = Scope(opsets, self._file, place=at.path)
        inner.fixed_label, inner.path, inner.call = self.fixed_label, self.path, self.call
        inner.attributes = {a.name: a for a in (*function.attribute_proto, *call.attribute)}
        return inner

    def __bool__(self) -> bool:
        return True

    def __missing__(self, name: str) -> OnnxTensor | None:
        in_file = InFile(self.place, name)
        if name in self._dense:
            self[name] = OnnxTensor.of(read_tensor(self._dense[name], self._file), in_file)
        elif name in self._sparse:
            self[name] = OnnxTensor.of(self._densify(self._sparse[name]), in_file)
        elif self._outer:
            return self._outer[name]
        else:
            raise DataError(f"{name!r} is read before any node or initializer gives it")
        return self[name]

    def _densify(self, proto: onnx.SparseTensorProto) -> np.ndarray:
        values = read_tensor(proto.values, self._file)
        indices = read_tensor(proto.indices, self._file)
        try:
            dense_length(proto.dims, values.dtype)
            dense = np.zeros(proto.dims, values.dtype)
            if indices.ndim == 2:
                indices = np.ravel_multi_index(tuple(indices.T), dense.shape)
            np.put(dense, indices, values)
        except (ValueError, TypeError, IndexError) as error:
            raise DataError(
                f"sparse tensor {proto.values.name!r} cannot be read: {error}"
            ) from None
        return dense
