"""What may be drawn: the device's limits, less what the user rules out and the engine lacks."""

from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random
from typing import Any

import numpy as np

from webnn_py.builder.signatures import signature_of
from webnn_py.generation.drafts import main_slot
from webnn_py.generation.fuzzing.causes import TYPES
from webnn_py.generation.rich.chains import Drawer
from webnn_py.generation.rich.fairness import fair_solution
from webnn_py.generation.sketches import Sketch, Solution, Step
from webnn_py.graph.names import camel_case
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import Limits

_MAX_RANKS = (4, 4, 5, 5, 6, 8)
_SAMPLES = 8


class SearchScope:
    def __init__(self, limits: Sequence[Limits], operators: Sequence[str]) -> None:
        self._table, self._asked = limits[0].to_dict(), operators or list(OPERATORS)
        for other in limits[1:]:
            self._table = _common(self._table, other.to_dict())
        self.lacking: list[str] = []
        self._update()

    def drop(self, name: str) -> None:
        """Draw this type or operator no more."""
        self.lacking.append(name)
        self._table = _without(self._table, name)
        self._update()

    def _update(self) -> None:
        self.limits = Limits(self._table)
        # An operator with more to get wrong gets more cases.
        self.operators = [
            name for name in self._asked if self.types(name) for _ in range(_weight(name))
        ]

    def types(self, operator: str) -> list[str]:
        return list(self._table[operator][camel_case(main_slot(operator).name)]["dataTypes"])

    def draw(self, random: Random) -> Solution | None:
        operator = random.choice(self.operators)
        types = self.types(operator)
        weights = [3 if name.startswith("float") else 1 for name in types]
        drawer = Drawer(random, self.limits, random.choice(_MAX_RANKS))
        return drawer.draw(operator, random.choices(types, weights)[0])

    def samples(self, name: str) -> Iterator[Solution]:
        """Plain uses of a type or an operator. An engine that takes none of them lacks it."""
        if name in OPERATORS:
            types = sorted(self.types(name), key=TYPES.index)[:1]
            drawer = Drawer(Random(name), self.limits, 4)
            drawn = (drawer.draw_plain(name, one) for one in types * 8 * _SAMPLES)
            return islice(filter(None, drawn), _SAMPLES)
        return filter(None, (fair_solution(use, self.limits) for use in _uses(name)))


def _uses(data_type: str) -> Iterator[Sketch]:
    tensors = {name: np.ones(2, data_type) for name in ("x", "y")} | {"scale": np.ones(2, "f")}
    for operator, values in (
        ("identity", {"input": "x"}),
        ("add", {"a": "x", "b": "y"}),
        ("cast", {"input": "x", "dataType": "float32"}),
        ("dequantizeLinear", {"input": "x", "scale": "scale", "zeroPoint": "y"}),
        ("quantizeLinear", {"input": "scale", "scale": "scale", "zeroPoint": "y"}),
    ):
        for constants in (frozenset[str](), frozenset("xy")):
            yield Sketch(tensors, constants, ()).with_steps(Step(operator, values, "output"))


def _weight(operator: str) -> int:
    signature = signature_of(operator)
    return min(6, len(signature.arguments) + len(signature.options) - 1)


def _common(a: Any, b: Any, key: str = "") -> Any:
    """What two tables of limits both allow."""
    if isinstance(a, dict):
        return {name: _common(a[name], b[name], name) for name in a}
    if key == "dataTypes":
        return [name for name in a if name in b]
    return max(a, b) if key == "min" else min(a, b)


def _without(table: Any, name: str, is_gone: bool = False) -> Any:
    if isinstance(table, dict):
        return {key: _without(row, name, is_gone or key == name) for key, row in table.items()}
    return [x for x in table if x != name and not is_gone] if isinstance(table, list) else table
