"""From a graph to an ONNX model, and to its files."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx

from webnn_py.decompositions.narrowing import carrier_of
from webnn_py.errors import NotSupportedError, printable
from webnn_py.files import atomic_write, check_companion, reserve
from webnn_py.formats.onnx.emitting import FORMS, Operand
from webnn_py.formats.onnx.metadata import OUTPUT_NAMES_KEY, STATE_KEY, write_metadata
from webnn_py.formats.onnx.ordering import needed_nodes
from webnn_py.formats.onnx.reading import MAX_PROTOBUF_BYTES
from webnn_py.formats.onnx.tensors import type_name
from webnn_py.graph.data_types import DATA_TYPES, DataType, NDArray, to_bytes
from webnn_py.graph.descriptors import Shape
from webnn_py.graph.interface import Edge
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.legalization.fitting import Fitter
from webnn_py.operators.movement import Identity, Reshape, Split

OPSET, IR_VERSION = 21, 10
# With room for the nodes.
MAX_INLINE_BYTES = MAX_PROTOBUF_BYTES - 2**27
# Shapes and the like stay in the model, where shape inference reads them.
MIN_EXTERNAL_BYTES = 1024
_ALIGNMENT = 1 << 12
_MAX_NAMED = 8
_ELEMENTS = {type_name(element): element for element in onnx.helper.get_all_tensor_dtypes()}


def _element_type(info: DataType) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(info.dtype))


@cache
def _takes(op_type: str, place: int, data_type: str) -> bool:
    name = onnx.TensorProto.DataType.Name(_element_type(DATA_TYPES[data_type])).lower()
    return f"tensor({name})" in onnx.defs.get_schema(op_type, OPSET).inputs[place].types


@cache
def _gives_bool(op_type: str) -> bool:
    return set(onnx.defs.get_schema(op_type, OPSET).outputs[0].types) == {"tensor(bool)"}


def onnx_refusal(node: Node[Any]) -> str | None:
    """Why the node has no direct form."""
    form, place = FORMS.get(node.op.name), int(node.op.name == "where")
    data_type = node.given_inputs[place].descriptor.data_type
    if getattr(node.op, "convention", "webnn") != "webnn":
        return f"ONNX has no rounding convention {node.op.convention!r}"
    for value in (*node.given_inputs, *node.outputs):
        if not _takes("Identity", 0, value.descriptor.data_type):
            return f"opset {OPSET} has no {value.descriptor.data_type}"
    if not form or not form.applies(node):
        return "ONNX has no operator for it with these operands and options"
    if not node.op.name.startswith("logical") and not _takes(form.op_type, place, data_type):
        return f"ONNX's {form.op_type} does not take {data_type}"
    return None


def lowered(graph: Graph) -> Graph:
    graph, rewrites = Fitter(onnx_refusal).fitted(graph)
    if left := [rewrite for rewrite in rewrites if not rewrite.kind]:
        lines = [printable(f"  {n.op.name} [{n.label}]: {why}") for n, why, *_ in left[:_MAX_NAMED]]
        more = [f"  and {len(left) - _MAX_NAMED} more"] * (len(left) > _MAX_NAMED)
        raise NotSupportedError(
            "\n".join(["the graph cannot be expressed in ONNX:", *lines, *more])
        )
    return graph


class _Names:
    """ONNX wants each name once."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken, self._counts = set(reserved), Counter[str]()

    def fresh(self, wish: str, avoided: Iterable[str] = ()) -> str:
        name = wish
        while name in self._taken or (name != wish and name in avoided):
            self._counts[wish] += 1
            name = f"{wish}_{self._counts[wish]}"
        self._taken.add(name)
        return name


