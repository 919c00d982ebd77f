"""A table as the text of a JSON file, or of a test for a WPT checkout."""

import json
from typing import Any

from webnn_py.conformance import revive_number
from webnn_py.errors import NotSupportedError
from webnn_py.formats.javascript.writer import js_literal, js_object

_NUMERIC = ("data", "value", "minValue", "maxValue")
_SCRIPT = """\
// META: title=generated tests of WebNN operations
// META: global=window
// META: variant=?cpu
// META: variant=?gpu
// META: variant=?npu
// META: script=../resources/utils.js
// META: timeout=long

'use strict';

const generatedTests = [
%s
];

const generatedTolerances = new Map(generatedTests.map((test) => [test.graph, test.tolerance]));
const getGeneratedTolerance = (graph) => generatedTolerances.get(graph);

// The helper that has isMinimumTest takes the whole table; older ones take a case at a time.
if (typeof isMinimumTest === 'function') {
  webnn_conformance_test(generatedTests, buildAndExecuteGraph, getGeneratedTolerance);
} else {
  // Some of those turn a float16 NaN into infinity, so such cases cannot run on them.
  const isLost = ({data, descriptor}) => descriptor.dataType === 'float16' &&
      toHalf(NaN) === toHalf(Infinity) && [data].flat().some(Number.isNaN);
  for (const test of generatedTests) {
    if (Object.values(test.graph.inputs).some(isLost)) continue;
    webnn_conformance_test(buildAndExecuteGraph, getGeneratedTolerance, test);
  }
}
"""


def render_json(table: dict[str, Any]) -> str:
    """One case a line."""
    others = "".join(
        f"{json.dumps(k)}: {json.dumps(v)}, " for k, v in table.items() if k != "tests"
    )
    cases = ",\n".join(map(json.dumps, table["tests"]))
    return f'{{{others}"tests": [\n{cases}\n]}}\n'


def render_script(table: dict[str, Any]) -> str:
    cases = list(filter(None, table["tests"]))
    if any(case.get("extended", table.get("extended")) for case in cases):
        raise NotSupportedError("an extended table cannot run in WPT; write it as JSON")
    return _SCRIPT % "\n".join(f"  {_code(case)}," for case in cases)


def _code(value: Any, is_number: bool = False) -> str:
    """Strings turn back into numbers only where a table may have put one in quotes."""
    if isinstance(value, dict):
        return js_object({key: _code(item, key in _NUMERIC) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return f"[{', '.join(_code(item, is_number) for item in value)}]"
    return js_literal(revive_number(value) if is_number else value)
