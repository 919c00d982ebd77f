"""A manifest's case as an ONNX model of one node, for the importer and for onnx's evaluator."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.defs import OpSchema
from onnx.reference import ReferenceEvaluator

from webnn_py.api import MLContext, MLGraph
from webnn_py.api.baking import Baker
from webnn_py.conformance.cases import KernelCase, KernelOperator
from webnn_py.conformance.manifests.naming import plain
from webnn_py.conformance.values import converted, revive_number, room_for
from webnn_py.errors import DataError
from webnn_py.files import suggestion
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor

Formal = OpSchema.FormalParameter

_MAX_OVERHANG = 1024


class CaseModel:
    """`outputs` has the descriptor that each of the case's outputs must have."""

    def __init__(self, case: KernelCase) -> None:
        self._case = case
        self._descriptors = [x.descriptor for x in (*case.inputs.values(), *case.outputs.values())]
        with room_for(self._descriptors):
            self._make_model()

    def _make_model(self) -> None:
        case, operator = self._case, self._case.operator
        self._schema = schema = _schema(operator)
        formal_inputs, formal_outputs = (schema.inputs, schema.outputs) if schema else ([], [])
        self._arrays = {name: x.make() for name, x in case.inputs.items() if x.make}
        attributes = self._attributes()
        inputs = _in_order(self._arrays, formal_inputs, operator.inputs)
        outputs = _in_order(case.outputs, formal_outputs, operator.outputs)
        if schema and len(inputs) > schema.max_input:
            raise DataError(f"{operator.name} takes only {[f.name for f in formal_inputs]}")
        self.outputs = {name: y.descriptor for name, y in case.outputs.items()}
        for name, formal in zip(inputs, formal_inputs, strict=False):
            if name and _stands_for_int64(self._arrays[name].dtype.name, formal):
                self._arrays[name] = self._arrays[name].astype(np.int64)
        for name, formal in zip(outputs, formal_outputs, strict=False):
            if name and _stands_for_int64(self.outputs[name].data_type, formal):
                self.outputs[name] = Descriptor("int64", self.outputs[name].shape)
        if shared := self._arrays.keys() & self.outputs.keys():
            raise DataError(f"{min(shared)!r} names both an input and an output")
        node = helper.make_node(operator.name, inputs, outputs, domain=operator.domain)
        node.attribute.extend(attributes)
        graph = helper.make_graph(
            [node],
            operator.name,
            [_value_info(name, x.dtype, x.shape) for name, x in self._arrays.items()],
            [_value_info(name, y.type.dtype, y.shape) for name, y in self.outputs.items()],
        )
        opsets = [helper.make_opsetid(operator.domain, operator.version)]
        self._model = helper.make_model(graph, opset_imports=opsets)

    def build(self, context: MLContext) -> tuple[MLGraph, dict[str, NDArray]]:
        """The graph, and the inputs that are not baked into it."""
        with room_for(self._descriptors):
            return Baker(self._model, context, "the case").build(self._arrays)

    def expected(self) -> dict[str, NDArray]:
        """The stored outputs, and those of onnx's evaluator for the rest."""
        with room_for(self._descriptors):
            stored = {name: y.make() for name, y in self._case.outputs.items() if y.make}
        missing = [name for name in self.outputs if name not in stored]
        arrays = stored | (self._evaluate(missing) if missing else {})
        for name, y in self.outputs.items():
            if arrays[name].shape != y.shape:
                found = list(arrays[name].shape)
                raise DataError(f"output {name!r} is declared {y}, but onnx gives {found}")
        return {name: converted(arrays[name], y.type) for name, y in self.outputs.items()}

    def _evaluate(self, names: list[str]) -> dict[str, NDArray]:
        try:
            self._check_windows()
            with np.errstate(all="ignore"):
                results = ReferenceEvaluator(self._model).run(names, self._arrays)
        except Exception as error:  # The evaluator lets any type through.
            raise DataError(
                f"store the data of {', '.join(map(repr, names))}: "
                f"onnx's reference evaluator fails on this case: {error!s:.200}"
            ) from None
        return {name: np.asarray(y) for name, y in zip(names, results, strict=True)}

    def _check_windows(self) -> None:
        """The evaluator pads its input and loops over every place of a window."""
        longest = max((size for x in self._arrays.values() for size in x.shape), default=0)
        for attribute in self._model.graph.node[0].attribute:
            is_window = attribute.name in ("kernel_shape", "pads", "dilations", "strides")
            if is_window and max(map(abs, attribute.ints), default=0) > longest + _MAX_OVERHANG:
                raise ValueError(f"{attribute.name} reaches over {_MAX_OVERHANG} past the input")

    def _attributes(self) -> list[onnx.AttributeProto]:
        """An attribute that this opset takes as an input, such as `axes`, joins the inputs."""
        schema, attributes = self._schema, []
        formals = {formal.name: formal for formal in schema.inputs} if schema else {}
        for name, value in self._case.attributes.items():
            try:
                if not schema:
                    attributes.append(helper.make_attribute(name, value))
                elif name in schema.attributes:
                    attributes.append(self._attribute(name, value, schema.attributes[name].type))
                elif name in formals and name not in self._arrays:
                    self._arrays[name] = self._as_input(value, formals[name], schema)
                else:
                    hint = suggestion(name, [*schema.attributes, *formals])
                    raise ValueError(f"{schema.name} has only {sorted(schema.attributes)}{hint}")
            # onnx asserts that the items of a list have the attribute's type.
            except (ArithmeticError, AssertionError, TypeError, ValueError) as error:
                raise DataError(f"attrs.{name}: cannot be {value!r:.60}: {error}") from None
        return attributes

    def _attribute(self, name: str, value: Any, kind: Any) -> onnx.AttributeProto:
        kinds = OpSchema.AttrType
        if kind == kinds.FLOAT:
            value = float(value)
        elif kind == kinds.FLOATS:
            value = [float(item) for item in value]
        elif kind in (kinds.INT, kinds.INTS):
            value = _whole(value)
        elif kind == kinds.TENSOR:
            like = next(iter(self._case.outputs.values())).descriptor.type.dtype
            value = onnx.numpy_helper.from_array(np.array(revive_number(value), like, ndmin=1))
        if isinstance(value, dict) or isinstance(value, list) != kind.name.endswith("S"):
            raise TypeError(f"its type is {kind.name}")
        return helper.make_attribute(name, value, attr_type=kind.value)

    def _as_input(self, value: Any, formal: Formal, schema: OpSchema) -> NDArray:
        if "tensor(float)" not in formal.types:
            return np.array(_whole(value)).astype(
                np.int64, casting="safe" if value != [] else "unsafe"
            )
        is_like_data = formal.type_str == schema.inputs[0].type_str and self._arrays
        like = next(iter(self._arrays.values())).dtype if is_like_data else np.float32
        return np.array(revive_number(value), like)


