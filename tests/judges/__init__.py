"""The expected outputs of any valid WebNN call, from implementations that we did not write.

A judge sees floats as float64 and integers as Python's own, and takes the arguments and options
under their snake_case names. The code here is glue: layouts, padding, spelling, and the answers
that docs/specification.md gives where the specification leaves a result open.
"""

import re

import numpy as np

from . import elementwise, layers, movement, recurrent, reductions, spatial
from .numbers import as_option, narrow, widen

JUDGES = {
    name: function
    for family in (elementwise, layers, movement, recurrent, reductions, spatial)
    for name, function in family.JUDGES.items()
}
# The defaults that are cast to the input's type, as given values are.
_DEFAULTS = {
    "batchNormalization": {"epsilon": 1e-5},
    "instanceNormalization": {"epsilon": 1e-5},
    "layerNormalization": {"epsilon": 1e-5},
    "elu": {"alpha": 1},
    "gemm": {"alpha": 1, "beta": 1},
    "hardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "leakyRelu": {"alpha": 0.01},
    "linear": {"alpha": 1, "beta": 0},
}
_NUMBERS = ("alpha", "beta", "epsilon", "value", "minValue", "maxValue")


def judge(operator: str, values: dict) -> list[np.ndarray] | None:
    """One array an output: floats in float64, unrounded; integers exact, in their own type.

    None means that no judge can express the call: an `lstm` or `lstmCell` whose cell state is
    infinite at some step.
    """
    values = _DEFAULTS.get(operator, {}) | {
        key: value
        for key, value in values.items()
        if value is not None and key != "label" and not _is_nan_bound(key, value)
    }
    source = _input_type(values)
    target = output_type(operator, values)
    with np.errstate(all="ignore"):
        arguments = {
            _snake_case(key): as_option(value, source) if key in _NUMBERS else widen(value)
            for key, value in values.items()
            if key not in ("dataType", "outputDataType")
        }
        results = JUDGES[operator](**arguments)
        if results is None:
            return None
        return [narrow(y, target) for y in (results if isinstance(results, list) else [results])]


def output_type(operator, values):
    """The data type of a call's outputs."""
    if operator in elementwise.PREDICATES:
        return np.dtype("uint8")
    match operator:
        case "argMin" | "argMax":
            return np.dtype(values.get("outputDataType", "int32"))
        case "cast":
            return np.dtype(values["dataType"])
        case "quantizeLinear":
            return values["zeroPoint"].dtype
        case "dequantizeLinear":
            return values["scale"].dtype
    return _input_type(values)


def _input_type(values):
    if "inputs" in values:
        return values["inputs"][0].dtype
    return next(values[key].dtype for key in ("input", "a", "trueValue") if key in values)


def _is_nan_bound(key, value):
    return key in ("minValue", "maxValue") and value != value


def _snake_case(name):
    return re.sub("([A-Z])", r"_\1", name).lower()
