"""The sets of inputs that a graph is run on."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from webnn_py.api.context import check_inputs, without_absent
from webnn_py.builder.data import Data
from webnn_py.errors import ValidationError
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph
from webnn_py.operators.arguments import refuse

Feeds: TypeAlias = Mapping[str, Data]


class InputSets:
    """Each set is read when it is needed, so that memory does not grow with their number. All are
    checked at the start, before any long work."""

    def __init__(
        self, graph: Graph, readers: Mapping[str, Callable[[], Feeds]], random: Sequence[str] = ()
    ) -> None:
        self._wanted, self._readers = graph.input_descriptors, list(readers.values())
        self._state, self._absent = graph.state, graph.absent
        self.names = list(readers)
        # The inputs that got seeded random values.
        self.random = list(random)
        for place in range(len(self)):
            self[place]

    @classmethod
    def of(cls, graph: Graph, inputs: Feeds | Sequence[Feeds] | None) -> "InputSets":
        """A single mapping may leave inputs out. The sets of a list must be whole."""
        if not isinstance(inputs, list | tuple):
            arrays, random = complete_inputs(graph, {} if inputs is None else inputs)  # type: ignore[arg-type]
            return cls(graph, {"inputs": lambda: arrays}, random)
        if not inputs:
            raise refuse("inputs", "a mapping, or a list of at least one", inputs)
        places = range(len(inputs))
        return cls(graph, {f"inputs[{i}]": partial(inputs.__getitem__, i) for i in places})

    def __len__(self) -> int:
        return len(self._readers)

    def __getitem__(self, place: int) -> dict[str, NDArray]:
        try:
            given = _as_feeds(self._readers[place](), self._state, self._absent, self._wanted)
            return check_inputs(given, self._wanted)
        except ValidationError as error:
            raise ValidationError(f"{self.names[place]}: {error}") from None

    def __iter__(self) -> Iterator[dict[str, NDArray]]:
        return map(self.__getitem__, range(len(self)))


def _as_feeds(
    given: Feeds, state: Feeds, absent: Mapping[str, NDArray | None], wanted: Container[str]
) -> Feeds:
    """A graph that was saved has forgotten its model's inputs, but an empty array does no harm."""
    if not isinstance(given, Mapping):
        return given
    arrays = {**state, **without_absent(given, absent)}
    return {k: x for k, x in arrays.items() if k in wanted or getattr(x, "size", None) != 0}


def complete_inputs(graph: Graph, given: Feeds) -> tuple[dict[str, NDArray], list[str]]:
    """Checked arrays for all inputs, and the names of those that got seeded random values."""
    wanted = graph.input_descriptors
    given = _as_feeds(given, graph.state, graph.absent, wanted)
    # A name that the graph lacks is probably a misspelt one, so report both.
    is_sound = isinstance(given, Mapping) and given.keys() <= wanted.keys()
    absent = [name for name in wanted if name not in given] if is_sound else []
    if absent:
        generator = np.random.default_rng(0)
        given = {**given, **{name: random_array(generator, wanted[name]) for name in absent}}
    return check_inputs(given, wanted), absent


def random_array(generator: "np.random.Generator", descriptor: Descriptor) -> NDArray:
    info, shape = descriptor.type, descriptor.shape
    if info.kind in ("float", "complex"):
        values: NDArray = generator.standard_normal(shape, np.float32)
    elif info.bits < 32:
        values = generator.integers(info.min, info.max, shape, np.int32, endpoint=True)
    else:  # Usually indices or masks, for which 0 and 1 are always valid.
        values = generator.integers(0, 2, shape, np.int8)
    return np.asarray(values).astype(info.dtype)
