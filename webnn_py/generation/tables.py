"""Case tables as JSON documents, with expected values from `reference` and WPT's tolerances."""

import math
import warnings
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from webnn_py.api import MLGraph, MLGraphBuilder, ml
from webnn_py.api.graph import source_of
from webnn_py.builder.signatures import signature_of
from webnn_py.conformance.building import build_case, context_for
from webnn_py.conformance.tables import parse_table
from webnn_py.errors import WebNNError
from webnn_py.files import data_error, read_json
from webnn_py.formats.saved.format import LARGEST_SAFE_INTEGER
from webnn_py.generation.drafts import Draft
from webnn_py.generation.fair import give_fair_data, is_fair
from webnn_py.generation.recipes import draft_call
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.operators.tolerance import graph_tolerance

Entry = dict[str, Any]


def _element(value: Any) -> Any:
    """Strings hold what JSON cannot."""
    if isinstance(value, complex):
        return [_element(value.real), _element(value.imag)]
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return str(value) if isinstance(value, int) and abs(value) > LARGEST_SAFE_INTEGER else value


def _tensor(array: NDArray) -> Entry:
    is_narrow = DATA_TYPES[array.dtype.name].bits < 8
    values = (array.astype(np.int8) if is_narrow else array).ravel().tolist()
    descriptor = {"shape": list(array.shape), "dataType": array.dtype.name}
    return {"data": list(map(_element, values)), "descriptor": descriptor}


def _tolerance(graph: MLGraph) -> Entry:
    """One tolerance serves all outputs, so a float among them decides."""
    first = min(graph.outputs.values(), key=lambda output: not output.type.is_float)
    metric, value = graph_tolerance(source_of(graph).nodes, first.data_type)
    return {"metricType": metric, "value": value}


def generate_case(operator: str, data_type: str, seed: int, number: int, max_rank: int) -> Entry:
    """A case depends on these arguments alone, so it stays as it is in a larger table."""
    random = Random(f"{operator} {data_type} {seed} {number}")
    name = f"{operator} {data_type} seed {seed} case {number}"
    cases = (_fair_case(draft_call(random, operator, data_type, max_rank)) for _ in count())
    return {"name": name, **next(filter(None, cases))}


def _fair_case(d: Draft) -> Entry | None:
    give_fair_data(d)
    context, signature = ml.create_context(device_type="reference"), signature_of(d.operator)
    builder, inputs = MLGraphBuilder(context), dict[str, Entry]()
    operands, written = dict(d.values), dict(d.values)
    for key in filter(d.values.__contains__, d.slots):
        is_list = isinstance(d[key], list)
        named = {f"input{i}": x for i, x in enumerate(d[key])} if is_list else {key: d[key]}
        made = [builder.constant(x) for x in named.values()]
        operands[key], written[key] = (made, list(named)) if is_list else (made[0], key)
        for name, x in named.items():
            is_constant = bool(inputs) and d.chance()
            inputs[name] = _tensor(x) | ({"constant": True} if is_constant else {})
    results = signature.call(builder, operands)
    names = [f"output{i}" for i in range(len(results))] if signature.returns_list else ["output"]
    graph = builder.build(dict(zip(names, results, strict=True)))
    outputs, (node,) = context.compute(graph, {}), source_of(graph).nodes
    if not is_fair(node, [value and value.data for value in node.inputs], list(outputs.values())):
        return None
    arguments = [{key: written.pop(key)} for key in signature.arguments]
    call = {
        "name": d.operator,
        "arguments": arguments + ([{"options": written}] if written else []),
        "outputs": names if signature.returns_list else names[0],
    }
    expected = {name: _tensor(y) for name, y in outputs.items()}
    return {
        "graph": {"inputs": inputs, "operators": [call], "expectedOutputs": expected},
        "tolerance": _tolerance(graph),
    }


def fill_table(path: Path) -> Entry:
    """The table in a file, with the expected outputs and tolerances that it lacks."""
    document = read_json(path)
    tests = document.get("tests") if isinstance(document, dict) else None
    entries = [entry for entry in tests if entry is not None] if isinstance(tests, list) else []
    # The reader demands expected outputs, so it gets stand-ins.
    stated = [_swap_in_stand_ins(entry) for entry in entries]
    cases = parse_table(document, path).cases
    for entry, case, given in zip(entries, cases, stated, strict=True):
        expected = {name: given.get(name, {}) for name in case.expected}
        entry["graph"]["expectedOutputs"] = expected
        if "tolerance" in entry and all("data" in tensor for tensor in expected.values()):
            continue
        try:
            if case.skip_reason:
                raise WebNNError(case.skip_reason)
            context = context_for(case, ml.create_context(device_type="reference"))
            built = build_case(case, context)
            for name, y in context.compute(built.graph, built.inputs).items():
                found = _tensor(y)
                if expected[name].get("descriptor", found["descriptor"]) != found["descriptor"]:
                    raise WebNNError(f"the descriptor of {name!r} must be {found['descriptor']}")
                expected[name] = found | expected[name]
        except WebNNError as error:
            raise data_error(path, ["tests", f"{case.name!r}"], str(error)) from None
        is_absolute = entry.setdefault("tolerance", _tolerance(built.graph))["metricType"] == "ATOL"
        if is_absolute and "NaN" in _strings(expected):
            message = f"{path}: {case.name!r} expects NaN, which ATOL never accepts; give it ULP"
            warnings.warn(message, stacklevel=2)
    table: Entry = document
    return table


def _swap_in_stand_ins(entry: Any) -> Entry:
    """Gives what the case says of its outputs. A malformed case is left for the reader to name."""
    try:
        graph = entry["graph"]
        given = {
            name: {key: value for key, value in (tensor or {}).items() if value not in (None, [])}
            for name, tensor in (graph.get("expectedOutputs") or {}).items()
        }
        names = list(given or _unread_outputs(graph["operators"]))
    except (AttributeError, LookupError, TypeError):
        return {}
    stand_in = _tensor(np.zeros((), np.float32))
    graph["expectedOutputs"] = {
        name: given[name] if "data" in given.get(name, ()) else stand_in for name in names
    }
    return given


def _unread_outputs(calls: list[Entry]) -> list[str]:
    read = {name for call in calls for name in _strings(call["arguments"])}
    return [name for call in calls for name in _strings(call["outputs"]) if name not in read]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [item for key, item in value.items() if key != "label"]
    if isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value
