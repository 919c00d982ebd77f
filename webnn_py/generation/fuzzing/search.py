"""Drawing cases for a device, and turning its failures into findings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from webnn_py.builder.signatures import signature_of
from webnn_py.devices.device import Device
from webnn_py.errors import NotSupportedError
from webnn_py.generation.drafts import main_slot
from webnn_py.generation.fuzzing.causes import Cause, cause_of, traits_of
from webnn_py.generation.fuzzing.shrinking import shrink
from webnn_py.generation.fuzzing.trials import Failure, fails_again, failure_of
from webnn_py.generation.rich.chains import Drawer
from webnn_py.generation.sketches import Solution
from webnn_py.graph.names import camel_case
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import Limits

_MAX_RANKS = (4, 4, 5, 5, 6, 8)


@dataclass(frozen=True)
class Discovery:
    solution: Solution
    failure: Failure
    cause: Cause
    # Of the case that it was shrunk from.
    seed: int
    number: int


class Search:
    """Case number n depends only on the seed, the operators and the device's limits."""

    def __init__(self, device: Device, seed: int, operators: Sequence[str] = ()) -> None:
        advertised = device.limits.to_dict()
        self._device, self._seed, self._limits = device, seed, Limits(advertised)
        self._types = {
            operator: advertised[operator][camel_case(main_slot(operator).name)]["dataTypes"]
            for operator in operators or OPERATORS
        }
        lacking = [operator for operator, types in self._types.items() if not types]
        if lacking and (operators or len(lacking) == len(OPERATORS)):
            raise NotSupportedError(f"the limits of {device.name} leave out {', '.join(lacking)}")
        # An operator with more to get wrong gets more cases.
        self._operators = [
            operator
            for operator, types in self._types.items()
            for _ in range(_weight(operator) if types else 0)
        ]
        self._causes: list[Cause] = []
        self._drawn = 0
        # The cases that were run, and the failures that a second run did not repeat.
        self.cases = self.unconfirmed = 0

    def advance(self, should_stop: Callable[[], bool] = lambda: False) -> Discovery | None:
        """Try the next case. `should_stop` cuts shrinking short."""
        self._drawn += 1
        if (solution := self._draw()) is None:
            return None
        traits = traits_of(solution)
        known = [cause for cause in self._causes if cause.traits <= traits]
        for cause in known:
            cause.drawn += 1
        if any(cause.is_spent for cause in known):
            return None
        failure = failure_of(self._device, solution)
        self.cases += 1
        for cause in known:
            cause.run += 1
            cause.failed += failure is not None and failure.kind == cause.kind
        if failure is None:
            return None
        if not all(cause.deserves_another_look for cause in known if cause.kind == failure.kind):
            return None
        if not fails_again(self._device, solution, failure):
            self.unconfirmed += 1
            return None
        finding = self._shrunk(solution, failure, should_stop)
        if finding.cause in self._causes:
            return None
        self._causes.append(finding.cause)
        return finding

    def _draw(self) -> Solution | None:
        random = Random(f"fuzz {self._seed} {self._drawn}")
        operator = random.choice(self._operators)
        types = self._types[operator]
        weights = [3 if name.startswith("float") else 1 for name in types]
        drawer = Drawer(random, self._limits, random.choice(_MAX_RANKS))
        return drawer.draw(operator, random.choices(types, weights)[0])

    def _shrunk(
        self, solution: Solution, failure: Failure, should_stop: Callable[[], bool]
    ) -> Discovery:
        def fails_twice(candidate: Solution) -> bool:
            nonlocal failure
            first = fails_again(self._device, candidate, failure)
            second = first and fails_again(self._device, candidate, failure)
            failure = second or failure
            return second is not None

        solution = shrink(solution, self._limits, fails_twice, should_stop)
        return Discovery(solution, failure, cause_of(solution, failure), self._seed, self._drawn)


def _weight(operator: str) -> int:
    signature = signature_of(operator)
    return min(6, len(signature.arguments) + len(signature.options) - 1)
