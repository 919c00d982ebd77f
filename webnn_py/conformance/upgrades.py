"""Spellings that the specification has dropped, and what they are today.

A scale or zero point of lower rank is upgraded in `building`, where ranks are known.
"""

from collections.abc import Callable
from dataclasses import replace

from webnn_py.conformance.cases import Case, CaseCall


def _rounding_type(call: CaseCall) -> CaseCall | None:
    if not call.operator.endswith("Pool2d") or "roundingType" not in call.options:
        return None
    options = dict(call.options)
    options.setdefault("outputShapeRounding", options.pop("roundingType"))
    return replace(call, options=options)


def _softmax_axis(call: CaseCall) -> CaseCall | None:
    if call.operator != "softmax" or len(call.arguments) != 1:
        return None
    return replace(call, arguments=(*call.arguments, 1))


_UPGRADES: dict[str, Callable[[CaseCall], CaseCall | None]] = {
    "upgraded roundingType to outputShapeRounding": _rounding_type,
    "upgraded softmax without an axis to axis 1": _softmax_axis,
}


def upgrade(case: Case) -> Case:
    """The case in today's spelling with a note for each change, or with a reason to skip it."""
    if any(c.operator == "pad" and c.options.get("mode") == "symmetric" for c in case.calls):
        return replace(case, skip_reason='the specification has removed pad\'s "symmetric" mode')
    for note, rewrite in _UPGRADES.items():
        calls = tuple(rewrite(call) or call for call in case.calls)
        if any(new is not old for new, old in zip(calls, case.calls, strict=True)):
            case = replace(case, calls=calls, notes=(*case.notes, note))
    return case
