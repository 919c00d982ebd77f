"""A call in the making: the types and shapes of its operands, and its options."""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, Literal, cast, get_args, get_origin

from webnn_py.builder.signatures import signature_of
from webnn_py.graph.descriptors import Descriptor, Shape
from webnn_py.graph.names import camel_case
from webnn_py.operators import OPERATORS
from webnn_py.operators.arguments import option_kinds
from webnn_py.operators.base import Slot

MAX_ELEMENTS = 96


def main_slot(operator: str) -> Slot:
    """The operand whose type is the type of a case."""
    return next(slot for slot in OPERATORS[operator].operands if slot.name != "condition")


class Draft:
    """`values` has a descriptor for each operand and the options given, by the specification's
    names. Flags and enums are drawn here, from the declaration; a recipe adds the rest."""

    def __init__(self, random: Random, operator: str, data_type: str, max_rank: int) -> None:
        self.random, self.operator, self.data_type = random, operator, data_type
        self.max_rank = max_rank
        self.values: dict[str, Any] = {}
        self.declared: Any = OPERATORS[operator]
        self.slots = {camel_case(slot.name): slot for slot in self.declared.operands}
        self._types = {main_slot(operator).name: data_type}
        for name, kind in option_kinds(cast(type, self.declared)).items():
            if (kind is bool or get_origin(kind) is Literal) and name != "convention":
                self.maybe(camel_case(name), random.choice(get_args(kind) or (False, True)))

    def __getitem__(self, key: str) -> Any:
        return self.values.get(key, signature_of(self.operator).options.get(key))

    def __setitem__(self, key: str, value: Any) -> None:
        self.values[key] = value

    def chance(self, probability: float = 0.5) -> bool:
        return self.random.random() < probability

    def maybe(self, key: str, value: Any) -> None:
        """Give an option, or leave it to its default."""
        if self.chance(0.7):
            self.values[key] = value

    def operand(self, key: str, shape: Sequence[int]) -> None:
        """Give an operand of a type that its slot takes. An optional one may be left out."""
        slot = self.slots[key]
        if slot.name not in self._types:
            partner = self._types.get(slot.same_type_as or "")
            self._types[slot.name] = partner or self.random.choice(slot.offered_types())
        if not slot.optional or self.chance(0.6):
            self.values[key] = Descriptor(self._types[slot.name], tuple(shape))

    @property
    def given(self) -> list[str]:
        """The operands that it has, in the order of the declaration."""
        return [key for key in self.slots if key in self.values]

    def change(self, key: str, change: Callable[[Any], Any]) -> None:
        """Change an operand, or each one of a list."""
        self[key] = list(map(change, self[key])) if key == "inputs" else change(self[key])

    def integers(self, count: int, low: int, high: int) -> list[int]:
        return [self.random.randint(low, high) for _ in range(count)]

    def sizes(self, count: int, most: int) -> list[int]:
        """Dimensions that are free, such as batches and channels."""
        return self.integers(count, 1, most)

    def rank(self, least: int = 0, most: int = 8) -> int:
        return self.random.randint(least, max(least, min(most, self.max_rank)))

    def shape(self, rank: int, elements: int = MAX_ELEMENTS) -> Shape:
        sizes: list[int] = []
        for _ in range(rank):
            sizes.append(self.random.randint(1, min(3 + 12 // rank, elements // math.prod(sizes))))
        return tuple(self.random.sample(sizes, rank))

    def main_shape(self, elements: int = MAX_ELEMENTS) -> Shape:
        """One of any rank that the first operand takes."""
        slot = next(iter(self.slots.values()))
        return self.shape(self.rank(slot.min_rank, slot.max_rank), elements)

    def input(self, elements: int = MAX_ELEMENTS) -> Shape:
        """Give the first operand."""
        shape = self.main_shape(elements)
        self.operand(next(iter(self.slots)), shape)
        return shape

    def narrower(self, shape: Shape) -> Shape:
        """A shape that broadcasts to the given one."""
        if self.chance(0.4):
            return shape
        kept = shape[self.random.randint(0, len(shape)) if self.chance() else 0 :]
        return tuple(size if self.chance(0.7) else 1 for size in kept)

    def axis(self, shape: Shape) -> int:
        """Give an axis, unless its default is the one drawn."""
        axis = self.random.randrange(len(shape))
        if axis != self["axis"] or self.chance():
            self["axis"] = axis
        return axis

    def some_axes(self, shape: Shape) -> list[int]:
        return self.random.sample(range(len(shape)), self.random.randint(0, len(shape)))

    def divisor(self, size: int) -> int:
        return self.random.choice([n for n in range(1, size + 1) if size % n == 0])
