"""The forms in which an adapted model is written, and how each is read back."""

import re
import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from webnn_py.adaptation.plans import AdaptationPlan
from webnn_py.devices.cpu import CPU
from webnn_py.errors import DataError, NotSupportedError, ValidationError
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.sizing import shown_sizes
from webnn_py.files import reserve
from webnn_py.formats import export_graph, export_module, open_model_file, reserve_export
from webnn_py.formats.files import ModelFile
from webnn_py.formats.javascript.writer import SizedGraph
from webnn_py.formats.saved.writer import save_graph
from webnn_py.formats.target import Target
from webnn_py.graph.nodes import Graph
from webnn_py.javascript import built_graph, runs_modules

if TYPE_CHECKING:
    from webnn_py.formats.onnx.model import OnnxFile

_STAYS_AN_INPUT = (
    "{} stays an input, but WebNN needs its value at build time; the changes and the proof "
    "cover only the values that you gave"
)
_BAKED_IN = "baked in the value given for {}, so the file holds for no other"

# From one of an edition's originals to the written file's graph at those sizes.
ReadBack: TypeAlias = Callable[[Graph], Graph]


@dataclass(frozen=True)
class ModelOrigin:
    """What is adapted. It has no file if it was given as a graph."""

    file: ModelFile | None = None
    # The size that the user gave for a free dimension, or the first of several.
    stated: Mapping[str, int] = field(default_factory=dict)
    # The model at each size that a module is to serve, if the user listed several.
    listed: Sequence[SizedGraph] = ()

    def sizes_of(self, sets: InputSets) -> dict[Graph, Mapping[str, int]]:
        """For the graph of each set, the sizes of the free dimensions."""
        found, file = dict[Graph, Mapping[str, int]](), self.file
        for place, graph in enumerate(sets.graphs):
            if graph not in found:
                shown = shown_sizes(file, sets.given(place)) if file else {}
                found[graph] = {**(file.default_sizes if file else {}), **self.stated, **shown}
        return found

    @property
    def is_onnx(self) -> bool:
        onnx_files = sys.modules.get("webnn_py.formats.onnx.model")  # It needs an extra.
        return onnx_files is not None and isinstance(self.file, onnx_files.OnnxFile)

    def is_edited_for(self, path: Path) -> bool:
        return self.is_onnx and path.suffix.lower() == ".onnx"


class Edition(ABC):
    """`originals` has the graphs that the file is to stand for, each with its sizes."""

    originals: dict[Graph, Mapping[str, int]]
    free: Sequence[str] = ()
    notes: Sequence[str] = ()

    @abstractmethod
    def files(self, path: Path) -> list[Path]:
        """Those that `write` makes. Raises if one of them may not be replaced."""

    @abstractmethod
    def write(self, path: Path) -> None: ...

    @abstractmethod
    def reader(self, path: Path, target: Target) -> ReadBack | None:
        """None if this machine cannot read the file."""

    def usage(self) -> dict[str, Any]:
        """For the report: what an application must know of the file."""
        return {
            "sizes": list(map(dict, self.originals.values())),
            "free_dimensions": list(self.free),
            # A reader calls each after its place.
            "unnamed_dimensions": [name for name in self.free if re.search(r"\[\d+\]$", name)],
            "notes": list(self.notes),
        }


def check_edition_name(path: Path) -> None:
    if path.suffix.lower() not in (".safetensors", ".onnx", ".mjs", ".js"):
        raise DataError(f"{path}: the name must end in .safetensors, .onnx or .mjs")


def edition_for(path: Path, origin: ModelOrigin, sets: InputSets, plan: AdaptationPlan) -> Edition:
    if origin.is_edited_for(path):
        return _EditedOnnx(origin, sets, plan)
    is_module = path.suffix.lower() in (".mjs", ".js")
    return (_Module if is_module else _OneGraph)(origin, sets, plan)


def _file_reader(path: Path, target: Target, edition: Edition) -> ReadBack:
    file = open_model_file(path)

    def read(original: Graph) -> Graph:
        sizes = edition.originals[original]
        free = {name: sizes[name] for name in file.free_dimensions if name in sizes}
        return file.graph(target, free, examples=_baked(original))

    return read


