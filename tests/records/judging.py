"""Asking a record's judge about a call."""

import numpy as np

from tests.judges.numbers import as_option, narrow, widen

from . import RECORD_OF
from .record import Operand, snake_case


def judge(operator, values):
    """One array an output: floats in float64, unrounded; integers exact, in their own type.

    None means that no judge can express the call: an `lstm` or `lstmCell` whose cell state is
    infinite at some step.
    """
    record, target = RECORD_OF[operator], output_type(operator, values)
    given = _given(record.numbers) | _given(values)
    source = _first(given[next(iter(record.arguments))]).dtype
    with np.errstate(all="ignore"):
        arguments = {
            key: as_option(value, source) if key in record.numbers else widen(value)
            for key, value in given.items()
            if key not in ("label", "data_type", "output_data_type")
        }
        results = record.judge(**arguments)
        if results is None:
            return None
        return [narrow(y, target) for y in (results if isinstance(results, list) else [results])]


def output_type(operator, values):
    """The type that the call names, or that of the operand which the record's result follows."""
    record, given = RECORD_OF[operator], _given(values)
    if "data_type" in record.arguments:
        return np.dtype(given["data_type"])
    if "output_data_type" in record.options:
        return np.dtype(given.get("output_data_type", "int32"))
    result_type = _first(record.result).data_type
    for key, value in record.arguments.items():
        operand = _first(value)
        if isinstance(operand, Operand) and operand.data_type == result_type:
            return _first(given[key]).dtype
    return np.dtype(result_type)


def _first(value):
    return value[0] if isinstance(value, list | tuple) else value


def _given(values):
    """By their Python names, without the options that are left out. A NaN bound is no bound."""
    named = {snake_case(key): value for key, value in values.items() if value is not None}
    return {k: x for k, x in named.items() if k not in ("min_value", "max_value") or x == x}
