"""What a case is made of. What shrinking cannot take away from it stands for a fault's cause."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from webnn_py.builder.signatures import signature_of
from webnn_py.generation.fuzzing.trials import Failure
from webnn_py.generation.sketches import Solution

# What shrinking puts in the place of an operator that does not matter.
STAND_INS = ("neg", "identity")


def traits_of(solution: Solution) -> frozenset[str]:
    return frozenset(_traits(solution))


def _traits(solution: Solution) -> Iterator[str]:
    sketch = solution.sketch
    arrays = {**sketch.tensors, **solution.results}
    for step in sketch.steps:
        yield step.operator
        defaults = signature_of(step.operator).options
        for key, value in step.values.items():
            if key in defaults and key not in step.operands:
                yield f"{step.operator} with {key}" + f" {value}" * isinstance(value, str)
        for key, names in step.operands.items():
            for name in names:
                if name in sketch.constants:
                    yield f"{step.operator} with constant {key}"
                elif key in defaults:
                    yield f"{step.operator} with {key}"
    for x in arrays.values():
        if x.dtype.name not in ("float32", "int32"):
            yield x.dtype.name
        if x.dtype.kind == "f" and not np.isfinite(x).all():
            yield "NaN or infinity"


@dataclass
class Cause:
    kind: str
    traits: frozenset[str]
    # Of the later cases with all these traits: how many were drawn, run, and failed in this way.
    drawn: int = field(default=0, compare=False)
    run: int = field(default=0, compare=False)
    failed: int = field(default=0, compare=False)

    @property
    def is_spent(self) -> bool:
        """Most such cases fail, so only a few more are run."""
        return self.failed >= 4 and 2 * self.failed > self.run and self.drawn % 8 != 0

    @property
    def deserves_another_look(self) -> bool:
        """A second fault may hide behind these traits, so ever fewer of its failures are shrunk."""
        return self.failed in (2, 8, 32, 128, 512)


def cause_of(solution: Solution, failure: Failure) -> Cause:
    traits = traits_of(solution)
    has_stand_in = any(step.operator not in STAND_INS for step in solution.sketch.steps)
    return Cause(failure.kind, traits.difference(STAND_INS) if has_stand_in else traits)
