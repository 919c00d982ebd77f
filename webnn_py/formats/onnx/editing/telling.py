"""Sizes at which a model's graph shows which of its numbers follow a free dimension."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, count
from math import gcd
from typing import TypeAlias

from webnn_py.formats.onnx.model import OnnxFile

Sizes: TypeAlias = Mapping[str, int]
# Each of these dimensions is the sum of some others, or equals one.
Relations: TypeAlias = Mapping[str, tuple[str, ...]]
# Two settle a line through them, and the third tests it.
VERSIONS = 3
_MAX_STRIDE = 64


def telling_sizes(
    file: OnnxFile,
    seen: Sequence[Sizes],
    fixed: Sizes,
    loads: Callable[[Sizes], bool] = lambda sizes: True,
) -> list[dict[str, int]]:
    """Sizes at which the free dimensions differ from each other and from 1, as far as the model
    `loads` so. The sizes that were `seen` hint at what it demands of them."""
    free = [name for name in file.free_dimensions if name not in fixed]
    declared = (size for x in file.inputs.values() for size in x.shape or ())
    taken = {1, *fixed.values(), *(size for size in declared if isinstance(size, int))}
    strides = {name: gcd(_MAX_STRIDE, *(sizes[name] for sizes in seen)) for name in free}
    least = {name: min(sizes[name] for sizes in seen) for name in free}
    ones, zeros = dict.fromkeys(free, 1), dict.fromkeys(free, 0)
    # Small sizes cost the least. An image may have to be large, and a multiple of the strides.
    scales = [(zeros, ones), (least, ones), (least, strides)]
    tried = []
    for moving in [free, *([name] for name in free if len(free) > 1)] if free else ():
        for starts, steps in scales:
            for relations in _relations(free, [{**sizes, **fixed} for sizes in seen]):
                chosen = [name for name in moving if name not in relations]
                versions = [
                    _related({**seen[0], **fixed, **own}, relations)
                    for own in _spread(chosen, starts, steps, taken)
                ]
                if versions not in tried and all(map(loads, versions)):
                    return versions
                tried.append(versions)
    return []


def _spread(names: list[str], starts: Sizes, steps: Sizes, taken: set[int]) -> Iterator[Sizes]:
    """Odd and even sizes, with uneven gaps, so that no two dimensions move alike."""
    used = set(taken)
    for version in range(VERSIONS):
        sizes = {}
        for place, name in enumerate(names):
            first = 3 + 2 * place + version * (version + 2 + 2 * place * version) + version // 2
            candidates = (starts[name] + steps[name] * number for number in count(first))
            sizes[name] = next(size for size in candidates if size not in used)
            used.add(sizes[name])
        yield sizes


def _related(sizes: dict[str, int], relations: Relations) -> dict[str, int]:
    for name, terms in relations.items():
        sizes[name] = sum(sizes[term] for term in terms)
    return sizes


def _relations(free: list[str], seen: Sequence[Sizes]) -> Iterator[Relations]:
    """What the sets show may be chance. A sum seldom is, and an equality often."""

    def holds(name: str, terms: tuple[str, ...]) -> bool:
        return all(sizes[name] == sum(sizes[term] for term in terms) for sizes in seen)

    for name in reversed(free):
        others = (other for other in seen[0] if other != name)
        yield from ({name: terms} for terms in combinations(others, 2) if holds(name, terms))
    yield {}
    pairs = [(name, (first,)) for first, name in combinations(free, 2) if holds(name, (first,))]
    equal = dict(reversed(pairs))
    yield {name: terms for name, terms in equal.items() if seen[0][name] > 1}
    yield equal