def _baked(original: Graph) -> dict[str, Any]:
    return {name: x for name, x in original.absent.items() if x is not None}


class _OneGraph(Edition):
    """A saved graph, or ONNX that is written from our graph."""

    def __init__(self, origin: ModelOrigin, sets: InputSets, plan: AdaptationPlan) -> None:
        first = sets.graphs[0]
        self.originals, self._graph = {first: origin.sizes_of(sets)[first]}, plan.applied(first)
        self.notes = list(map(_BAKED_IN.format, _baked(first)))

    def files(self, path: Path) -> list[Path]:
        if path.suffix.lower() == ".onnx":
            return reserve_export(self._graph, path)
        reserve(path)
        return [path]

    def write(self, path: Path) -> None:
        (export_graph if path.suffix.lower() == ".onnx" else save_graph)(self._graph, path)

    def reader(self, path: Path, target: Target) -> ReadBack:
        return _file_reader(path, target, self)


class _Module(Edition):
    def __init__(self, origin: ModelOrigin, sets: InputSets, plan: AdaptationPlan) -> None:
        own, first = origin.sizes_of(sets), sets.graphs[0]
        self.originals = {
            next((graph for graph in own if own[graph] == sizes), listed): sizes
            for sizes, listed in origin.listed or [(own[first], first)]
        }
        self._graphs = [(sizes, plan.applied(graph)) for graph, sizes in self.originals.items()]
        self.notes = list(map(_BAKED_IN.format, _baked(first)))

    def files(self, path: Path) -> list[Path]:
        return reserve_export(self._graphs[0][1], path)

    def write(self, path: Path) -> None:
        export_module(self._graphs, path)

    def reader(self, path: Path, target: Target) -> ReadBack | None:
        if not runs_modules():
            return None
        return lambda original: built_graph(path, self.originals[original])


class _EditedOnnx(Edition):
    def __init__(self, origin: ModelOrigin, sets: InputSets, plan: AdaptationPlan) -> None:
        from webnn_py.formats.onnx.editing import Version, branches_of, edited_model
        from webnn_py.formats.onnx.model import OnnxFile

        file = origin.file
        assert isinstance(file, OnnxFile)
        self.originals = origin.sizes_of(sets)
        self.free = [name for name in file.free_dimensions if name not in origin.stated]
        sized = dict(self.originals)
        if any(plan.applied(graph) is not graph for graph in sized):
            by_branches: dict[Hashable, dict[Graph, Mapping[str, int]]] = defaultdict(dict)
            for graph, sizes in self.originals.items():
                by_branches[branches_of(graph)][graph] = sizes
            for seen in by_branches.values():
                sized |= _telling_graphs(file, seen, origin.stated)
        versions = [Version(sizes, graph, plan.applied(graph)) for graph, sizes in sized.items()]
        plan.forget_earlier_stages()
        self._edited = edited_model(file, versions, origin.stated)
        baked = dict.fromkeys(name for graph in self.originals for name in _baked(graph))
        self.notes = [*self._edited.notes, *map(_STAYS_AN_INPUT.format, baked)]

    def files(self, path: Path) -> list[Path]:
        return self._edited.files(path)

    def write(self, path: Path) -> None:
        self._edited.write(path)

    def reader(self, path: Path, target: Target) -> ReadBack:
        return _file_reader(path, target, self)


def _telling_graphs(
    file: "OnnxFile", seen: Mapping[Graph, Mapping[str, int]], fixed: Mapping[str, int]
) -> dict[Graph, Mapping[str, int]]:
    """The model at the further sizes from which the editor learns what follows a dimension."""
    from webnn_py.formats.onnx.editing import telling_sizes

    examples = _baked(next(iter(seen)))

    @cache
    def graph_at(*sizes: tuple[str, int]) -> Graph | None:
        try:
            return file.graph(Target(CPU.compute), dict(sizes), examples=examples)
        except (DataError, NotSupportedError, ValidationError):
            return None

    chosen = telling_sizes(file, list(seen.values()), fixed, lambda s: bool(graph_at(*s.items())))
    return {graph: sizes for sizes in chosen if (graph := graph_at(*sizes.items()))}
