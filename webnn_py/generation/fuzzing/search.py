"""Drawing cases for a device, and turning its failures into one discovery for each cause."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from webnn_py.devices.device import Device
from webnn_py.errors import NotSupportedError
from webnn_py.generation.fuzzing.causes import Cause, cause_of, traits_of
from webnn_py.generation.fuzzing.scope import SearchScope
from webnn_py.generation.fuzzing.shrinking import reshaped, shrink, single_steps
from webnn_py.generation.fuzzing.trials import Failure, failure_of
from webnn_py.generation.sketches import Solution
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import Limits

# Shrinking refusals may take this many runs, and then a third of all.
_RUNS_FOR_REFUSALS = 100
# While a hang is shrunk. The result is confirmed with the device's own timeout.
_SHORT_TIMEOUT = 2


@dataclass(frozen=True)
class Discovery:
    solution: Solution
    cause: Cause
    # Of the case that led to it.
    seed: int
    number: int
    # False if the time ran out first.
    is_shrunk: bool = False


class Search:
    """Case number n depends only on the seed, the operators, the limits and what is lacking.
    `should_stop` cuts shrinking short."""

    def __init__(
        self,
        device: Device,
        seed: int,
        operators: Sequence[str] = (),
        limits: Limits | None = None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self._device, self._seed, self._should_stop = device, seed, should_stop
        self.scope = SearchScope([device.limits, *filter(None, [limits])], operators)
        left_out = [name for name in operators if name not in self.scope.operators]
        if left_out or not self.scope.operators:
            whose = f"the limits of {device.name}" + " and of the file" * bool(limits)
            raise NotSupportedError(f"{whose} leave out {', '.join(left_out) or 'every operator'}")
        self._causes: list[Cause] = []
        # Refusals that wait to be shrunk, by their evidence.
        self._waiting: dict[str, Discovery] = {}
        # The types and operators of which it is known whether the engine has them.
        self._settled = {"float32"}
        self._drawn = self._runs = self._refusal_runs = 0
        # The cases that were run, and the failures that a second run did not repeat.
        self.cases = self.unconfirmed = 0

    def recall(self, solution: Solution, kind: str, is_shrunk: bool) -> Failure | None:
        """Run an earlier finding. Its cause is known only if it still fails in that way."""
        failure = self._try(solution)
        if failure and failure.kind == kind:
            found = self._discovery(solution, failure)
            lacks = self._lacks(solution, failure)
            if not is_shrunk and not lacks:
                found = self._shrunk(self._isolated(found))
            self._causes += [known.cause for known in [found, *lacks]]
        return failure

    def advance(self) -> list[Discovery]:
        """Try the next case, and give what is new."""
        found = self._next_case()
        if self._waiting and self._may_shrink_refusal:
            found += self._if_new(self._waiting.pop(next(iter(self._waiting))))
        return found

    def finish(self) -> Iterator[Discovery]:
        while self._waiting:
            yield from self._if_new(self._waiting.popitem()[1])

    @property
    def _may_shrink_refusal(self) -> bool:
        return self._refusal_runs <= _RUNS_FOR_REFUSALS + self._runs // 3

    def _try(self, solution: Solution, device: Device | None = None) -> Failure | None:
        self._runs += 1
        failure = failure_of(device or self._device, solution)
        if failure is None:
            self._settled.update(_names_in(solution))
        return failure

    def _discovery(self, solution: Solution, failure: Failure) -> Discovery:
        return Discovery(solution, cause_of(solution, failure), self._seed, self._drawn)

    def _next_case(self) -> list[Discovery]:
        self._drawn += 1
        random = Random(f"fuzz {self._seed} {self._drawn}")
        if not self.scope.operators or (solution := self.scope.draw(random)) is None:
            return []
        traits = traits_of(solution)
        known = [cause for cause in self._causes if cause.traits <= traits]
        for cause in known:
            cause.drawn += 1
        if any(cause.is_spent for cause in known):
            return []
        failure = self._try(solution)
        self.cases += 1
        for cause in known:
            cause.run += 1
            cause.failed += cause.failure.is_like(failure)
        if failure is None:
            return []
        found = self._discovery(solution, failure)
        if lacks := self._lacks(solution, failure):
            return [new for lack in lacks for new in self._if_new(lack)]
        if self._is_explained(found) or self._is_explained(found := self._isolated(found)):
            return []
        if any(cause.misleads(found.cause) for cause in self._causes):
            return []
        failure = found.cause.failure
        if failure.kind != "refused" or self._may_shrink_refusal:
            return self._if_new(found)
        if failure.evidence:
            self._waiting.setdefault(failure.evidence, found)
        return []

    def _is_explained(self, found: Discovery) -> bool:
        """Whether a known cause accounts for a failure, so that shrinking it would be a waste."""
        failure, traits = found.cause.failure, traits_of(found.solution)
        alike = [cause for cause in self._causes if cause.failure.is_like(failure)]
        if found.cause.evidence:
            return any(cause.evidence for cause in alike)
        return not all(cause.deserves_another_look for cause in alike if cause.traits <= traits)

    def _lacks(self, solution: Solution, failure: Failure) -> list[Discovery]:
        """The case's types and operators that the engine never takes, which leave the scope."""
        lacks = []
        for name in _names_in(solution) if _is_deliberate(failure) else ():
            if name in self._settled:
                continue
            self._settled.add(name)
            refused = []
            for sample in self.scope.samples(name):
                if not (answer := self._try(sample)) or not _is_deliberate(answer):
                    break
                refused.append(self._discovery(sample, answer))
            else:
                # Unless the operators of its samples are known to work, they may be at fault.
                if refused and (name in OPERATORS or self._takes_any("float32")):
                    lack = self._shrunk(refused[0]) if name in OPERATORS else refused[0]
                    lacks.append(
                        replace(lack, cause=replace(lack.cause, lacks=name), is_shrunk=True)
                    )
                    self.scope.drop(name)
        return lacks

    def _takes_any(self, name: str) -> bool:
        return not all(map(self._try, self.scope.samples(name)))

    def _isolated(self, found: Discovery) -> Discovery:
        """A step that fails alone, if one does. In a chain its fault may show as another kind of
        failure, as when a wrong shape makes the next node refuse."""
        other = None
        for step in single_steps(found.solution, self.scope.limits):
            if self._should_stop():
                break
            if failure := self._try(step, self._device_for(found.cause)):
                alone = self._discovery(step, failure)
                if failure.is_like(found.cause.failure):
                    return alone
                other = other or alone
        return other or self._misshapen(found) or found

    def _misshapen(self, found: Discovery) -> Discovery | None:
        """A step that is right alone, but whose result the engine takes to have another shape."""
        steps = single_steps(found.solution, self.scope.limits) if found.cause.failure.words else ()
        for step in steps:
            pair = reshaped(step, self.scope.limits)
            if pair and (failure := self._try(pair)) and failure.words:
                misshapen = self._discovery(pair, failure)
                if not any(map(self._try, single_steps(pair, self.scope.limits))):
                    return misshapen
        return None

    def _device_for(self, cause: Cause) -> Device:
        is_hang = cause.failure.is_hang
        return self._device.with_timeout(_SHORT_TIMEOUT) if is_hang else self._device

    def _if_new(self, found: Discovery) -> list[Discovery]:
        if not found.cause.lacks:
            failure, runs = found.cause.failure, self._runs
            if not failure.is_like(self._try(found.solution, self._device_for(found.cause))):
                self.unconfirmed += 1
                return []
            found = self._shrunk(found)
            self._refusal_runs += (self._runs - runs) * (failure.kind == "refused")
        is_new = not any(cause.covers(found.cause) for cause in self._causes)
        # Another form of a known cause is kept too, so that its like is not shrunk again.
        self._causes.append(found.cause)
        return [found] if is_new else []

    def _shrunk(self, found: Discovery, repeats: int = 1) -> Discovery:
        """If that ends at a case which fails only by chance, each step is taken with more care."""
        failure, device = found.cause.failure, self._device_for(found.cause)

        def fails(candidate: Solution) -> bool:
            return all(failure.is_like(self._try(candidate, device)) for _ in range(repeats))

        solution, is_shrunk = shrink(found.solution, self.scope.limits, fails, self._should_stop)
        last = self._try(solution)
        if not failure.is_like(last) and repeats == 1:
            return self._shrunk(found, repeats=3)
        failure = last if last and failure.is_like(last) else failure
        cause = cause_of(solution, failure)
        return replace(found, solution=solution, cause=cause, is_shrunk=is_shrunk)


def _is_deliberate(failure: Failure) -> bool:
    return failure.kind == "refused" or bool(failure.words)


def _names_in(solution: Solution) -> list[str]:
    types = sorted({value.descriptor.data_type for value in solution.names})
    return [*types, *(step.operator for step in solution.sketch.steps)]
