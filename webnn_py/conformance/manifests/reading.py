"""From a manifest as a JSON document to its cases. An array is made only when its case runs."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from webnn_py.conformance.cases import KernelCase, KernelOperator, KernelTensor, Table
from webnn_py.conformance.tables import Place, packaged_schema, unknown_keys
from webnn_py.conformance.values import ElementError, converted, input_values
from webnn_py.errors import ValidationError
from webnn_py.extras import require
from webnn_py.files import check_schema, data_error, suggestion
from webnn_py.graph.data_types import DATA_TYPES, DataType, NDArray
from webnn_py.graph.descriptors import Descriptor, check_dimensions

# From flat indices to the elements there.
Formula = Callable[[NDArray], NDArray]

_CHUNK = 1 << 18
_FIXTURES = "#/fixtureArrays/"
_WAVE_DEFAULTS = {"sinStep": 0.17, "cosStep": 0.31, "scale": 1, "offset": 0}
_LIMITS = ("tolerance", "relTolerance")
# Remarks, and settings of the publisher's own runner.
_PASSED_OVER = ("provenance", "allowNaN", "skipGpu", "requires", "tunables")
_CASE_KEYS = ("name", "attrs", "inputs", "outputs", *_LIMITS, *_PASSED_OVER)
_TENSOR_KEYS = ("dtype", "shape", "data", *_LIMITS, *_PASSED_OVER)
_DATA_KEYS = ("kind", "values", "value", "start", "end", "nanStart", "nanCount", *_WAVE_DEFAULTS)


def is_manifest(document: Any) -> bool:
    """One whose key `cases` is misspelt counts too, so that the message names that."""
    if not isinstance(document, dict) or "tests" in document:
        return False
    return any(suggestion(key, ["cases"], 0.8) for key in document)


def parse_manifest(document: Any, path: Path, operator_name: str | None) -> Table[KernelCase]:
    """The cases of a manifest. Raises DataError if it is malformed."""
    check_schema(document, packaged_schema("manifests/manifest.schema.json"), path)
    require("onnx", "onnx")
    from webnn_py.conformance.manifests.naming import find_operator

    operator, fixtures = find_operator(path, operator_name), document.get("fixtureArrays", {})
    cases = tuple(
        _ManifestParser(path, fixtures).parse(entry, operator, ("cases", index))
        for index, entry in enumerate(document["cases"])
    )
    return Table(cases, skip_reason="" if cases else "the manifest has no cases")


class _ManifestParser:
    def __init__(self, path: Path, fixtures: Mapping[str, list[Any]]) -> None:
        self._error, self._fixtures = partial(data_error, path), fixtures
        self._notes: list[str] = []

    def parse(self, entry: Mapping[str, Any], operator: KernelOperator, place: Place) -> KernelCase:
        self._notes += unknown_keys(entry, _CASE_KEYS)
        limits = {key: self._number(entry, key, place, 0) for key in _LIMITS}
        inputs = {
            name: self._tensor({"data": {"kind": "fillFloat32"}, **x}, (*place, "inputs", name))
            for name, x in entry.get("inputs", {}).items()
        }
        outputs = {
            name: self._tensor({**limits, **y}, (*place, "outputs", name))
            for name, y in entry["outputs"].items()
        }
        attributes, notes = entry.get("attrs", {}), tuple(dict.fromkeys(self._notes))
        return KernelCase(entry["name"], operator, attributes, inputs, outputs, notes)

    def _tensor(self, entry: Mapping[str, Any], place: Place) -> KernelTensor:
        self._notes += unknown_keys(entry, _TENSOR_KEYS)
        if entry["dtype"] not in DATA_TYPES:
            cause = f"{entry['dtype']!r} is not one of {', '.join(DATA_TYPES)}"
            raise self._error((*place, "dtype"), cause + suggestion(entry["dtype"], DATA_TYPES))
        descriptor = Descriptor(entry["dtype"], tuple(map(int, entry["shape"])))
        try:
            check_dimensions(descriptor, "the tensor", extended=True)
        except ValidationError as error:
            raise self._error((*place, "shape"), str(error)) from None
        make = self._maker(entry["data"], descriptor, (*place, "data")) if "data" in entry else None
        absolute, relative = (self._number(entry, key, place, 0) for key in _LIMITS)
        return KernelTensor(descriptor, make, absolute, relative)

    def _maker(
        self, data: Mapping[str, Any], descriptor: Descriptor, place: Place
    ) -> Callable[[], NDArray]:
        self._notes += unknown_keys(data, _DATA_KEYS)
        first, count = int(data.get("nanStart", 0)), int(data.get("nanCount", 0))
        if (count or data["kind"] == "negativeInfinity") and not descriptor.type.is_float:
            raise self._error(place, f"{descriptor.data_type} has no NaN or infinity")
        formula = self._formula(data, descriptor, place)
        return partial(_filled, descriptor, formula, slice(first, first + count))

    def _formula(self, data: Mapping[str, Any], descriptor: Descriptor, place: Place) -> Formula:
        kind = data["kind"]
        if kind == "fillFloat32":
            sin_step, cos_step, scale, offset = (
                self._number(data, key, place, value) for key, value in _WAVE_DEFAULTS.items()
            )
            return lambda i: offset + scale * (np.sin(i * sin_step) + np.cos(i * cos_step))
        if kind == "linspace":
            start, end = (self._number(data, key, place) for key in ("start", "end"))
            return lambda i: start + (end - start) * i / max(descriptor.size - 1, 1)
        if kind == "negativeInfinity":
            values = ["-Infinity"]
        elif kind == "constant":
            values, place = [self._field(data, "value", place)], (*place, "value")
        else:
            values, place = self._list(self._field(data, "values", place), (*place, "values"))
            if len(values) != descriptor.size and (kind == "values" or not values):
                cause = f"has {len(values)} values, but {descriptor} needs {descriptor.size}"
                raise self._error(place, cause)
        try:
            elements, wrapped = input_values(values, descriptor.type)
        except ElementError as error:
            place = place if kind == "constant" else (*place, error.index)
            raise self._error(place, str(error)) from None
        if wrapped:
            raise self._error(place, f"holds a value outside the range of {descriptor.data_type}")
        return lambda i: elements[i % elements.size]

    def _list(self, values: Any, place: Place) -> tuple[list[Any], Place]:
        """The list, or the one that a reference points at, and how to get to it."""
        if isinstance(values, list):
            return values, place
        pointer = values["$ref"]
        name = unquote(pointer.removeprefix(_FIXTURES)).replace("~1", "/").replace("~0", "~")
        if not pointer.startswith(_FIXTURES) or name not in self._fixtures:
            cause = f"{pointer!r} points at none of this file's fixtureArrays"
            raise self._error((*place, "$ref"), cause)
        return self._fixtures[name], (*place, f"$ref({name})")

    def _field(self, entry: Mapping[str, Any], key: str, place: Place) -> Any:
        if key not in entry:
            raise self._error(place, f"{key!r} is a required property")
        return entry[key]

    def _number(
        self, entry: Mapping[str, Any], key: str, place: Place, default: float | None = None
    ) -> float:
        value = self._field(entry, key, place) if default is None else entry.get(key, default)
        if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
            raise self._error((*place, key), f"must be a finite number, not {value!r}")
        return float(value)


def _filled(descriptor: Descriptor, formula: Formula, nans: slice) -> NDArray:
    """Works in pieces, which bounds the memory for 64-bit temporaries."""
    array = np.empty(descriptor.size, descriptor.type.dtype)
    for start in range(0, array.size, _CHUNK):
        index = np.arange(start, min(start + _CHUNK, array.size))
        with np.errstate(over="ignore", invalid="ignore"):
            array[start : start + _CHUNK] = _in_type(formula(index), descriptor.type)
    if array[nans].size:
        array[nans] = np.nan
    return array.reshape(descriptor.shape)


def _in_type(values: NDArray, data_type: DataType) -> NDArray:
    if data_type.is_integer and values.dtype == np.float64:
        # The bound is the last float64 that truncates into the type.
        values = np.trunc(values.clip(data_type.min, np.nextafter(data_type.max + 1.0, 0)))
    return converted(values, data_type)
