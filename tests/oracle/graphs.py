"""Evaluates a graph in WPT's table format, and writes cases in that format."""

import math
import re
from dataclasses import replace

from .choices import own_choices
from .scalars import FLOATS, parse, shorten, spell
from .tensors import Tensor, filled, tensor

OPERATORS = {}
_NUMBER_OPTIONS = ("minValue", "maxValue", "value")


def operator(name, ulp=0, atol=None):
    """Register an operator with WPT's tolerance for float results.

    A tolerance is a number, a (float32, float16) pair, or a function of the operator's arguments.
    """

    def register(function):
        OPERATORS[name] = (function, "ATOL" if atol else "ULP", atol or ulp)
        return function

    return register


def read_tensor(entry):
    data_type, shape = entry["descriptor"]["dataType"], entry["descriptor"]["shape"]
    if isinstance(entry["data"], list):
        return tensor(data_type, [parse(value) for value in entry["data"]], shape)
    return filled(data_type, shape, parse(entry["data"]))


def evaluate(graph):
    """Every operand of a graph by name, and the sum of its operators' tolerances."""
    operands = {name: read_tensor(entry) for name, entry in graph["inputs"].items()}
    tolerance = {"metricType": "ULP", "value": 0}
    for step in graph["operators"]:
        function, metric, share = OPERATORS[step["name"]]
        arguments, options = _arguments(step, operands)
        results, names = function(*arguments, **options), step["outputs"]
        if isinstance(results, Tensor):
            results, names = [results], [names]
        operands.update(zip(names, results, strict=True))
        if results[0].data_type in FLOATS:
            share = share(*arguments, **options) if callable(share) else share
            share = share[FLOATS.index(results[0].data_type)] if isinstance(share, tuple) else share
            tolerance = {"metricType": metric, "value": tolerance["value"] + share}
    return operands, tolerance


def _arguments(step, operands):
    def resolve(value):
        if isinstance(value, list):
            return [resolve(item) for item in value]
        return operands.get(value, value)

    given = {
        key: value for argument in step["arguments"] for key, value in (argument or {}).items()
    }
    options = {
        re.sub("([A-Z])", r"_\1", key).lower(): (parse if key in _NUMBER_OPTIONS else resolve)(
            value
        )
        for key, value in given.pop("options", {}).items()
    }
    return [resolve(value) for value in given.values()], options


def call(name, outputs, options=None, **arguments):
    """One entry of a graph's `operators`."""
    listed = [{key: value} for key, value in arguments.items()]
    if options:
        listed.append({"options": options})
    return {"name": name, "arguments": listed, "outputs": outputs}


def graph_case(name, inputs, steps, outputs=("y",), *, strict=False, own=None):
    """A case of any number of operators. `strict` is for results that must be exact, and `own`
    names a choice of ours that the case rests on and that its values alone do not show."""
    graph = {"inputs": {key: _entry(x) for key, x in inputs.items()}, "operators": steps}
    operands, tolerance = evaluate(graph)
    if strict:
        tolerance = {"metricType": "ULP", "value": 0}
    # An absolute check reads the expected number as written, without rounding it first.
    short = tolerance["metricType"] == "ULP"
    graph["expectedOutputs"] = {
        key: _entry(replace(operands[key], constant=False), short) for key in outputs
    }
    choices = [own] if own else []
    for step in steps:
        names = step["outputs"] if isinstance(step["outputs"], list) else [step["outputs"]]
        results = [operands[key] for key in names]
        choices += own_choices(step["name"], *_arguments(step, operands), results)
    mark = {"ownChoice": "; ".join(dict.fromkeys(choices))} if choices else {}
    return {"name": name, **mark, "graph": graph, "tolerance": tolerance}


def case(name, note, options=None, *, results=None, strict=False, own=None, **arguments):
    """A case of one operator; `results` counts the outputs of one that returns a sequence."""
    inputs = {}

    def lift(key, value):
        if isinstance(value, Tensor):
            inputs[key] = value
            return key
        if isinstance(value, list):
            return [lift(f"{key}{number}", item) for number, item in enumerate(value)]
        return spell(value) if key in _NUMBER_OPTIONS else value

    arguments = {key: lift(key, value) for key, value in arguments.items()}
    options = {key: lift(key, value) for key, value in (options or {}).items()}
    outputs = [f"y{number}" for number in range(results)] if results else ["y"]
    step = call(name, outputs if results else "y", options, **arguments)
    data_type = inputs.get("trueValue", next(iter(inputs.values()))).data_type
    return graph_case(f"{name} {data_type} {note}", inputs, [step], outputs, strict=strict, own=own)


def describe(options):
    """Options as part of a case's name."""
    words = (
        key if isinstance(value, Tensor) else f"{key}={value}" for key, value in options.items()
    )
    return " ".join(words).replace(", ", ",").replace("'", "") or "default options"


def _entry(x, short=True):
    def write(value):
        return spell(shorten(value, x.data_type) if short else value)

    uniform = math.prod(x.shape) > 32 and len(set(x.data)) == 1
    data = write(x.data[0]) if uniform else [write(value) for value in x.data]
    entry = {"data": data, "descriptor": {"shape": x.shape, "dataType": x.data_type}}
    return entry | {"constant": True} if x.constant else entry