def _whole(value: Any) -> Any:
    """JSON makes no difference between 1 and 1.0."""
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _schema(operator: KernelOperator) -> OpSchema | None:
    try:
        return onnx.defs.get_schema(operator.name, operator.version, operator.domain)
    except onnx.defs.SchemaError:
        return None


def _in_order(
    names: Collection[str], formals: Sequence[Formal], listed: Sequence[str]
) -> list[str]:
    """Names that the operator knows go to their places, and the rest to the free ones in turn."""
    known = [plain(formal.name) for formal in formals]
    if {plain(name) for name in names} <= {plain(name) for name in listed}:
        known = [plain(name) for name in listed]
    slots = [""] * (len(known) + len(names))
    for name in sorted(names, key=lambda name: plain(name) not in known):
        place = known.index(plain(name)) if plain(name) in known else 0
        slots[slots.index("", place)] = name
    while slots and not slots[-1]:
        slots.pop()
    return slots


def _stands_for_int64(data_type: str, formal: Formal) -> bool:
    """WebGPU has no int64, so its cases hold indices and sizes in 32 bits."""
    allowed = set(formal.types)
    is_index = "tensor(int64)" in allowed and allowed <= {"tensor(int64)", "tensor(int32)"}
    return is_index and data_type in ("int32", "uint32") and f"tensor({data_type})" not in allowed


def _value_info(name: str, dtype: np.dtype[Any], shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
