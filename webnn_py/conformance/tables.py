"""From a table as a JSON document to its cases."""

import json
import math
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from webnn_py.conformance.cases import Case, CaseCall, CaseTensor, Table
from webnn_py.conformance.upgrades import upgrade
from webnn_py.conformance.values import ElementError, expected_values, input_values
from webnn_py.files import check_schema, data_error, suggestion
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.tolerance import Tolerance

Place = tuple[str | int, ...]


@cache
def packaged_schema(name: str) -> Mapping[str, Any]:
    """One of the JSON Schemas that come with the harness."""
    source = resources.files("webnn_py.conformance") / name
    schema: Mapping[str, Any] = json.loads(source.read_bytes())
    return schema


def parse_table(document: Any, path: Path) -> Table[Case]:
    """The cases of a table, in today's spelling. Raises DataError if it is malformed."""
    check_schema(document, packaged_schema("table.schema.json"), path)
    entries, extended = document["tests"], document.get("extended", False)
    cases = tuple(
        upgrade(_CaseParser(path).parse({"extended": extended, **entry}, ("tests", index)))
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

    def parse(self, entry: Mapping[str, Any], place: Place) -> Case:
        self._note_other_keys(entry, "name", "graph", "tolerance", "extended")
        graph = entry["graph"]
        inputs, expected = (
            {
                name: self._tensor(tensor, (*place, "graph", key, name), is_input=key == "inputs")
                for name, tensor in graph[key].items()
            }
            for key in ("inputs", "expectedOutputs")
        )
        calls = tuple(self._call(operator) for operator in graph["operators"])
        tolerance = self._tolerance(entry["tolerance"], place) if "tolerance" in entry else None
        name, notes = entry["name"], tuple(self._notes)
        return Case(name, inputs, calls, expected, tolerance, notes, extended=entry["extended"])

    def _note_other_keys(self, entry: Mapping[str, Any], *known: str) -> None:
        self._notes += unknown_keys(entry, known)

    def _tolerance(self, entry: Mapping[str, Any], place: Place) -> Tolerance:
        if not entry["value"] < math.inf:
            raise data_error(self._path, (*place, "tolerance", "value"), "must be finite")
        return Tolerance(entry["metricType"], entry["value"])

    def _tensor(self, entry: Mapping[str, Any], place: Place, *, is_input: bool) -> CaseTensor:
        self._note_other_keys(entry, "data", "descriptor", "constant")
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
        outputs = entry["outputs"]
        names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
        return CaseCall(entry["name"], tuple(arguments), options, names)
