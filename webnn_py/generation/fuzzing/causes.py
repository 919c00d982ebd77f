"""What a case is made of. What shrinking cannot take away from it stands for a fault's cause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from webnn_py.builder.signatures import signature_of
from webnn_py.generation.fuzzing.trials import Failure
from webnn_py.generation.sketches import Solution, Step
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.names import camel_case
from webnn_py.operators import OPERATORS

# What shrinking puts in the place of an operator that does not matter.
STAND_INS = ("neg", "identity")
# The plainest first.
TYPES = (
    *("float32", "int32", "float16", "int8", "uint8"),
    *("uint32", "int64", "uint64", "int4", "uint4"),
)
_USUAL_RANK = 4
# The functions of one float are more, and share little.
_LARGEST_FAMILY = 10
_LARGE_FLOAT, _LARGE_INTEGER = 2**12, 2**24


class Trait(NamedTuple):
    """An operator, a detail of its call, or without an operator a detail of the whole case."""

    operator: str
    detail: str = ""


def traits_of(solution: Solution) -> frozenset[Trait]:
    arrays = {**solution.sketch.tensors, **solution.results}
    traits = {Trait("", detail) for x in arrays.values() for detail in _array_details(x)}
    for step in solution.sketch.steps:
        if any(not arrays[name].ndim for name in step.reads):
            traits.add(Trait("", "a scalar"))
        traits.add(Trait(step.operator))
        traits.update(Trait("", name) for name in _chosen_types(step, arrays))
        traits.update(Trait(step.operator, detail) for detail in _call_details(step, solution))
    return frozenset(traits)


def _array_details(x: NDArray) -> Iterator[str]:
    # What fails at one rank fails at the higher ones.
    yield from (f"rank {rank}" for rank in range(_USUAL_RANK + 1, x.ndim + 1))
    if x.dtype.kind == "f" and not np.isfinite(x).all():
        yield "NaN or infinity"
    wide = np.abs(x.astype(np.float64))
    if ((wide > (_LARGE_FLOAT if x.dtype.kind == "f" else _LARGE_INTEGER)) & (wide < np.inf)).any():
        yield "large numbers"


def _chosen_types(step: Step, arrays: dict[str, NDArray]) -> Iterator[str]:
    """Those that could have been plainer."""
    for slot in OPERATORS[step.operator].operands:
        plainest = min(slot.offered_types(), key=TYPES.index)
        names = step.operands.get(camel_case(slot.name), ())
        yield from {arrays[name].dtype.name for name in names} - {plainest}
    yield from {step.values.get("dataType", TYPES[0])} - {TYPES[0]}


def _call_details(step: Step, solution: Solution) -> Iterator[str]:
    defaults = signature_of(step.operator).options
    for key, value in step.values.items():
        if key in step.operands:
            if not solution.sketch.constants.isdisjoint(step.operands[key]):
                yield f"constant {key}"
            if key in defaults:
                yield key
        elif isinstance(value, list | tuple) and not value:
            yield f"{key}=[]"
        elif key in defaults:
            yield f"{key}={value}" if isinstance(value, str) else key


def _family(trait: Trait) -> Trait:
    """Operators that are declared alike, as the reductions are, tend to share an engine's code."""
    if not trait.operator:
        return trait
    base = OPERATORS[trait.operator].__mro__[1]
    is_close = len(base.__subclasses__()) <= _LARGEST_FAMILY
    return Trait(base.__name__, trait.detail) if is_close else trait


