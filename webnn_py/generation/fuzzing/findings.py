"""From a discovery to a finding with a title, and from a stored finding back to its case."""

import re
from pathlib import Path

import numpy as np

from webnn_py.builder.signatures import signature_of
from webnn_py.conformance import parse_table, revive_number
from webnn_py.devices.device import Device
from webnn_py.errors import WebNNError
from webnn_py.generation.fuzzing.causes import subject_of
from webnn_py.generation.fuzzing.folder import FuzzFinding
from webnn_py.generation.fuzzing.scripts import script_lines
from webnn_py.generation.fuzzing.search import Discovery, Search
from webnn_py.generation.fuzzing.trials import MISSHAPEN, Failure
from webnn_py.generation.sketches import Sketch, Solution, Step, graph_of, solve
from webnn_py.generation.tables import table_entry
from webnn_py.operators.limits import Limits

_GIST_CHARACTERS = 100
_ENDING = re.compile(r"\bSIG[A-Z]+|\bhung\b|exited with status \d+")
# An exception's class, and places in an engine's source.
_NOISE = re.compile(r"^\w*Error:|(Exception from | at )?\S+\.(c|cc|cpp|h|hpp|rs):\d+:?")


def finding_of(found: Discovery, device: Device) -> FuzzFinding:
    solution, cause, failure = found.solution, found.cause, found.cause.failure
    name = cause.lacks or "-".join(dict.fromkeys(s.operator for s in solution.sketch.steps))
    source = f"case {found.number} of seed {found.seed} on {device.description}"
    if cause.lacks:
        subject, origin = f"every use of {cause.lacks}", f"Found through {source}"
    elif found.is_shrunk:
        subject, origin = subject_of(solution, cause), f"Shrunk from {source}"
    else:
        subject, name = "cause not isolated, as the time ran out", "unfinished"
        origin = f"Parts of it may not matter. From {source}"
    title = ": ".join(filter(None, [failure.kind, subject, _gist(failure)]))
    entry = table_entry(title, solution) | {"mustBuild": True}
    script = list(script_lines(solution, device))
    return FuzzFinding(
        failure.kind,
        title,
        failure.message,
        cause.key,
        entry,
        script,
        origin,
        name,
        found.is_shrunk,
    )


def _gist(failure: Failure) -> str:
    """Each layer of an engine puts its words before those of the one below, which knows most."""
    if MISSHAPEN in failure.message:
        return "a result of another shape or type"
    if not failure.words and (ending := _ENDING.search(failure.message)):
        return ending[0]
    words = " ".join(_NOISE.sub("", failure.words).split())
    if len(words) <= _GIST_CHARACTERS:
        return words
    end = words[-_GIST_CHARACTERS:]
    clause = end.partition(": ")[2]
    return clause if len(clause) > _GIST_CHARACTERS / 2 else f"... {end.split(' ', 1)[-1]}"


def recall(finding: FuzzFinding, search: Search, device: Device) -> str:
    """Tell the search of an earlier finding. Gives what the device does with it now, in words."""
    try:
        solution = _solution_of(finding, device.limits)
    except (WebNNError, LookupError, TypeError, ValueError):
        return "not run"
    kind = Failure.of(finding.kind, finding.message).kind
    failure = search.recall(solution, kind, finding.is_shrunk)
    if failure is None:
        return "passes now"
    return "still fails" if failure.kind == kind else "fails in another way"


def _solution_of(finding: FuzzFinding, limits: Limits) -> Solution:
    (case,) = parse_table({"tests": [finding.entry]}, finding.path or Path()).cases
    tensors = {name: np.resize(x.values, x.descriptor.shape) for name, x in case.inputs.items()}
    steps = []
    for call in case.calls:
        signature = signature_of(call.operator)
        given = {**dict(zip(signature.arguments, call.arguments, strict=True)), **call.options}
        output = call.outputs[0][:-1] if signature.returns_list else call.outputs[0]
        steps.append(Step(call.operator, {k: revive_number(v) for k, v in given.items()}, output))
    constants = frozenset(name for name, x in case.inputs.items() if x.constant)
    sketch = Sketch(tensors, constants, (), frozenset(case.expected)).with_steps(*steps)
    return solve(sketch, graph_of(sketch, limits))