class OnnxWriter:
    """`model` is the result. Large constants go to `store`, if it is given."""

    def __init__(
        self, graph: Graph, store: Callable[[onnx.TensorProto, memoryview], None] | None = None
    ) -> None:
        state, graph = graph.state_constants, lowered(graph)
        self.model = onnx.helper.make_model(
            onnx.GraphProto(name="webnn"),
            opset_imports=[onnx.helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="webnn-py",
        )
        # The label of the node that each ONNX node was made for.
        self.labels: dict[str, str] = {}
        self._store = store
        edges = [*graph.interface.inputs, *graph.inputs, *graph.outputs]
        self._tensor_names = _Names(edges)
        # Until the nodes have their names, a label is known by the node's first output.
        self._labels: dict[str, str] = {}
        self._names: dict[Value, str] = {}
        self._bools: set[str] = set()
        # Helper nodes that would only undo an earlier node, each with the tensor that it would
        # give. Without this, every pass through the reader and the writer would add a pair.
        self._undoing: dict[Hashable, str] = {}
        self._wish = self._label = ""
        write_metadata(self.model, graph.interface)
        self._add_inputs(graph)
        for self._node in graph.nodes:
            self._label = self._node.label
            self._wish = self._label or f"{self._node.op.name}_{self._node.index}"
            names = FORMS[self._node.op.name].emit(self, self._node, *self._node.inputs)
            self._names.update(zip(self._node.outputs, names, strict=True))
            self._note_inverse(self._node, names)
        outputs = self._add_outputs(graph)
        self._drop_unread(set(outputs))
        self._name_nodes(outputs, {node.label for node in graph.nodes})
        for name, value in state.items():  # To ONNX, this makes it the input's default value.
            assert value.data is not None
            self._constant(value.data, name)
        if state:
            self.model.metadata_props.add(key=STATE_KEY, value=json.dumps(list(state)))

    def _add_inputs(self, graph: Graph) -> None:
        """Those of the model that the graph was read from, even if it has no use for them."""
        edges = graph.interface.inputs
        for name in dict.fromkeys([*edges, *graph.inputs]):
            if (value := graph.inputs.get(name)) is None:
                self.model.graph.input.append(_info(name, *edges[name][:2]))
                continue
            own = value.descriptor.data_type
            outer = own if name in graph.state else _outer_type(value, edges.get(name))
            self.model.graph.input.append(_info(name, outer, value.descriptor.shape))
            self._wish = name
            self._bools.update([name] * (outer == "bool"))
            self._names[value] = name if outer == own else self.cast(name, own)

    def _add_outputs(self, graph: Graph) -> dict[str, str]:
        """Gives the name for each tensor that is one. An output with the name of an input gets
        another, which the reader changes back, unless it is that very input."""
        inputs, renamed, changed = {x.name for x in self.model.graph.input}, {}, {}
        copies = {n.outputs[0]: n.inputs[0] for n in graph.nodes if isinstance(n.op, Identity)}
        for name, value in graph.outputs.items():
            own, tensor = value.descriptor.data_type, self._names[value]
            edge = None if name in graph.state else graph.interface.outputs.get(name)
            outer, self._wish, self._label = _outer_type(value, edge), name, ""
            is_input = name in inputs and value in copies and name not in graph.state
            if not is_input or copies[value] is not graph.inputs.get(name, copies[value]):
                tensor = tensor if outer == own else self.cast(tensor, outer)
                if tensor in renamed or tensor in inputs:
                    tensor = self.helper("Identity", tensor)
                if name in inputs:
                    wanted, name = name, self._tensor_names.fresh(name)
                    changed[name] = wanted
                renamed[tensor] = name
            self.model.graph.output.append(_info(name, outer, value.descriptor.shape))
        if changed:
            self.model.metadata_props.add(key=OUTPUT_NAMES_KEY, value=json.dumps(changed))
        return renamed

    def _name_nodes(self, outputs: dict[str, str], labels: set[str]) -> None:
        """Done last, so that no dropped node takes a name."""
        node_names, renamed = _Names(), dict(outputs)
        for node in self.model.graph.node:
            node.name = node_names.fresh(node.name, labels)
            self.labels[node.name] = self._labels[node.output[0]]
            for name in (name for name in node.output if name not in outputs):
                renamed[name] = self._tensor_names.fresh(f"{node.name}_output")
            for names in (node.input, node.output):
                names[:] = [renamed.get(name, name) for name in names]

    def _note_inverse(self, node: Node[Any], names: Sequence[str]) -> None:
        if isinstance(node.op, Reshape):
            shape = np.array(node.input.shape, np.int64)
            self._undoing[self._key("Reshape", [*names, shape])] = self._name(node.inputs[0])
        elif isinstance(node.op, Split):
            self._undoing[self._key("Concat", names, node.op.axis)] = self._name(node.inputs[0])

    def _key(self, op_type: str, inputs: Iterable[Operand], *attributes: Hashable) -> Hashable:
        parts = (x.tobytes() if isinstance(x, np.ndarray) else self._name(x) for x in inputs)
        return op_type, *parts, *attributes

    def _drop_unread(self, read: set[str]) -> None:
        """Such as the cast of a bool to uint8, if all its readers take the bool."""
        graph = self.model.graph
        needed = set(needed_nodes(graph.node, read))
        for position in reversed(range(len(graph.node))):
            if position not in needed:
                del graph.node[position]
        for position in reversed(range(len(graph.initializer))):
            if graph.initializer[position].name not in read:
                del graph.initializer[position]

    def main(self, *inputs: Operand, outputs: int = 1, **attributes: Any) -> list[str]:
        return self._add(FORMS[self._node.op.name].op_type, self._wish, inputs, outputs, attributes)

    def helper(self, op_type: str, *inputs: Operand, **attributes: Any) -> str:
        earlier = self._undoing.get(self._key(op_type, inputs, *attributes.values()))
        return earlier or self._add(op_type, f"{self._wish}/{op_type}", inputs, 1, attributes)[0]

    def cast(self, x: Operand, data_type: str) -> str:
        name = self._name(x)
        result = self.helper("Cast", name, to=DATA_TYPES[data_type])
        if name in self._bools:
            self._undoing[self._key("Cast", [result], DATA_TYPES["bool"])] = name
        return result

    def _add(
        self, op_type: str, wish: str, inputs: Iterable[Operand], count: int, given: dict[str, Any]
    ) -> list[str]:
        outputs = [self._tensor_names.fresh("unnamed") for _ in range(count)]
        self._labels[outputs[0]] = self._label
        names = list(map(self._name, inputs))
        while not names[-1]:
            names.pop()
        attributes = {key: attribute_value(value) for key, value in given.items()}
        proto = onnx.helper.make_node(op_type, names, outputs, wish, **attributes)
        self.model.graph.node.append(proto)
        if _gives_bool(op_type):
            self._bools.update(outputs)
        return outputs

    def _name(self, x: Operand) -> str:
        if x is None or isinstance(x, str):
            return x or ""
        if not isinstance(x, Value):
            return self._constant(x)
        if x not in self._names:
            assert x.data is not None
            self._names[x] = self._constant(x.data)
        return self._names[x]

    def _constant(self, array: NDArray, name: str = "") -> str:
        name, info = name or self._tensor_names.fresh("constant"), DATA_TYPES[array.dtype.name]
        tensor = self.model.graph.initializer.add(
            name=name, dims=array.shape, data_type=_element_type(info)
        )
        raw = to_bytes(array, info.name)
        if self._store is None or raw.size < MIN_EXTERNAL_BYTES:
            tensor.raw_data = raw.tobytes()
            return name
        self._store(tensor, raw.data)
        return name


def append_external(
    tensor: onnx.TensorProto, raw: memoryview, file: BinaryIO, location: str
) -> None:
    file.write(bytes(-file.tell() % _ALIGNMENT))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", file.tell()), ("length", raw.nbytes)):
        tensor.external_data.add(key=key, value=str(value))
    file.write(raw)


def attribute_value(value: Any) -> Any:
    if isinstance(value, DataType):
        return _element_type(value)
    return int(value) if isinstance(value, bool) else value


def _outer_type(value: Value, edge: Edge | None) -> str:
    """The model's own type, unless the graph's has been changed on purpose since it was read."""
    own = value.descriptor.data_type
    if edge and edge.carrier == own == carrier_of(edge.type_name, has_int64=False):
        return edge.type_name
    return own


def _info(name: str, type_name: str, shape: Shape) -> onnx.ValueInfoProto:
    if type_name not in _ELEMENTS:
        raise NotSupportedError(printable(f"ONNX has no type {type_name}, which {name!r} has"))
    return onnx.helper.make_tensor_value_info(name, _ELEMENTS[type_name], shape)


def needs_external_data(graph: Graph) -> bool:
    values = *graph.constants, *(graph.inputs[name] for name in graph.state)
    return sum(value.descriptor.byte_length for value in values) > MAX_INLINE_BYTES


def data_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def reserve_onnx(graph: Graph, path: Path) -> list[Path]:
    if not needs_external_data(graph):
        reserve(path)
        return [path]
    data = data_path(path)
    check_companion(data, path, lambda size: [data.name])
    return [path, data]


def write_onnx(graph: Graph, path: Path) -> OnnxWriter:
    """Neither the model nor its data replaces an older file until both are whole."""
    with atomic_write(path) as file, ExitStack() as stack:
        store = None
        if needs_external_data(graph):
            data = stack.enter_context(atomic_write(data_path(path)))
            store = partial(append_external, file=data, location=data_path(path).name)
        writer = OnnxWriter(graph, store)
        file.write(writer.model.SerializeToString())
        file.flush()
    return writer