@dataclass
class Cause:
    failure: Failure
    traits: frozenset[Trait]
    operators: tuple[str, ...]
    # A type or an operator that the engine has none of.
    lacks: str = ""
    # Of the later cases with all these traits: how many were drawn, run, and failed in this way.
    drawn: int = 0
    run: int = 0
    failed: int = 0

    @property
    def is_spent(self) -> bool:
        """Most such cases fail, so only a few more are run. A hang takes too long for any."""
        fails_often = self.failed >= 4 and 2 * self.failed > self.run
        return self.failure.is_hang or (fails_often and self.drawn % 8 != 0)

    @property
    def deserves_another_look(self) -> bool:
        """A second fault may hide behind these traits, so ever fewer of its failures are shrunk."""
        return self.failed in (2, 8, 32, 128, 512)

    @property
    def evidence(self) -> str:
        """A node that objects to what it is given says nothing of why it was given that."""
        return "" if blames_result(self.operators, self.failure) else self.failure.evidence

    @property
    def key(self) -> str:
        traits = sorted(" ".join(filter(None, trait)) for trait in self.traits)
        return self.lacks or self.evidence or ", ".join(traits)

    def covers(self, other: "Cause") -> bool:
        """The engine's words decide. Where it has none, what the two cases are made of does."""
        if other.lacks:
            return self.lacks == other.lacks or "" != self.failure.words == other.failure.words
        if self.misleads(other):
            return True
        if (self.failure.kind, self.evidence) != (other.failure.kind, other.evidence):
            return False
        if self.evidence or self.traits == other.traits or self._shares_an_end(other):
            return True
        if self._needs_the_same_data(other):
            return True
        ours, theirs = ({*map(_family, cause.traits)} for cause in (self, other))
        if ours <= theirs:
            return any(trait.detail for trait in ours)
        is_as_long = len(self.operators) == len(other.operators)
        return theirs < ours and is_as_long and any(trait.detail for trait in theirs)

    def misleads(self, other: "Cause") -> bool:
        """Whether a chain has this misjudged result, after which any next node may go wrong."""
        if len(other.operators) == 1 or not blames_result(self.operators, self.failure):
            return False
        ours, theirs = ({*map(_family, cause.traits)} for cause in (self, other))
        return ours <= theirs and any(trait.operator and trait.detail for trait in ours)

    def _needs_the_same_data(self, other: "Cause") -> bool:
        """A cap on the rank or on integers' width shows in many operators, and a weakness for
        some values shows under many options."""
        ours, theirs = ({t.detail for t in c.traits if not t.operator} for c in (self, other))
        is_cap = any(detail.startswith("rank") for detail in ours) or (
            "large numbers" in ours and any("int" in detail for detail in ours)
        )
        is_weakness = self.operators == other.operators and not ours <= {*TYPES}
        return ours == theirs and (is_cap or is_weakness)

    def _shares_an_end(self, other: "Cause") -> bool:
        """A fault in joining an operator to its neighbour shows with many neighbours."""
        a, b = self.operators, other.operators
        ends = (0,) if blames_result(a, self.failure) else (0, -1)
        return len(a) > 1 < len(b) and any(a[end] == b[end] not in STAND_INS for end in ends)


def blames_result(operators: Sequence[str], failure: Failure) -> bool:
    """Whether a node's result cannot be reshaped, so that the engine has misjudged its shape."""
    return tuple(operators[1:]) == ("reshape",) and bool(failure.words)


def cause_of(solution: Solution, failure: Failure) -> Cause:
    traits, operators = traits_of(solution), tuple(s.operator for s in solution.sketch.steps)
    idle: tuple[str, ...] = (*STAND_INS, *["reshape"] * blames_result(operators, failure))
    if len(operators) > 1 and {*operators} <= {*idle}:  # Being a chain is all that it takes.
        idle = ()
    rest = frozenset(trait for trait in traits if trait.operator not in idle)
    return Cause(failure, rest or traits, operators)


def subject_of(solution: Solution, cause: Cause) -> str:
    """Such as "conv2d with dilations, then relu (float16, rank 5)"."""
    traits, calls = sorted(traits_of(solution)), []
    for step in solution.sketch.steps:
        own = [detail for operator, detail in traits if detail and operator == step.operator]
        listed = " and ".join(filter(None, [", ".join(own[:-1]), *own[-1:]]))
        calls.append(f"{step.operator} with {listed}" if own else step.operator)
    details = [detail for operator, detail in traits if not operator]
    lower_ranks = [detail for detail in details if detail.startswith("rank")][:-1]
    details = sorted({*details} - {*lower_ranks}, key=lambda text: (text not in TYPES, text))
    if blames_result(cause.operators, cause.failure):
        calls = [f"the result of {calls[0]}"]
    elif {*cause.operators} <= {*STAND_INS} and details and len(calls) == 1:
        return f"{', '.join(details)}, even in {calls[0]}"
    return ", then ".join(calls) + (f" ({', '.join(details)})" if details else "")
