"""From a case that fails to the simplest one nearby that is fair and fails too."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, islice, product
from typing import Any

import numpy as np

from webnn_py.builder.signatures import signature_of
from webnn_py.generation.fuzzing.causes import STAND_INS, TYPES
from webnn_py.generation.fuzzing.shapes import lower_ranks, smaller_shapes
from webnn_py.generation.rich.data import retyped
from webnn_py.generation.rich.fairness import fair_solution
from webnn_py.generation.sketches import Sketch, Solution, Step
from webnn_py.graph.data_types import NDArray
from webnn_py.operators.layouts import reorder
from webnn_py.operators.limits import Limits

_LAYOUTS = {"layout": "input", "inputLayout": "input", "filterLayout": "filter"}
_MAX_PIECES = 8


def shrink(
    solution: Solution,
    limits: Limits,
    fails: Callable[[Solution], bool],
    should_stop: Callable[[], bool],
) -> tuple[Solution, bool]:
    """The simplest case, and whether there was time to try everything."""
    tried: set[int] = set()

    def improved(move: Callable[[Solution], Iterator[Sketch]]) -> Solution | None:
        cost = _cost(solution.sketch)
        for sketch in move(solution):
            if should_stop():
                break
            if (key := _fingerprint(sketch)) not in tried and _cost(sketch) < cost:
                tried.add(key)
                if (candidate := fair_solution(sketch, limits)) and fails(candidate):
                    return candidate
        return None

    start = None
    while solution is not start:
        start = solution
        for move in _MOVES:
            while better := improved(move):
                solution = better
    return solution, not should_stop()


def single_steps(solution: Solution, limits: Limits) -> Iterator[Solution]:
    """Each step of a chain alone, on the values that it had there."""
    sketches = (sketch for sketch in _parts(solution, 1) if len(solution.sketch.steps) > 1)
    return filter(None, (fair_solution(sketch, limits) for sketch in islice(sketches, 0, None, 2)))


def reshaped(solution: Solution, limits: Limits) -> Solution | None:
    """With a last step that gives an output the shape that it should already have."""
    name, y = next(iter(solution.expected.items()))
    step = Step("reshape", {"input": name, "newShape": list(y.shape)}, "outputZ")
    return fair_solution(solution.sketch.with_steps(*solution.sketch.steps, step), limits)


def _fingerprint(sketch: Sketch) -> int:
    tensors = ((name, x.dtype.name, x.shape, x.tobytes()) for name, x in sketch.tensors.items())
    return hash((*tensors, repr(sketch.steps), sketch.constants, sketch.exposed))


def _cost(sketch: Sketch) -> tuple[float, ...]:
    """It falls with each change that is kept, so shrinking ends."""
    steps, tensors = sketch.steps, sketch.tensors.values()
    types = [x.dtype.name for x in tensors] + [s.values.get("dataType", TYPES[0]) for s in steps]
    return (
        len(steps),
        sum(step.operator not in STAND_INS for step in steps),
        sum(len(step.values) + len(step.reads) for step in steps),
        sum(len(step.reads) for step in steps) - len(tensors) + len(sketch.exposed),
        len(sketch.constants),
        sum(map(TYPES.index, types)),
        sum(x.size for x in tensors),
        sum(abs(x.ndim - 1) for x in tensors),  # So a scalar stays only where it matters.
        sum(_oddness(numbers) for step in steps for numbers in _numbers(step).values()),
        sum(map(_oddness, tensors)),
    )


def _oddness(numbers: Any) -> float:
    """Least for ones, then for small whole numbers."""
    x = np.nan_to_num(np.asarray(numbers).astype(np.float64), nan=1e40, posinf=1e39, neginf=-1e39)
    return float(
        np.sum(np.log2(1 + np.abs(x - 1)) + (x < 0) + 8 * (x % 1 != 0) + 8 * (x * 8 % 1 != 0))
    )


def _numbers(step: Step) -> dict[str, list[Any]]:
    """The arguments and options that are numbers, or lists of them."""
    listed = {k: list(v) if isinstance(v, list | tuple) else [v] for k, v in step.values.items()}
    return {k: v for k, v in listed.items() if all(type(number) in (int, float) for number in v)}


def _parts(solution: Solution, size: int) -> Iterator[Sketch]:
    """Each choice of so many steps, twice: what the others gave is an input, then a constant."""
    sketch, results = solution.sketch, solution.results
    names = {name: name.replace("output", "value") for name in results}
    given = sketch.with_tensors({names[name]: y for name, y in results.items()})
    for chosen in combinations(sketch.steps, size):
        steps, made = list(chosen), tuple(step.output for step in chosen)
        for name in (name for name in results if not name.startswith(made)):
            steps = [step.renamed(name, names[name]) for step in steps]
        yield given.with_steps(*steps)
        yield replace(given, constants=given.constants.union(names.values())).with_steps(*steps)


def _fewer_steps(solution: Solution) -> Iterator[Sketch]:
    """What a dropped step gave becomes an input, a constant, or what that step read."""
    sketch, count = solution.sketch, len(solution.sketch.steps)
    for size in sorted({1, 2, count - 1} & {*range(1, count)}):
        yield from _parts(solution, size)
    for step in sketch.steps if count > 1 else ():
        others = [other for other in sketch.steps if other is not step]
        yield sketch.with_steps(*(other.renamed(step.output, step.reads[0]) for other in others))


def _plainer_operators(solution: Solution) -> Iterator[Sketch]:
    """A fault may need an operator and not care which. With a stand-in, such faults look alike."""
    sketch = solution.sketch
    for place, step in enumerate(sketch.steps):
        for operator, name in product(STAND_INS, step.reads):
            plainer = sketch.with_step(place, Step(operator, {"input": name}, step.output))
            yield plainer
            if len(sketch.steps) == 1:  # An engine may hand an input straight to the output.
                yield replace(plainer, constants=frozenset([name]))


def _fewer_options(solution: Solution) -> Iterator[Sketch]:
    sketch = solution.sketch
    for place, step in enumerate(sketch.steps):
        defaults = signature_of(step.operator).options
        options = [key for key in step.values if key in defaults]
        for keys in [options, *combinations(options, 1), *combinations(options, 2)]:
            values = {key: value for key, value in step.values.items() if key not in keys}
            plainer = sketch.with_step(place, replace(step, values=values))
            yield plainer.with_tensors(_in_default_layout(plainer, step, keys))
        for index in range(len(inputs := step.values.get("inputs", ()))):
            yield sketch.with_step(
                place, step.with_values(inputs=inputs[:index] + inputs[index + 1 :])
            )


def _in_default_layout(sketch: Sketch, step: Step, dropped: Any) -> dict[str, NDArray]:
    """The tensors that must be transposed once the step has lost these options."""
    defaults, tensors = signature_of(step.operator).options, {}
    for key in dropped:
        name = step.values.get({**_LAYOUTS, "aTranspose": "a", "bTranspose": "b"}.get(key, ""), "")
        if (x := sketch.tensors.get(name)) is None:
            continue
        if step.values[key] is True:
            tensors[name] = x.T
        elif key in _LAYOUTS and x.ndim == len(step.values[key]) == 4:
            tensors[name] = x.transpose(reorder((0, 1, 2, 3), step.values[key], defaults[key]))
    return tensors


def _plainer_operands(solution: Solution) -> Iterator[Sketch]:
    """Inputs in place of constants, no extra output, and no value that is read twice."""
    sketch = solution.sketch
    yield replace(sketch, exposed=frozenset())
    yield replace(sketch, constants=frozenset())
    for name in sorted(sketch.constants):
        yield replace(sketch, constants=sketch.constants - {name})
    arrays = {**sketch.tensors, **solution.results}
    reads = [name for step in sketch.steps for name in step.reads]
    for place, step in enumerate(sketch.steps):
        for key, name in step.values.items():
            if isinstance(name, str) and reads.count(name) > 1:
                copy = f"{key}Of{step.output.removeprefix('output')}"
                constants = sketch.constants | ({copy} if name in sketch.constants else set())
                copied = replace(sketch.with_tensors({copy: arrays[name]}), constants=constants)
                yield copied.with_step(place, step.with_values(**{key: copy}))


def _plainer_types(solution: Solution) -> Iterator[Sketch]:
    sketch = solution.sketch
    for old in dict.fromkeys(x.dtype.name for x in solution.arrays.values()):
        for new in TYPES[: TYPES.index(old)]:
            alike = {n: retyped(x, new) for n, x in sketch.tensors.items() if x.dtype.name == old}
            steps = tuple(
                step.with_values(dataType=new) if step.values.get("dataType") == old else step
                for step in sketch.steps
            )
            yield replace(sketch.with_tensors(alike), steps=steps)
            for name, x in alike.items():
                yield sketch.with_tensors({name: x})


def _plainer_numbers(solution: Solution) -> Iterator[Sketch]:
    sketch = solution.sketch
    for place, step in enumerate(sketch.steps):
        for key, numbers in _numbers(step).items():
            for index, number in enumerate(numbers):
                nearer = [int(number), int(number / 2)] if abs(number) < 2**53 else []
                for plain in (1, 0, 2, *nearer):
                    yield sketch.with_step(place, step.with_number(key, index, plain))


def _plainer_values(solution: Solution) -> Iterator[Sketch]:
    sketch = solution.sketch
    for name, x in sketch.tensors.items():
        counting = np.arange(x.size).reshape(x.shape) % 100
        wide = x.astype(np.float64)
        plain = [np.ones(x.shape), 0 * counting, counting, counting + 1, np.rint(wide)]
        for values in [*plain, np.abs(wide), np.trunc(wide / 16), np.trunc(wide / 2)]:
            yield sketch.with_tensors({name: retyped(values, x.dtype.name)})
        for count in sorted({min(2, x.size), min(_MAX_PIECES, x.size)}):
            for piece in np.array_split(np.arange(x.size), count):
                y = x.copy()
                y.flat[piece] = 1
                yield sketch.with_tensors({name: y})


_MOVES = (
    *(_fewer_steps, _plainer_operators, _fewer_options, smaller_shapes, _plainer_operands),
    *(_plainer_types, lower_ranks, _plainer_numbers, _plainer_values),
)
