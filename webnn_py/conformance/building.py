"""From a case to a graph and its inputs, through the public builder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from webnn_py.api import MLGraphBuilder
from webnn_py.api.context import MLContext, device_of, is_extended
from webnn_py.api.graph import MLGraph
from webnn_py.builder.core import MLOperand
from webnn_py.builder.signatures import Signature, signature_of
from webnn_py.conformance.cases import AnyCase, Case, CaseCall, CaseTensor
from webnn_py.conformance.values import revive_number, room_for
from webnn_py.errors import DataError, ValidationError
from webnn_py.files import suggestion
from webnn_py.graph.data_types import EXTENDED_ONLY, NDArray
from webnn_py.graph.descriptors import MAX_TENSOR_BYTES, Shape, check_dimensions
from webnn_py.operators import OPERATORS

_QUANTIZERS = ("quantizeLinear", "dequantizeLinear")


@dataclass(frozen=True)
class BuiltCase:
    """A case ready for `context.compute(graph, inputs)`. `operands` are the operators' results."""

    graph: MLGraph
    inputs: Mapping[str, NDArray]
    operands: Mapping[str, MLOperand]
    notes: tuple[str, ...]


def build_case(case: Case, context: MLContext) -> BuiltCase:
    """Build a case's graph. A node without a label is labelled with its first output's name."""
    # A single tensor over its own limit is left to the builder, whose message says so.
    descriptors = [x.descriptor for x in case.inputs.values()]
    try:
        with room_for(d for d in descriptors if d.byte_length <= MAX_TENSOR_BYTES):
            return _CaseBuilder(case, context).build()
    except ValidationError as error:
        if EXTENDED_ONLY not in str(error):
            raise
        advice = 'not part of WebNN, and needs "extended": true in the table or the case'
        raise ValidationError(str(error).replace(EXTENDED_ONLY, advice)) from None


def context_for(case: AnyCase, context: MLContext) -> MLContext:
    """The context, or an extended one on the same device if the case asks for that."""
    needs_other = case.extended and not is_extended(context)
    return MLContext(device_of(context), extended=True) if needs_other else context


def checked_signature(call: CaseCall) -> Signature:
    operator = call.operator
    if operator not in OPERATORS:
        raise DataError(f"unknown operator {operator!r}{suggestion(operator, OPERATORS)}")
    signature = signature_of(operator)
    if any(isinstance(argument, dict) for argument in call.arguments):
        raise _call_error(call, "an object among its arguments must have the key 'options'")
    if len(call.arguments) != len(signature.arguments):
        wanted = ", ".join(signature.arguments)
        raise _call_error(call, f"takes the arguments ({wanted}), but has {len(call.arguments)}")
    for name in call.options:
        if name not in signature.options:
            known = signature.options
            hint = suggestion(name, known) or f"; its options are {', '.join(sorted(known))}"
            raise _call_error(call, f"unknown option {name!r}{hint}")
    return signature


def _call_error(call: CaseCall, cause: str) -> DataError:
    return DataError(f"{call.operator} [{call.label}]: {cause}")


def _array(tensor: CaseTensor, shape: Shape) -> NDArray:
    if tensor.values.size == 1:
        return np.full(shape, tensor.values[0], tensor.values.dtype)
    return tensor.values.reshape(shape)


class _CaseBuilder:
    def __init__(self, case: Case, context: MLContext) -> None:
        self._case, self._extended = case, is_extended(context)
        self._builder = MLGraphBuilder(context)
        self._sources: dict[tuple[str, Shape], MLOperand] = {}
        self._feeds: dict[str, tuple[CaseTensor, Shape]] = {}
        self._results: dict[str, MLOperand] = {}
        self._notes = dict.fromkeys(case.notes)

    def build(self) -> BuiltCase:
        for call in self._case.calls:
            self._apply(call)
        for name in self._case.expected:
            if name not in self._results:
                hint = suggestion(name, self._results)
                raise DataError(f"no operator gives the expected output {name!r}{hint}")
        graph = self._builder.build({name: self._results[name] for name in self._case.expected})
        inputs = {name: _array(*self._feeds[name]) for name in graph.inputs}
        return BuiltCase(graph, inputs, self._results, tuple(self._notes))

    def _apply(self, call: CaseCall) -> None:
        signature = checked_signature(call)
        given = {**dict(zip(signature.arguments, call.arguments, strict=True)), **call.options}
        values: dict[str, Any] = {"label": call.label}
        for key, value in given.items():
            if key not in signature.operands:
                values.setdefault(key, revive_number(value))
            elif isinstance(value, list):
                values[key] = [self._operand(call, key, name) for name in value]
            elif call.operator in _QUANTIZERS and isinstance(values.get("input"), MLOperand):
                values[key] = self._operand(call, key, value, len(values["input"].shape))
            else:
                values[key] = self._operand(call, key, value)
        results = signature.call(self._builder, values)
        if len(call.outputs) > len(results):
            raise _call_error(call, f"names {len(call.outputs)} outputs, but gives {len(results)}")
        self._results.update(zip(call.outputs, results, strict=False))

    def _operand(self, call: CaseCall, key: str, name: Any, least_rank: int = 0) -> MLOperand:
        if not isinstance(name, str):
            raise _call_error(call, f"{key} must be the name of an operand, not {name!r:.60}")
        if name in self._case.inputs:
            shape = self._case.inputs[name].descriptor.shape
            return self._source(name, self._raise_rank(shape, least_rank))
        if name not in self._results:
            hint = suggestion(name, [*self._case.inputs, *self._results])
            raise _call_error(call, f"{key} {name!r} is no input or earlier output{hint}")
        operand = self._results[name]
        if len(operand.shape) < least_rank:
            return self._builder.reshape(operand, self._raise_rank(operand.shape, least_rank))
        return operand

    def _raise_rank(self, shape: Shape, rank: int) -> Shape:
        if len(shape) < rank:
            self._notes["upgraded a scale or zero point to the input's rank"] = None
        return (1,) * (rank - len(shape)) + tuple(shape)

    def _source(self, name: str, shape: Shape) -> MLOperand:
        """An input or constant. It is made anew for each shape: 4-bit types have no reshape."""
        if (name, shape) not in self._sources:
            tensor = self._case.inputs[name]
            check_dimensions(tensor.descriptor, f"input {name!r}", self._extended)
            if tensor.constant:
                operand = self._builder.constant(_array(tensor, shape))
            else:
                feed = f"{name} {list(shape)}" if name in self._feeds else name
                self._feeds[feed] = tensor, shape
                operand = self._builder.input(feed, shape, tensor.descriptor.data_type)
            self._sources[name, shape] = operand
        return self._sources[name, shape]
