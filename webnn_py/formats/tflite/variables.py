"""A TFLite model's state: its variable tensors, and the variables that handles point to."""

from dataclasses import replace

import numpy as np

from webnn_py.errors import DataError
from webnn_py.formats.tflite.reading import Subgraph, TensorRecord, reading
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.descriptors import MAX_TENSOR_BYTES, Descriptor

VARIABLE_OPERATORS = ("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")
# State has one type on every context, so that `Model.state` suits all its graphs.
_STATE_TYPES = {"int16": "int32", "uint16": "int32", "bool": "uint8"}


class Variables:
    """`records` and `initial` are by the name that each has as an input and an output."""

    def __init__(self, content: bytes, main: Subgraph) -> None:
        self.records: dict[str, TensorRecord] = {}
        self.initial: dict[str, NDArray] = {}
        # Why the first values are not known, if they are not.
        self.refusal = ""
        self._taken = {main.tensors[index].name for index in (*main.inputs, *main.outputs)}
        self._taken |= {record.name for record in main.tensors if record.is_variable}
        self._names: dict[object, str] = {}
        self._bytes = 0
        # By the index of a handle in the main subgraph.
        self.handles = self._handles(main)
        for index in sorted({i for operator in main.operators for i in operator.inputs if i >= 0}):
            if (record := main.tensors[index]).is_variable and index not in main.inputs:
                self._add(record.name, record, record.array)
        for operator in main.operators:
            if operator.name == "READ_VARIABLE":
                name = self.handles[operator.inputs[0]]
                self._add(name, main.tensors[operator.outputs[0]], None)
        calls = (o.options.initSubgraphIndex for o in main.operators if o.name == "CALL_ONCE")
        if len(indices := set(calls)) > 1:
            self.refusal = "webnn_py has not written a first state from several subgraphs"
        elif indices:
            self.refusal = self._initialize(Subgraph(content, indices.pop()))

    def _handles(self, subgraph: Subgraph) -> dict[int, str]:
        handles = {}
        for operator in (o for o in subgraph.operators if o.name == "VAR_HANDLE"):
            key = operator.options.container or b"", operator.options.sharedName or b""
            if key not in self._names:
                name = b"/".join(filter(None, key)).decode(errors="replace") or "state"
                while name in self._taken:
                    name = f"{name}#{len(self._names)}"
                self._taken.add(self._names.setdefault(key, name))
            handles[operator.outputs[0]] = self._names[key]
        return handles

    def _add(self, name: str, record: TensorRecord, array: NDArray | None) -> None:
        if record.refusal or (array is None and name in self.records):
            return
        self._bytes += Descriptor(record.type_name, record.shape).byte_length
        if self._bytes > MAX_TENSOR_BYTES:
            raise DataError(f"its state is over the limit of {MAX_TENSOR_BYTES} bytes")
        dtype = DATA_TYPES[_STATE_TYPES.get(record.type_name, record.type_name)].dtype
        if array is None:
            is_offset = record.quantization and record.type_name == "int8"
            zero = record.quantization.zero_point[0] if record.quantization and is_offset else 0
            array = np.broadcast_to(np.array(zero).astype(dtype), record.shape)
        self.records[name] = replace(record, name=name, raw=None)
        self.initial[name] = array.astype(dtype, copy=False)

    def _initialize(self, subgraph: Subgraph) -> str:
        handles = self._handles(subgraph)
        for operator in (o for o in subgraph.operators if o.name != "VAR_HANDLE"):
            with reading("the subgraph that sets the first state"):
                is_assignment = operator.name == "ASSIGN_VARIABLE"
                record = subgraph.tensors[operator.inputs[1]] if is_assignment else None
                if not record or record.refusal or record.array is None:
                    return f"webnn_py has not written a first state that needs {operator.name}"
                if (name := handles[operator.inputs[0]]) in self.records:
                    self._add(name, record, record.array)
        return ""
