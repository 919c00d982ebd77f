"""From a table as a JSON document to its cases."""

import json
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from webnn_py.conformance.cases import Case, CaseCall, CaseTensor, Table
from webnn_py.conformance.values import ElementError, expected_values, input_values
from webnn_py.files import check_schema, data_error, suggestion
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.tolerance import Tolerance

Place = tuple[str | int, ...]
_CASE_KEYS = ("name", "graph", "tolerance", "extended", "ownChoice", "mustBuild", "mustRefuse")
_NO_SYMMETRIC = 'the specification has removed pad\'s "symmetric" mode'


@cache
def packaged_schema(name: str) -> Any:
    """One of the JSON Schemas that come with the harness."""
    return json.loads((Path(__file__).parent / name).read_bytes())


def parse_table(document: Any, path: Path) -> Table[Case]:
    """The cases of a table, in today's spelling. Raises DataError if it is malformed."""
    check_schema(document, packaged_schema("table.schema.json"), path)
    entries, extended = document["tests"], document.get("extended", False)
    cases = tuple(
        _CaseParser(path).parse({"extended": extended, **entry}, ("tests", index))
        for index, entry in enumerate(entries)
        if entry is not None
    )
    notes = ("skipped a hole in the array of cases",) if None in entries else ()
    return Table(cases, notes, "" if cases else "the table has no cases")


def unknown_keys(entry: Mapping[str, Any], known: tuple[str, ...]) -> list[str]:
    """A note for each. Such a key may be a remark, or an optional key misspelt."""
    others = (key for key in entry if key not in known)
    return [f"ignored the unknown key {key!r}{suggestion(key, known, 0.7)}" for key in others]


class _CaseParser:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._notes: list[str] = []
        self._upgrades: set[str] = set()

    def parse(self, entry: Mapping[str, Any], place: Place) -> Case:
        self._notes += unknown_keys(entry, _CASE_KEYS)
        graph = entry["graph"]
        inputs, expected = (
            {
                name: self._tensor(tensor, (*place, "graph", key, name), is_input=key == "inputs")
                for name, tensor in graph.get(key, {}).items()
            }
            for key in ("inputs", "expectedOutputs")
        )
        calls = tuple(self._call(operator) for operator in graph["operators"])
        tolerance = self._tolerance(entry["tolerance"], place) if "tolerance" in entry else None
        is_removed = any(
            c.operator == "pad" and c.options.get("mode") == "symmetric" for c in calls
        )
        notes, skip = (*self._notes, *sorted(self._upgrades)), _NO_SYMMETRIC if is_removed else ""
        return Case(
            entry["name"],
            inputs,
            calls,
            expected,
            tolerance,
            notes,
            skip,
            entry["extended"],
            own_choice=entry.get("ownChoice", ""),
            must_build=entry.get("mustBuild", False),
            must_refuse=entry.get("mustRefuse", False),
        )

    def _tolerance(self, entry: Mapping[str, Any], place: Place) -> Tolerance:
        if not entry["value"] < math.inf:
            raise data_error(self._path, (*place, "tolerance", "value"), "must be finite")
        return Tolerance(entry["metricType"], entry["value"])

    def _tensor(self, entry: Mapping[str, Any], place: Place, *, is_input: bool) -> CaseTensor:
        self._notes += unknown_keys(entry, ("data", "descriptor", "constant"))
        shape = tuple(map(int, entry["descriptor"]["shape"]))
        descriptor = Descriptor(entry["descriptor"]["dataType"], shape)
        data, place = entry["data"], (*place, "data")
        is_fill = not isinstance(data, list)
        if is_fill:
            data = [[data, 0] if descriptor.type.kind == "complex" else data]
        elif len(data) != descriptor.size:
            cause = f"has {len(data)} values, but {descriptor} needs {descriptor.size}"
            raise data_error(self._path, place, cause)
        try:
            if not is_input:
                return CaseTensor(descriptor, expected_values(data, descriptor.type))
            values, wrapped = input_values(data, descriptor.type)
        except ElementError as error:
            place = place if is_fill else (*place, error.index)
            raise data_error(self._path, place, str(error)) from None
        if wrapped:
            self._notes.append(f"wrapped input values outside the range of {descriptor.data_type}")
        return CaseTensor(descriptor, values, entry.get("constant", False))

    def _call(self, entry: Mapping[str, Any]) -> CaseCall:
        arguments, options = [], {}
        for argument in entry["arguments"]:
            if argument is None:
                self._notes.append("skipped a hole among the arguments")
                continue
            for key, value in argument.items():
                if key == "options":
                    options.update({k: v for k, v in (value or {}).items() if v is not None})
                else:
                    arguments.append(value)
        # A scale or zero point of lower rank is upgraded in `building`, where ranks are known.
        if entry["name"].endswith("Pool2d") and "roundingType" in options:
            options.setdefault("outputShapeRounding", options.pop("roundingType"))
            self._upgrades.add("upgraded roundingType to outputShapeRounding")
        if entry["name"] == "softmax" and len(arguments) == 1:
            arguments.append(1)
            self._upgrades.add("upgraded softmax without an axis to axis 1")
        outputs = entry["outputs"]
        names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
        return CaseCall(entry["name"], tuple(arguments), options, names)
