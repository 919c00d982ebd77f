"""The table in one of WPT's JavaScript files, found by evaluating the file."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from webnn_py.api.context import MLContext, ml
from webnn_py.conformance.building import build_case
from webnn_py.conformance.cases import Case, Table
from webnn_py.conformance.checkout import DROPPED, Script
from webnn_py.conformance.running import built_in_tolerance
from webnn_py.conformance.tables import parse_table
from webnn_py.errors import DataError, OperandError
from webnn_py.files import read_text
from webnn_py.javascript.host import SCRIPTS, as_call
from webnn_py.javascript.worker import ScriptError, ScriptLimits, Worker, start_worker
from webnn_py.operators.tolerance import Tolerance

_PRELUDES = [Path(__file__).with_name("js") / name for name in ("stubs.js", "tables.js")]
REGISTER = "webnn_conformance_test"
_NO_TABLE = "the script has no case table, and its subtests need a WPT checkout around it"
_STANDARD_RUNNER = "used the standard runner: the file's own needs a WPT checkout"
_HOST_ERRORS = ("Error", "ReferenceError", "TypeError")


def read_script(script: Script, limits: ScriptLimits) -> Table[Case]:
    """The cases that a script registers, each with the value of its tolerance function."""
    path, source = script.path, script.source
    with start_worker("plain", limits) as worker:
        try:
            _load(worker, script)
        except ScriptError as error:
            # Other kinds of test need more of a browser than is there.
            if REGISTER not in source and error.cause.startswith(_HOST_ERRORS):
                return Table((), skip_reason=f"{_NO_TABLE} (it stopped at {error.cause:.200})")
            raise
        listing = _ask(worker, "list()", path)
        if not listing["tests"]:
            return Table((), skip_reason=_NO_TABLE)
        table = parse_table(listing, path)
        context = ml.create_context(device_type="cpu")
        found = [_facts(case, context) for case in table.cases]
        facts = json.dumps([x if isinstance(x, dict) else None for x in found])
        answers = _ask(worker, f"tolerances(JSON.parse({json.dumps(facts)}))", path)
    cases = []
    for case, fact, answer, own_runner in zip(
        table.cases, found, answers, listing["ownRunners"], strict=True
    ):
        if fact is OperandError and listing["isWhole"]:
            case = replace(case, skip_reason=DROPPED)
        if own_runner:
            case = replace(case, notes=(*case.notes, _STANDARD_RUNNER))
        cases.append(case if answer is None else _with_tolerance(case, answer, path))
    is_partial = any(listing["ownRunners"]) or listing["subtests"] > 0
    return replace(table, cases=tuple(cases), is_partial=is_partial)


def _load(worker: Worker, script: Script) -> None:
    path = script.path
    worker.evaluate(as_call(SCRIPTS / "data.js"), path)
    # A file that comes without utils.js is left with the preludes' stand-ins.
    for helper in (*_PRELUDES, *script.found_helpers()):
        try:
            worker.evaluate(read_text(helper), helper)
        except DataError as error:
            error.args = (f"{path}: its helper failed: {error}",)
            raise
    # utils.js declares the function as a constant, so only a parameter can take its place.
    before, after = f"(function ({REGISTER}) {{", "\n})(webnnPyTables.register);"
    worker.evaluate("webnnPySubtests = 0", path)  # A helper's own do not count.
    worker.evaluate(script.source, path, before=before, after=after)


def _ask(worker: Worker, call: str, path: Path) -> Any:
    try:
        return json.loads(worker.evaluate(f"webnnPyTables.{call}", path))
    except ScriptError as error:
        raise DataError(f"{path}: its table is not plain data: {error.cause}") from None
    except (ValueError, RecursionError):
        raise DataError(f"{path}: its table is not plain data") from None


def _facts(case: Case, context: MLContext) -> dict[str, Any] | type[Exception]:
    """What a tolerance function may ask about a case, or the kind of error that it meets."""
    try:
        built = build_case(case, context)
    except Exception as error:  # running the case meets the same error, and reports it
        return type(error)

    def tolerance(label: str | None = None) -> dict[str, Any]:
        rule = built_in_tolerance(case, built.graph, label)
        return {"metricType": rule.metric, "value": rule.value}

    return {
        "operands": {
            name: {"shape": operand.shape, "dataType": operand.data_type}
            for name, operand in built.operands.items()
        },
        "whole": tolerance(),
        "shares": [tolerance(call.label) for call in case.calls],
    }


def _with_tolerance(case: Case, answer: dict[str, Any], path: Path) -> Case:
    metric, value = answer.get("metricType"), answer.get("value")
    if value is None:  # undefined or NaN, for a type that the function does not list
        value = 0
        case = replace(case, notes=(*case.notes, "took an undefined tolerance as 0"))
    if metric in ("ULP", "ATOL") and type(value) in (int, float) and value >= 0:
        return replace(case, tolerance=Tolerance(metric, value))
    cause = f"threw {answer['error']}" if "error" in answer else f"gave {json.dumps(answer)}"
    raise DataError(f"{path}: case {case.name!r}: its tolerance function {cause:.300}")
