"""What the editors of one model share: the drafts of its graphs, and then the finished model."""

from collections.abc import Mapping
from typing import NamedTuple

import onnx
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass

from webnn_py.formats.onnx.editing.detours import widen_weights_after_transposes
from webnn_py.formats.onnx.editing.drafting import NAME, RANK, GraphDraft, type_of, typed_value
from webnn_py.formats.onnx.editing.opsets import settle_opset
from webnn_py.formats.onnx.editing.storing import EditedModel, empty_tensor
from webnn_py.formats.onnx.editing.versions import FilePath, body_of
from webnn_py.formats.onnx.ordering import names_read
from webnn_py.formats.onnx.tensors import OnnxTensor, element_type, type_name
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import InFile

# From here on, an initializer need not be an input too.
_FREE_INITIALIZERS = 4


class Held(NamedTuple):
    """A tensor of the file times 2^exponent, in any type."""

    value: ir.Value
    exponent: int = 0


class Workpiece:
    def __init__(self, edited: EditedModel, input_types: Mapping[str, str]) -> None:
        self.edited, self.model = edited, edited.model
        self.held: dict[InFile, Held] = {}
        self.copied: set[FilePath] = set()
        self._root = GraphDraft()
        self._drafts: dict[FilePath, GraphDraft] = {(): self._root}
        self._stored = {proto.name: proto for proto in self.model.graph.initializer}
        self._originals: dict[ir.Value, onnx.TensorProto] = {}
        self.inputs = {name: typed_value(name, own) for name, own in input_types.items()}
        self._root.graph.inputs.extend(self.inputs.values())

    def draft(self, body: FilePath) -> GraphDraft:
        if body not in self._drafts:
            self._drafts[body] = GraphDraft(outer=self.draft(body_of(body[:-1])))
        return self._drafts[body]

    def initializer(self, tensor: OnnxTensor) -> Held:
        assert tensor.in_file and tensor.array is not None
        if tensor.in_file not in self.held:
            self._original(tensor.in_file, tensor.array).meta[RANK] = len(tensor.shape)
        return self.held[tensor.in_file]

    def _original(self, key: InFile, x: NDArray) -> ir.Value:
        value = self._root.constant(x, key.name)
        self.held[key], value.meta[NAME] = Held(value), key.name
        if not key.path and key.name in self._stored:
            self._originals[value] = self._stored[key.name]
        return value

    def finish(self) -> None:
        """Put the drafts into the model."""
        graph, protos = self._root.graph, self.model
        read = {name for node in protos.graph.node for name in names_read(node)}
        spare = self.edited.arrays.keys() - read - self.inputs.keys()
        spare -= {info.name for info in protos.graph.output}
        unread = {self._original(InFile((), k), self.edited.arrays[k]) for k in sorted(spare)}
        graph.opset_imports.update(
            {entry.domain.removeprefix("ai.onnx"): entry.version for entry in protos.opset_import}
        )
        functions = list(map(ir.serde.deserialize_function, protos.functions))
        model = ir.Model(graph, ir_version=protos.ir_version, functions=functions)
        widen_weights_after_transposes(self._root)
        graph.sort()
        RemoveUnusedNodesPass()(model)
        if cause := settle_opset(model, self._root):
            self._raise_opset(model, cause)
        constants = [x for x in self._root.constants if x.uses() or x in unread]
        constants.sort(key=lambda x: x not in self._originals)
        self._name_all(model, constants)
        self._put_initializers(constants)
        del protos.graph.node[:]
        protos.graph.node.extend(map(ir.serde.serialize_node, graph))
        self._put_types([*constants, *(x for node in graph for x in node.outputs)])

    def _raise_opset(self, model: ir.Model, cause: str) -> None:
        new = model.opset_imports[""]
        for entry in self.model.opset_import:
            if entry.domain in ("", "ai.onnx"):
                self.edited.notes.append(
                    f"the opset went from {entry.version} to {new}, for {cause}"
                )
                entry.version = new
        least = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", new)])
        self._raise_ir_version(least)
        del self.model.functions[:]

    def _raise_ir_version(self, least: int) -> None:
        if self.model.ir_version < _FREE_INITIALIZERS:
            self._drop_inputs(set(self._stored) - self.inputs.keys())
        self.model.ir_version = max(self.model.ir_version, least)

    def _drop_inputs(self, names: set[str]) -> None:
        inputs = self.model.graph.input
        for place in reversed(range(len(inputs))):
            if inputs[place].name in names:
                del inputs[place]

    def _name_all(self, model: ir.Model, constants: list[ir.Value]) -> None:
        """The edges have first claim to their names, and then the initializers."""
        nameless = [node for node in model.graph.all_nodes() if not node.name]
        absent = [x for node in model.graph.all_nodes() for x in node.outputs if not x.name]
        count = len(model.graph.outputs)
        model.graph.outputs.extend(constants)
        NameFixPass()(model)
        del model.graph.outputs[count:]
        for node in nameless:
            node.name = ""
        for x in absent:
            x.name = ""

    def _put_initializers(self, constants: list[ir.Value]) -> None:
        edited, has_external = self.edited, self.edited.has_external_data
        self._raise_ir_version(_FREE_INITIALIZERS)
        arrays, protos = dict[str, NDArray](), []
        state = {name: x for name, x in self.inputs.items() if name in self._stored}
        for value in (*state.values(), *constants):
            name = value.name or ""
            x = edited.arrays[name] if name in state else self._root.constants[value]
            arrays[name] = x.astype(type_of(value), copy=False)
            protos.append(
                empty_tensor(name, arrays[name], self._originals.get(value), has_external)
            )
        # A weight that is an input too could be given another value, but not once it is converted.
        unchanged = {x.name for x in constants if x in self._originals}
        lost = set(self._stored) - unchanged - state.keys()
        if names := [info.name for info in self.model.graph.input if info.name in lost]:
            more = f" and {len(names) - 1:,} more" * (len(names) > 1)
            edited.notes.append(
                f"the default of the input {names[0]!r}{more} was converted, so the file "
                "takes no other value for it"
            )
        self._drop_inputs(lost)
        del self.model.graph.initializer[:], self.model.graph.sparse_initializer[:]
        self.model.graph.initializer.extend(protos)
        edited.arrays = arrays

    def _put_types(self, values: list[ir.Value]) -> None:
        graph, drafted = self.model.graph, self._root.graph
        types = {x.name: x.dtype for x in values if x.dtype and x.meta.get(NAME) == x.name}
        for place, info in reversed(list(enumerate(graph.value_info))):
            if info.name in types:
                info.type.tensor_type.elem_type = types[info.name]
            else:
                del graph.value_info[place]
        for role, infos, edges in (
            ("input", graph.input, drafted.inputs),
            ("output", graph.output, drafted.outputs),
        ):
            new = {x.name: type_of(x) for x in edges}
            for info in (info for info in infos if info.name in new):
                tensor, own = info.type.tensor_type, new[info.name]
                if tensor.elem_type and tensor.elem_type != element_type(own):
                    old, tensor.elem_type = type_name(tensor.elem_type), element_type(own)
                    self.edited.notes.append(f"the {role} {info.name!r} is now {own}, not {old}")
