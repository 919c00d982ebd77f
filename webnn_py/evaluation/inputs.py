"""The sets of inputs that a graph is run on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from webnn_py.api.context import check_inputs, without_absent
from webnn_py.api.graph import MLGraph, source_of
from webnn_py.api.loading import Model, file_of
from webnn_py.builder.data import Data
from webnn_py.decompositions.narrowing import as_fed
from webnn_py.devices.cpu import CPU
from webnn_py.errors import ValidationError
from webnn_py.evaluation.sizing import Sizing, node_keys, sizing_of
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph
from webnn_py.operators.arguments import refuse

Feeds: TypeAlias = Mapping[str, Data]


class InputSets:
    """Each set is read when it is needed, so that memory does not grow with their number. All are
    checked at the start, before any long work. `graphs` has the graph that takes each."""

    def __init__(
        self,
        sizing: Sizing,
        readers: Mapping[str, Callable[[], Feeds]],
        may_lack: bool = False,
        casts_floats: bool = False,
    ) -> None:
        """If a single set `may_lack` inputs, those get seeded random values. With
        `casts_floats`, floats of one type serve for another."""
        self._casts_floats = casts_floats
        self._readers, self.names = list(readers.values()), list(readers)
        self.graphs, self.random = list[Graph](), list[str]()
        for place in range(len(self)):
            with self.naming(place):
                given = self._readers[place]()
                self.graphs.append(graph := sizing(_arrays_in(given)))
                if may_lack:
                    arrays, self.random = complete_inputs(graph, self._as_fed(given, graph))
                    self._readers = [partial(dict, {**arrays, **given})]
            self[place]

    @classmethod
    def of(
        cls,
        source: Graph | Sizing,
        inputs: Feeds | Sequence[Feeds] | None,
        casts_floats: bool = False,
    ) -> "InputSets":
        """A single mapping may leave inputs out. The sets of a list must be whole."""
        sizing = (lambda given: source) if isinstance(source, Graph) else source
        if not isinstance(inputs, list | tuple):
            given: Any = {} if inputs is None else inputs
            return cls(sizing, {"inputs": lambda: given}, True, casts_floats)
        if not inputs:
            raise refuse("inputs", "a mapping, or a list of at least one", inputs)
        places = range(len(inputs))
        readers = {f"inputs[{i}]": partial(inputs.__getitem__, i) for i in places}
        return cls(sizing, readers, False, casts_floats)

    @contextmanager
    def naming(self, place: int) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            raise ValidationError(f"{self.names[place]}: {error}") from None

    def __len__(self) -> int:
        return len(self._readers)

    def __getitem__(self, place: int) -> dict[str, NDArray]:
        """The arrays that the set's graph takes."""
        graph = self.graphs[place]
        with self.naming(place):
            given = _as_feeds(self._as_fed(self._readers[place](), graph), graph)
            return check_inputs(given, graph.input_descriptors)

    def __iter__(self) -> Iterator[dict[str, NDArray]]:
        return map(self.__getitem__, range(len(self)))

    def given(self, place: int) -> dict[str, NDArray]:
        """In the types that they were given in, and also those that the graph has no use for."""
        fed, arrays = self[place], _arrays_in(self._readers[place]())
        return fed | {k: x.reshape(fed.get(k, x).shape) for k, x in arrays.items()}

    def _as_fed(self, given: Feeds, graph: Graph) -> Feeds:
        """A model's own types, such as bool, as those that stand for them in its graph."""
        fed = {}
        for name, x in _arrays_in(given).items():
            if value := graph.inputs.get(name):
                info = value.descriptor.type
                is_cast = (
                    self._casts_floats and info.is_float and x.dtype.name in ("float16", "float32")
                )
                with np.errstate(over="ignore"):
                    fed[name] = x.astype(info.dtype) if is_cast else as_fed(name, x, info.name)
        return {**given, **fed} if fed else given

    def distinct_graphs(self, places: Iterable[int] | None = None) -> list[Graph]:
        return list(dict.fromkeys(self.graphs[place] for place in self.by_size(places)))

    def to_probe(self, places: Sequence[int]) -> list[int]:
        """One set for the first size, and one for the largest size of each structure, where sums
        have the most terms."""
        firsts = {self.graphs[place]: place for place in reversed(places)}
        largest = {tuple(node_keys(graph)): graph for graph in sorted(firsts, key=_elements)}
        return sorted({places[0], *(firsts[graph] for graph in largest.values())})

    def by_size(self, places: Iterable[int] | None = None) -> list[int]:
        """In an order that needs each graph for one stretch."""
        groups = defaultdict(list)
        for place in range(len(self)) if places is None else places:
            groups[self.graphs[place]].append(place)
        return [place for group in groups.values() for place in group]


def _elements(graph: Graph) -> int:
    return sum(node.output.size for node in graph.nodes)


def _arrays_in(given: Feeds) -> dict[str, NDArray]:
    items = given.items() if isinstance(given, Mapping) else ()
    return {name: x for name, x in items if isinstance(x, np.ndarray)}


def _as_feeds(given: Feeds, graph: Graph) -> Feeds:
    """A graph that was saved has forgotten its model's inputs, but an empty array does no harm."""
    if not isinstance(given, Mapping):
        return given
    arrays = {**graph.state, **without_absent(given, graph.absent)}
    return {k: x for k, x in arrays.items() if k in graph.inputs or getattr(x, "size", None) != 0}


def complete_inputs(graph: Graph, given: Feeds) -> tuple[dict[str, NDArray], list[str]]:
    """Checked arrays for all inputs, and the names of those that got seeded random values."""
    wanted = graph.input_descriptors
    given = _as_feeds(given, graph)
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


def sizing_for(name: str, source: Any) -> Sizing:
    """Of the argument that is a graph or a `Model`."""
    if isinstance(source, Model):
        return sizing_of(file_of(source), Target(CPU.compute), {})
    if not isinstance(source, MLGraph):
        raise refuse(name, "an MLGraph or a Model", source)
    graph = source_of(source)
    return lambda given: graph
