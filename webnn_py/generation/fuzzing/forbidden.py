"""Calls that the specification forbids: a small valid call with one thing changed."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

from webnn_py.builder.signatures import signature_of
from webnn_py.conformance import broken_rule, parse_table, run_forbidden, unchecked_graph
from webnn_py.devices.device import Device
from webnn_py.errors import ValidationError, WebNNError
from webnn_py.generation.drafts import Draft
from webnn_py.generation.fuzzing.folder import FuzzFinding
from webnn_py.generation.fuzzing.scope import SearchScope
from webnn_py.generation.fuzzing.scripts import forbidden_lines
from webnn_py.generation.fuzzing.trials import Failure
from webnn_py.generation.recipes import follow_recipe
from webnn_py.graph.data_types import WEBNN_TYPES
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph, Value
from webnn_py.operators.limits import Limits
from webnn_py.operators.validation import validate

# Alone, or in a sum or a product of two, each passes what 31, 32 or 64 bits hold.
_HUGE = (2**16, 2**30, 2**31 - 1, 2**31, 2**32 - 1)
_MAX_RANK = 4
_ATTEMPTS = 8
_TURNS_PER_CALL = 3
# Each implementation sets its own caps on bytes and on the rank.
_OUR_OWN_RULES = re.compile(r"must take at most|its rank must be|not part of WebNN|extended")
# Rules that an engine checks in one place for all operators, so that each is one cause.
_GENERAL_RULES = {
    r"data type of \w+ must be that of": "operands of different types",
    r"data type of \w+ must be": "a type that the operator does not take",
    r"rank of \w+ must be \w+( \d+ to \d+)?, not": "a rank that the operator does not take",
    r"each dimension must be from|at most \d+ elements": "a size that overflows",
    r"must have shape|must have the input's rank|broadcastable": "shapes that do not fit",
    r"must have \d+ items": "a list of the wrong length",
    r"less than the input's rank": "an axis past the rank",
}


@dataclass(frozen=True)
class ForbiddenCall:
    # A table's case, and the same call as a graph that nothing has checked.
    entry: Mapping[str, Any]
    graph: Graph
    rule: str

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "ForbiddenCall":
        graph = unchecked_graph(parse_table({"tests": [entry]}, Path()).cases[0])
        return cls(entry, graph, broken_rule(graph) or "")

    @property
    def cause(self) -> str:
        """The rule in words that all calls which break it share."""
        general = (words for rule, words in _GENERAL_RULES.items() if re.search(rule, self.rule))
        words = re.split(r", not |, but | \(from ", self.rule)[0]
        words = re.sub(r" ?(\[[^]]*\]|\([^)]*\)|-?\b\d[\d.e+-]*)", "", words)
        return next(general, words)

    def failure_on(self, device: Device) -> Failure | None:
        """None if the device refuses it, as it should."""
        outcome = run_forbidden(self.graph, device)
        kind = {"fail": "accepted", "error": "crashed"}.get(outcome.status)
        return Failure(kind, outcome.message) if kind else None


class ForbiddenSearch:
    """It gives one finding for each cause, and nothing on a device without a builder."""

    def __init__(self, device: Device, seed: int, scope: SearchScope) -> None:
        self._device, self._seed, self._scope = device, seed, scope
        self._known: set[tuple[str, str]] = set()
        self._turns = 0

    def recall(self, finding: FuzzFinding) -> str:
        """Run an earlier finding, whose cause is known only if it still fails. Gives its state."""
        try:
            failure = (call := ForbiddenCall.of(finding.entry)).failure_on(self._device)
        except WebNNError:
            return "not run"
        if not failure:
            return "passes now" if self._device.has_builder else "not run"
        self._known.add((failure.kind, call.cause))
        return "still fails" if failure.kind == finding.kind else "fails in another way"

    def advance(self) -> list[FuzzFinding]:
        self._turns += 1
        if not self._device.has_builder or self._turns % _TURNS_PER_CALL:
            return []
        random, scope = Random(f"forbidden {self._seed} {self._turns}"), self._scope
        operator = random.choice(scope.operators)
        call = draw_forbidden(random, operator, random.choice(scope.types(operator)), scope.limits)
        # A crash or a hang takes long, so one that is known is not provoked again.
        if not call or ("crashed", call.cause) in self._known:
            return []
        failure = call.failure_on(self._device)
        if not failure or (failure.kind, call.cause) in self._known:
            return []
        if failure.kind == "crashed" and not failure.is_like(call.failure_on(self._device)):
            return []
        self._known.add((failure.kind, call.cause))
        is_general = call.cause in _GENERAL_RULES.values()
        subject = (
            f"{call.cause}, as in {operator}" if is_general else f"{operator}, where {call.rule}"
        )
        title = f"{failure.kind}: {subject}"
        origin = f"A forbidden call of seed {self._seed} on {self._device.description}"
        entry, script = {**call.entry, "name": title}, forbidden_lines(call.graph, self._device)
        facts = failure.kind, title, failure.message, call.cause
        return [FuzzFinding(*facts, entry, list(script), origin, operator)]


def draw_forbidden(
    random: Random, operator: str, data_type: str, limits: Limits
) -> ForbiddenCall | None:
    """Before the change it is within the limits, so that the engine has one reason to refuse."""
    for _ in range(_ATTEMPTS):
        draft = follow_recipe(Draft(random, operator, data_type, _MAX_RANK))
        if not _is_within(_call_of(draft).graph, limits):
            continue
        random.choice(_CHANGES)(draft)
        try:
            call = _call_of(draft)
        except ValidationError:  # WebIDL refuses it before any engine sees it.
            continue
        if call.rule and not _OUR_OWN_RULES.search(call.rule):
            return call
    return None


def _is_within(graph: Graph, limits: Limits) -> bool:
    if broken_rule(graph):
        return False
    (node,) = graph.nodes
    _, results = validate(node.op, [x.descriptor if x else None for x in node.inputs], False)
    return limits.refusal(replace(node, outputs=tuple(map(Value, results)))) is None


def _call_of(d: Draft) -> ForbiddenCall:
    values, inputs = dict(d.values), {}
    for key in d.given:
        is_list = isinstance(d[key], list)
        named = {f"input{i}": x for i, x in enumerate(d[key])} if is_list else {key: d[key]}
        values[key] = list(named) if is_list else key
        for name, x in named.items():
            descriptor = {"shape": list(x.shape), "dataType": x.data_type}
            inputs[name] = {"data": 0, "descriptor": descriptor}
    values = {key: list(x) if isinstance(x, tuple) else x for key, x in values.items()}
    arguments = [{key: values.pop(key)} for key in signature_of(d.operator).arguments]
    arguments += [{"options": values}] if values else []
    call = {"name": d.operator, "arguments": arguments, "outputs": "output"}
    entry = {"name": "", "graph": {"inputs": inputs, "operators": [call]}, "mustRefuse": True}
    return ForbiddenCall.of(entry)


def _change_one(d: Draft, change: Callable[[Descriptor], Descriptor]) -> None:
    key = d.random.choice(d.given)
    d[key] = [*d[key][:-1], change(d[key][-1])] if isinstance(d[key], list) else change(d[key])


def _other_type(d: Draft) -> str:
    return d.random.choice([name for name in WEBNN_TYPES if "int4" not in name])


def _retype_one(d: Draft) -> None:
    _change_one(d, lambda x: Descriptor(_other_type(d), x.shape))


def _retype_all(d: Draft) -> None:
    other = _other_type(d)
    for key in d.given:
        d.change(key, lambda x: Descriptor(other, x.shape) if x.data_type == d.data_type else x)


def _rerank(d: Draft) -> None:
    _change_one(d, lambda x: x.with_shape(x.shape[1:] if d.chance() else (1, *x.shape)))


def _with_item(d: Draft, items: Any, item: Callable[[int], int]) -> tuple[int, ...]:
    place = d.random.randrange(len(items) or 1)
    return (*items[:place], item(items[place] if items else 1), *items[place + 1 :])


def _resize(d: Draft) -> None:
    _change_one(d, lambda x: x.with_shape(_with_item(d, x.shape, lambda size: size + 1)))


def _enlarge(d: Draft) -> None:
    """Equal sizes grow together, so that the shapes still fit and only a count overflows."""
    huge = {size: d.random.choice(_HUGE) for size in range(2, 16) if d.chance(0.4)}
    for key in d.given:
        d.change(key, lambda x: x.with_shape(tuple(huge.get(size, size) for size in x.shape)))


def _change_option(d: Draft) -> None:
    def other(number: Any) -> Any:
        return d.random.choice([0, number + 1, _MAX_RANK + 1, d.random.choice(_HUGE)])

    keys = [key for key, x in d.values.items() if key not in d.slots and _is_numeric(x)]
    if not keys:
        return
    value = d[key := d.random.choice(keys)]
    if not isinstance(value, list | tuple):
        d[key] = other(value)
    else:
        changed = _with_item(d, value, other)
        d[key] = d.random.choice([changed, changed, value[1:], (*value, *value[:1])])


def _is_numeric(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return all(type(item) in (int, float) for item in items)


_CHANGES = (_retype_one, _retype_all, _rerank, _resize, _enlarge, _change_option, _change_option)
