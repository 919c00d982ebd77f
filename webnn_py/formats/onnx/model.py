"""A whole ONNX model: its inputs with their free dimensions, and its outputs."""

import copy
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
import onnx

from webnn_py.decompositions.composer import Unsupported
from webnn_py.errors import DataError, NotSupportedError
from webnn_py.formats.files import Declared, ModelFile
from webnn_py.formats.onnx.metadata import OUTPUT_NAMES_KEY, STATE_KEY, own_note, read_metadata
from webnn_py.formats.onnx.reading import read_model, without_weights
from webnn_py.formats.onnx.scope import Scope
from webnn_py.formats.onnx.tensors import OnnxBuilder, OnnxTensor, type_name
from webnn_py.formats.onnx.translation import Translator
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import MAX_DIMENSION, MAX_RANK
from webnn_py.graph.nodes import Graph, InFile


class OnnxFile(ModelFile):
    way_out = (
        "ONNX Runtime Web can give WebNN the parts that it takes and run the rest itself; "
        "try `webnn-py check MODEL --via onnxruntime-web`"
    )

    def __init__(self, source: Path | bytes | onnx.ModelProto, name: str) -> None:
        self.name, self.path = name, source if isinstance(source, Path) else None
        self._model, arrays = without_weights(read_model(source, name), self.path)
        self.metadata = read_metadata(self._model)
        listed = own_note(self._model, STATE_KEY, list, name)
        names = (info.name for info in self._model.graph.input if info.name in listed)
        self.state = {key: arrays.pop(key) for key in names if key in arrays}
        self._output_names = own_note(self._model, OUTPUT_NAMES_KEY, dict, name)
        self._weights = {key: OnnxTensor.of(x, InFile((), key)) for key, x in arrays.items()}
        initialized = {proto.name for proto in self._model.graph.initializer} - self.state.keys()
        # Older models list their initializers as inputs too.
        self._fed = [info for info in self._model.graph.input if info.name not in initialized]
        self.inputs = {info.name: _declared(info) for info in self._fed}

    def contents(self) -> tuple[onnx.ModelProto, dict[str, NDArray]]:
        """A copy of the model, and the data that its initializers lack."""
        arrays = {key: x.array for key, x in self._weights.items() if x.array is not None}
        return copy.deepcopy(self._model), {**arrays, **self.state}

    def expose(self, names: Iterable[str]) -> None:
        """Make more of its values outputs."""
        self._model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)

    def translate(
        self,
        target: Target,
        shapes: Mapping[str, tuple[int, ...]],
        baked: Mapping[str, NDArray],
        offered: Collection[str] = (),
    ) -> Graph:
        builder = OnnxBuilder(target, self.path)
        single = (key for key in offered if prod(shapes[key]) == 1)
        builder.switches = {key for key in single if "float" not in self.inputs[key].type_name}
        return self.translation(builder, shapes, baked)[0]

    def translation(
        self,
        builder: OnnxBuilder,
        shapes: Mapping[str, tuple[int, ...]],
        baked: Mapping[str, NDArray],
    ) -> tuple[Graph, Translator]:
        """The graph, and the translator, which knows what became of each node."""
        model, name, translator = self._model, self.name, Translator(self._model, builder)
        opsets = {e.domain.removeprefix("ai.onnx"): e.version for e in model.opset_import}
        newest = onnx.defs.onnx_opset_version()
        if not 1 <= opsets.get("", newest) <= newest:
            raise NotSupportedError(
                f"{name}: opset {opsets['']} is unknown; the newest is {newest}"
            )
        scope = Scope(opsets, builder.path, model.graph)
        scope.update({key: replace(tensor) for key, tensor in self._weights.items()})
        for info in self._fed:
            if info.name in baked:
                scope[info.name] = _known_input(info, baked[info.name])
            else:
                scope[info.name] = None
                with builder.refusing("input", info.name):
                    scope[info.name] = _input(info, shapes[info.name], builder)
        try:
            names = [info.name for info in model.graph.output]
            results = translator.run(model.graph.node, names, scope)
            for info, tensor in zip(model.graph.output, results, strict=True):
                if tensor:
                    output = str(self._output_names.get(info.name, info.name))
                    with builder.refusing("output", output):
                        own_type = _output_type(info, tensor, builder)
                        builder.add_output(output, builder.operand(tensor), own_type)
        except DataError as error:
            message = str(error)
            raise DataError(message if message.startswith(name) else f"{name}: {error}") from None
        return builder.finish_model(self, shapes), translator


def _declared(info: onnx.ValueInfoProto) -> Declared:
    """A free dimension without a name is called after its place, as in `image[0]`."""
    tensor, known = info.type.tensor_type, onnx.helper.get_all_tensor_dtypes()
    name = type_name(tensor.elem_type) if tensor.elem_type in known else "object"
    if info.type.HasField("tensor_type") and not tensor.HasField("shape"):
        return Declared(name, None)
    sizes = (
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param or f"{info.name}[{axis}]"
        for axis, dim in enumerate(tensor.shape.dim)
    )
    return Declared(name, tuple(sizes))


def _output_type(info: onnx.ValueInfoProto, tensor: OnnxTensor, builder: OnnxBuilder) -> str:
    """Where int32 stands for int64, only the file knows which of them a result is."""
    is_long = info.type.tensor_type.elem_type == onnx.TensorProto.INT64
    return "int64" if is_long and tensor.type_name == builder.carrier("int64") else tensor.type_name


def _known_input(info: onnx.ValueInfoProto, x: NDArray) -> OnnxTensor:
    return replace(OnnxTensor.of(x, InFile((), info.name)), varies=True)


def _input(info: onnx.ValueInfoProto, shape: tuple[int, ...], builder: OnnxBuilder) -> OnnxTensor:
    if not info.type.HasField("tensor_type"):
        raise Unsupported("WebNN has tensors only, and no sequences, maps or optionals")
    name = type_name(info.type.tensor_type.elem_type)
    empty = None
    if 0 in shape:
        if len(shape) > MAX_RANK or min(shape) < 0 or prod(filter(None, shape)) > MAX_DIMENSION:
            raise Unsupported(f"no tensor can have the shape {list(shape[:9])}")
        empty = np.zeros(shape, name)
    if empty is not None and not builder.extended:  # Such as an empty key cache: nothing to feed.
        return _known_input(info, empty)
    operand = builder.add_input(info.name, shape, name)
    return OnnxTensor(name, shape, empty, operand, frozenset([info.name]))
