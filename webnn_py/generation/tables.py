"""Case tables as JSON documents, with expected values from `reference` and WPT's tolerances."""

import math
import warnings
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from webnn_py.api import ml
from webnn_py.api.graph import source_of
from webnn_py.builder.signatures import signature_of
from webnn_py.conformance import build_case, context_for, parse_table
from webnn_py.errors import WebNNError
from webnn_py.files import data_error, read_json
from webnn_py.formats.saved.format import LARGEST_SAFE_INTEGER
from webnn_py.generation.rich.chains import Drawer
from webnn_py.generation.sketches import Solution, tolerance_of
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.nodes import Graph
from webnn_py.operators.limits import Limits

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


def _tolerance(graph: Graph) -> Entry:
    metric, value = tolerance_of(graph)
    return {"metricType": metric, "value": value}


def generate_case(
    operator: str, data_type: str, seed: int, number: int, max_rank: int, is_rich: bool
) -> Entry:
    """A case depends on these arguments alone, so it stays as it is in a larger table."""
    kind = "rich " if is_rich else ""
    drawer = Drawer(Random(f"{kind}{operator} {data_type} {seed} {number}"), Limits(), max_rank)
    draw = drawer.draw if is_rich else drawer.draw_plain
    solution = next(filter(None, (draw(operator, data_type) for _ in count())))
    return table_entry(f"{operator} {data_type} seed {seed} {kind}case {number}", solution)


def table_entry(name: str, solution: Solution) -> Entry:
    sketch, calls = solution.sketch, []
    for step, node in zip(sketch.steps, solution.graph.nodes, strict=True):
        signature, names = signature_of(step.operator), step.result_names(len(node.outputs))
        written = {key: _element(value) for key, value in step.values.items()}
        arguments = [{key: written.pop(key)} for key in signature.arguments]
        arguments += [{"options": written}] if written else []
        outputs = names if signature.returns_list else names[0]
        calls.append({"name": step.operator, "arguments": arguments, "outputs": outputs})
    inputs = {
        key: _tensor(x) | ({"constant": True} if key in sketch.constants else {})
        for key, x in sketch.tensors.items()
    }
    expected = {key: _tensor(y) for key, y in solution.expected.items()}
    return {
        "name": name,
        "graph": {"inputs": inputs, "operators": calls, "expectedOutputs": expected},
        "tolerance": _tolerance(solution.graph),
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
        tolerance = entry.setdefault("tolerance", _tolerance(source_of(built.graph)))
        if tolerance["metricType"] == "ATOL" and "NaN" in _strings(expected):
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
