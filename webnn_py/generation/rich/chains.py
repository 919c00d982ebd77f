"""Growing a short graph around one call, with the neighbours that engines fuse it with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

import numpy as np

from webnn_py.generation.drafts import Draft, main_slot
from webnn_py.generation.recipes import follow_recipe
from webnn_py.generation.rich.calls import RichDraft
from webnn_py.generation.rich.data import give_rich_data, retyped
from webnn_py.generation.rich.fairness import MAX_TENSOR_ELEMENTS, fair_solution
from webnn_py.generation.rich.tame import give_tame_data
from webnn_py.generation.sketches import Sketch, Solution, Step, step_of
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor, Shape
from webnn_py.graph.names import camel_case
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import Limits

_USUALLY_BEFORE = (
    *("dequantizeLinear", "dequantizeLinear", "transpose", "transpose", "cast", "reshape", "pad"),
    *("identity", "mul", "add", "relu", "neg"),
)
_USUALLY_AFTER = (
    *("add", "add", "mul", "mul", "sub", "div", "relu", "relu", "clamp", "clamp", "leakyRelu"),
    *("sigmoid", "hardSwish", "prelu", "batchNormalization", "softmax", "quantizeLinear", "cast"),
    *("reshape", "transpose", "concat", "slice", "reduceMean", "maxPool2d", "matmul", "where"),
)
_GROWTHS = (1,) * 16 + (8, 8, 40, 400)
_ATTEMPTS = 8


@dataclass(frozen=True)
class Drawer:
    """Draws fair cases within some limits. Each method may give None, for bad luck."""

    random: Random
    limits: Limits
    max_rank: int

    def draw(self, operator: str, data_type: str) -> Solution | None:
        growth = self.random.choice(_GROWTHS)
        solution = _first(lambda: self._alone(operator, data_type, growth))
        if solution is None:
            return None
        moves = self.random.choice([0, 0, 0, 1, 1, 2, 3, 4])
        before = self.random.randint(0, min(moves, 2))
        if data_type.startswith("float") and self._chance(0.1):
            solution = self._quantized(solution)
        for move in [self._preceded] * before + [self._followed] * (moves - before):
            solution = self._grown(solution, move)
        read = sorted(solution.results.keys() - solution.graph.outputs.keys())
        if read and self._chance(0.2):
            exposed = frozenset([self.random.choice(read)])
            solution = self._solved(replace(solution.sketch, exposed=exposed)) or solution
        return solution

    def draw_plain(self, operator: str, data_type: str) -> Solution | None:
        """One call of the usual size, on tame data. Its first operand is no constant."""
        d = follow_recipe(Draft(self.random, operator, data_type, self.max_rank))
        give_tame_data(d)
        step, tensors = step_of(d, "output")
        constants = frozenset(name for name in list(tensors)[1:] if d.chance())
        return self._solved(Sketch(tensors, constants, (step,)))

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def _solved(self, sketch: Sketch) -> Solution | None:
        return fair_solution(sketch, self.limits)

    def _grown(self, solution: Solution, move: Callable[[Solution], Solution | None]) -> Solution:
        return _first(lambda: move(solution)) or solution

    def _call(
        self,
        operator: str,
        data_type: str,
        number: int,
        growth: int = 1,
        shape: Shape | None = None,
    ) -> tuple[Step, dict[str, NDArray]] | None:
        slot = main_slot(operator)
        takes_rank = shape is None or slot.min_rank <= len(shape) <= slot.max_rank
        if data_type not in slot.types or not takes_rank:
            return None
        d = RichDraft(self.random, operator, data_type, self.max_rank, growth, shape)
        sizes = (x.size for x in d.values.values() if isinstance(x, Descriptor))
        if any(size > MAX_TENSOR_ELEMENTS for size in sizes):
            return None
        give_rich_data(d)
        letter = chr(ord("A") + number)
        return step_of(d, f"output{letter}", letter)

    def _alone(self, operator: str, data_type: str, growth: int) -> Solution | None:
        if not (call := self._call(operator, data_type, 0, growth)):
            return None
        step, tensors = call
        names = list(tensors)
        some = [name for name in names if self._chance(0.5)]
        constants = self.random.choice([[], names[1:], names[1:], names[1:], names, some])
        if len(names) > 1 and self._chance(0.1):
            step = step.renamed(*self.random.sample(names, 2))
        return self._solved(Sketch(tensors, frozenset(constants), ()).with_steps(step))

    def _joined(
        self, sketch: Sketch, tensors: dict[str, NDArray], constants: Sequence[str], *steps: Step
    ) -> Solution | None:
        joined = replace(sketch.with_tensors(tensors), constants=sketch.constants.union(constants))
        return self._solved(joined.with_steps(*steps))

    def _operator(self, usual: Sequence[str]) -> str:
        return self.random.choice(usual if self._chance(0.7) else list(OPERATORS))

    def _followed(self, solution: Solution, operator: str = "") -> Solution | None:
        """With one more step, which reads an output, and perhaps an earlier value too."""
        sketch, operator = solution.sketch, operator or self._operator(_USUALLY_AFTER)
        name, y = self.random.choice(list(solution.expected.items()))
        if not (call := self._call(operator, y.dtype.name, len(sketch.steps), shape=y.shape)):
            return None
        step, tensors = call
        alike = [key for key, x in tensors.items() if _is_like(x, y)]
        main = step.operands[camel_case(main_slot(operator).name)][0]
        step = step.renamed(
            self.random.choice(alike) if alike and self._chance(0.3) else main, name
        )
        earlier = [
            key for key, x in {**sketch.tensors, **solution.results}.items() if _is_like(x, y)
        ]
        if alike and self._chance(0.3):
            step = step.renamed(self.random.choice(alike), self.random.choice(earlier))
        constants = list(tensors) if self._chance(0.75) else []
        return self._joined(sketch, tensors, constants, *sketch.steps, step)

    def _preceded(self, solution: Solution, operator: str = "", name: str = "") -> Solution | None:
        """With one more step, whose result takes the place of a tensor."""
        sketch, operator = solution.sketch, operator or self._operator(_USUALLY_BEFORE)
        name = name or self.random.choice(list(sketch.tensors))
        x = sketch.tensors[name]
        converts = operator in ("cast", "dequantizeLinear")
        source = (
            self.random.choice(main_slot(operator).offered_types()) if converts else x.dtype.name
        )
        if operator == "dequantizeLinear" and self._chance(0.7):
            source = self.random.choice(["int8", "uint8"])
        if not (call := self._call(operator, source, len(sketch.steps), shape=x.shape)):
            return None
        step, tensors = self._aimed_at(x, *call)
        names = list(tensors)
        constants = names if name in sketch.constants else names[1:]
        result = step.result_names(1)[0]
        later = (other.renamed(name, result) for other in sketch.steps)
        return self._joined(sketch, tensors, constants, step, *later)

    def _aimed_at(
        self, x: NDArray, step: Step, tensors: dict[str, NDArray]
    ) -> tuple[Step, dict[str, NDArray]]:
        """Mend a call so that its result is like `x`, which is known to suit its readers."""
        first, *others = tensors
        source = tensors[first].dtype
        if step.operator == "transpose":
            order = step.values.get("permutation", range(x.ndim)[::-1])
            return step, {first: x.transpose(np.argsort(order)).copy()}
        if step.operator == "reshape":
            return step.with_values(newShape=x.shape), {first: x.reshape(step.values["newShape"])}
        if step.operator == "cast":
            return step.with_values(dataType=x.dtype.name), {first: retyped(x, source.name)}
        if step.operator == "dequantizeLinear" and x.dtype.kind == "f":
            axis = self.random.randrange(-x.ndim, x.ndim or 1)  # A negative one is none.
            by_axis = [n if a == axis else 1 for a, n in enumerate(x.shape)]
            shape = by_axis if self._chance(0.8) else tensors[others[0]].shape
            scales = self.random.choices([0.125, 0.25, 0.5], k=int(np.prod(shape)))
            zero = self.random.choice([0, 0, 3])
            arrays = [retyped(np.rint(x.astype(np.float64) * 4) + zero, source.name)]
            arrays += [np.array(scales, x.dtype).reshape(shape), np.full(shape, zero, source)]
            return step, dict(zip(tensors, arrays, strict=True))
        return step, tensors | ({first: x} if _is_like(tensors[first], x) else {})

    def _quantized(self, solution: Solution) -> Solution:
        """Between dequantizations and a quantization, as in a quantized model."""
        for name, x in list(solution.sketch.tensors.items())[:3]:
            if x.dtype.kind == "f":
                move = partial(self._preceded, operator="dequantizeLinear", name=name)
                solution = self._grown(solution, move)
        return self._grown(solution, lambda s: self._followed(s, "quantizeLinear"))


def _first(attempt: Callable[[], Solution | None]) -> Solution | None:
    return next(filter(None, (attempt() for _ in range(_ATTEMPTS))), None)


def _is_like(a: NDArray, b: NDArray) -> bool:
    return (a.dtype, a.shape) == (b.dtype, b.shape)
