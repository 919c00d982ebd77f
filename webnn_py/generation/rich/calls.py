"""One call with odd geometry, sizes that reach fast paths, or a first operand that is given."""

import math
from random import Random

from webnn_py.generation.drafts import MAX_ELEMENTS, Draft
from webnn_py.generation.recipes import follow_recipe
from webnn_py.generation.rich.data import special_number
from webnn_py.graph.data_types import DATA_TYPES, cast_number
from webnn_py.graph.descriptors import Shape

# At and around the widths of vectors and tiles.
_LONG = (7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 127, 128, 130, 256, 257)
_USUAL_BOUNDS = ((0, 6), (0, 1), (-1, 1), (0, math.inf), (-math.inf, 0))


class RichDraft(Draft):
    """`growth` is about how many times larger than usual its tensors may be."""

    def __init__(
        self,
        random: Random,
        operator: str,
        data_type: str,
        max_rank: int,
        growth: int = 1,
        given_shape: Shape | None = None,
    ) -> None:
        super().__init__(random, operator, data_type, max_rank)
        self._growth, self._given_shape = growth, given_shape
        self._is_odd, self._is_plain = self.chance(0.25), self.chance(0.4)
        follow_recipe(self)
        self._vary_numbers()

    def maybe(self, key: str, value: object) -> None:
        # The base class draws flags before this one is set up.
        if not getattr(self, "_is_plain", False) or self.chance(0.4):
            super().maybe(key, value)

    def integers(self, count: int, low: int, high: int) -> list[int]:
        return super().integers(count, low, high + 3 * (self._is_odd and self.chance()))

    def sizes(self, count: int, most: int) -> list[int]:
        longest = most * self._growth ** (0.6 if most > 5 else 0.4)
        long = [size for size in _LONG if longest / 4 <= size <= longest] or [most]
        usual = super().integers(count, 1, most)
        return [
            self.random.choice(long) if self._growth > 1 and self.chance(0.7) else n for n in usual
        ]

    def main_shape(self, elements: int = MAX_ELEMENTS) -> Shape:
        if self._given_shape is not None:
            return self._given_shape
        shape = list(super().main_shape(elements))
        for _ in range(4 if shape and self._growth > 1 else 0):
            axis = self.random.choice([-1, self.random.randrange(len(shape))])
            room = elements * self._growth * shape[axis] // math.prod(shape)
            shape[axis] = self.random.choice(
                [n for n in _LONG if shape[axis] < n <= room] or [shape[axis]]
            )
        return tuple(shape)

    def _vary_numbers(self) -> None:
        info = DATA_TYPES[self.data_type]
        if self.operator == "clamp" and self.chance(0.6):
            drawn = [special_number(self, info), special_number(self, info)]
            bounds = self.random.choice([sorted(drawn), self.random.choice(_USUAL_BOUNDS)])
            self["minValue"], self["maxValue"] = (cast_number(x, info.name) for x in bounds)
        elif self.operator == "pad" and self.chance(0.3):
            self["value"] = special_number(self, info)
        for key in ("alpha", "beta"):
            if key in self.values and self.chance(0.3):
                self[key] = self.random.choice([0, 1, -1, 0.5, 2])
