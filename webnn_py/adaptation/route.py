"""What onnxruntime-web's own lowering to WebNN makes of a model."""

import json
import re
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
import onnx

from webnn_py.api import MLContext
from webnn_py.api.context import device_of
from webnn_py.devices.cpu import CPU
from webnn_py.devices.device import Device
from webnn_py.errors import NotSupportedError, OperationError, ValidationError, WebNNError
from webnn_py.evaluation.criterion import Criterion, Score, error_of
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.expectations import Expectation
from webnn_py.evaluation.inputs import InputSets, random_array
from webnn_py.evaluation.measures import output_error
from webnn_py.evaluation.metrics import DEFAULT_MAX_ERROR, Tally
from webnn_py.evaluation.sizing import shown_sizes, sizing_of
from webnn_py.evaluation.subjects import Live, Subject
from webnn_py.evaluation.ties import Ties, last_steps
from webnn_py.formats import open_model_file
from webnn_py.formats.onnx.model import OnnxFile
from webnn_py.formats.onnx.reading import external_file, read_model
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.descriptors import Descriptor, check_dimensions
from webnn_py.graph.nodes import Node
from webnn_py.javascript.node import launching

_SCRIPT = Path(launching.__file__).with_name("route.cjs")
_PLACED = re.compile(r"placed on \[(\w+)\]|VerifyEachNodeIsAssignedToAnEp\] {3}(\w+) \((.*)\)")
_SUPPORTED = re.compile(r"number of nodes supported by WebNN: (\d+)")
_MAX_NAMED = 5

Arrays: TypeAlias = dict[str, NDArray]


@dataclass
class Route:
    version: str
    # Of the nodes as its optimizer leaves them: how many WebNN gets, and the rest by operator.
    on_webnn: int = 0
    left: dict[str, list[str]] = field(default_factory=dict)
    partitions: int = 0
    outputs: dict[str, NDArray] = field(default_factory=dict)
    # Its own words, if it could not run the model.
    failure: str = ""
    # Against our own import on `reference`; or else why that cannot be had.
    error: float | None = None
    not_compared: str = ""
    # Whether the error is past the bound, once near ties are excused.
    differs: bool = False
    set_count: int = 1
    worst_set: str = ""
    # The nodes that give other values from the same ones.
    differing: list[str] = field(default_factory=list)
    random_inputs: list[str] = field(default_factory=list)


def open_onnx(path: Path) -> OnnxFile:
    launching.find_node()
    if not isinstance(file := open_model_file(path), OnnxFile):
        raise ValidationError(f"{path}: onnxruntime-web takes only ONNX models")
    return file


def follow_route(
    file: OnnxFile,
    context: MLContext,
    sizes: Mapping[str, int],
    readers: Mapping[str, Callable[[], Arrays]],
    may_lack: bool,
    criterion: Criterion,
) -> Route:
    """The nodes and partitions are those of the first set that leaves most to WebAssembly. A model
    that our own import refuses still runs, to show those."""
    path = Path(file.name)
    feeds = {
        name: partial(_feeds, file, sizes, name, read, may_lack) for name, read in readers.items()
    }
    for feed in feeds.values():  # A bad set is named before any work.
        feed()
    judge, not_compared = None, ""
    try:
        sets = InputSets(sizing_of(file, Target(CPU.compute), sizes), feeds)
    except WebNNError as error:
        not_compared = str(error).removesuffix(file.way_out)  # This is that way.
    else:
        try:
            judge = _Judge(Evidence(sets, criterion), device_of(context))
        except (NotSupportedError, OperationError) as error:
            not_compared = str(error)
    model, routes = read_model(path, str(path)), []
    given = next(iter(readers.values()))()
    random_inputs = [name for name in file.inputs if may_lack and name not in given]
    for place, (name, feed) in enumerate(feeds.items()):
        inputs = feed()
        route = _run(path, path, model, context, shown_sizes(file, inputs), inputs)
        route.random_inputs = random_inputs
        if route.failure:
            route.failure += f" (on {name})" if len(feeds) > 1 else ""
            return route
        if judge:
            judge.add(place, route.outputs)
        routes.append(replace(route, outputs={}))
    route = max(routes, key=lambda route: sum(map(len, route.left.values())))
    route.not_compared, route.set_count = not_compared, len(feeds)
    if judge:
        route.error, route.differs, route.worst_set = judge.verdict()
    if route.differs:
        route.differing = _first_to_differ(
            path, model, context, feeds[route.worst_set](), criterion
        )
    return route


def _feeds(
    file: OnnxFile, sizes: Mapping[str, int], title: str, read: Callable[[], Arrays], may_lack: bool
) -> Arrays:
    """One set in the model's own types, with seeded random values for what it may lack."""
    given, random, inputs = read(), np.random.default_rng(0), {}
    try:
        if unknown := [name for name in given if name not in file.inputs]:
            raise ValidationError(
                f"the model has no input {unknown[0]!r}, only {list(file.inputs)}"
            )
        if not may_lack and (absent := [name for name in file.inputs if name not in given]):
            raise ValidationError(f"input {absent[0]!r} is missing")
        for name, shape in file.shapes(sizes, given).items():
            type_name = file.inputs[name].type_name
            if type_name not in DATA_TYPES or DATA_TYPES[type_name].bits < 8:
                raise NotSupportedError(f"input {name!r} is {type_name}, which cannot be fed here")
            check_dimensions(descriptor := Descriptor(type_name, shape), name, True)
            if name in given:
                inputs[name] = file.as_declared(name, given[name])
            else:
                inputs[name] = random_array(random, descriptor)
    except ValidationError as error:
        raise ValidationError(f"{title}: {error}" if given else str(error)) from None
    return inputs


class _Judge:
    """Scores each set's outputs as `compare` would, but sees nothing of the run's inside."""

    def __init__(self, evidence: Evidence, device: Device) -> None:
        self._evidence = evidence
        self._scores: list[Score] = []
        self._settled: list[Score] = []
        with np.errstate(all="ignore"):
            self._expected = [self._observe(place, device) for place in range(len(evidence.sets))]
        evidence.check_numbers()

    def _observe(self, place: int, device: Device) -> tuple[Expectation, Ties | None]:
        graph = self._evidence.sets.graphs[place]
        steps = set(last_steps(graph).values())
        if not steps or self._evidence.criterion.max_error is not None:
            return self._evidence.observe(place), None
        ties = Ties(Subject(device.name, device, graph))

        def watch(node: Node[Any], live: Live, results: list[NDArray]) -> None:
            if node in steps:
                ties.note(node, live, results)

        return self._evidence.observe(place, also=watch), ties

    def add(self, place: int, outputs: Arrays) -> None:
        expectation, ties = self._expected[place]
        expected = {name: e.values for name, e in expectation.outputs.items()}
        if any(
            name not in outputs or outputs[name].shape != y.shape for name, y in expected.items()
        ):
            self._scores.append({"": Tally(np.inf)})
            self._settled.append(self._scores[-1])
            return
        actual = {name: x.view(np.uint8) if x.dtype == bool else x for name, x in outputs.items()}
        self._scores.append(self._score(actual, expectation))
        if ties is not None:
            for name, node in last_steps(self._evidence.sets.graphs[place]).items():
                if name in expected:
                    actual[name] = ties.settle_output(node, actual[name], expected[name])
        self._settled.append(self._scores[-1] if ties is None else self._score(actual, expectation))

    def _score(self, outputs: Arrays, expectation: Expectation) -> Score:
        arrays = [outputs.get(name, np.empty(0)) for name in expectation.names]
        with np.errstate(all="ignore"):
            return self._evidence.score(arrays, expectation)

    def verdict(self) -> tuple[float, bool, str]:
        """The error, whether the outputs differ, and the worst set."""
        differs = error_of(*self._settled) > self._evidence.bound
        errors = [error_of(score) for score in (self._settled if differs else self._scores)]
        return error_of(*self._scores), differs, self._evidence.sets.names[np.argmax(errors)]


def _ours(file: OnnxFile, sizes: Mapping[str, int], inputs: Arrays) -> Arrays:
    return CPU.compute(file.graph(Target(CPU.compute), sizes, examples=inputs), inputs)


def _error(theirs: NDArray | None, ours: NDArray) -> float:
    if theirs is None or theirs.shape != ours.shape:
        return np.inf
    return output_error([theirs.astype(ours.dtype)], [ours])


def _first_to_differ(
    path: Path, model: onnx.ModelProto, context: MLContext, inputs: Arrays, criterion: Criterion
) -> list[str]:
    """Both run again, with the result of each node as an output. Gives nothing if one cannot."""
    source = OnnxFile(path, str(path))
    sizes = shown_sizes(source, inputs)
    # Only these metrics' bounds mean anything for a value inside the model.
    is_relative = criterion.name in ("rms", "worst")
    bound = min(criterion.bound, DEFAULT_MAX_ERROR) if is_relative else DEFAULT_MAX_ERROR
    needed = set(criterion.judged(info.name for info in model.graph.output))
    for node in reversed(model.graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(node.input)
    labels = {n.label for n in source.graph(Target(CPU.compute), sizes, examples=inputs).nodes}
    nodes = [n for n in model.graph.node if n.output and (n.name or n.output[0]) in labels]
    known = {info.name for info in model.graph.output}
    names = [node.output[0] for node in nodes if node.output[0] and node.output[0] not in known]
    source.expose(names)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    with TemporaryDirectory() as folder:
        (copy := Path(folder, "model.onnx")).write_bytes(model.SerializeToString())
        try:
            theirs, ours = (
                _run(copy, path, model, context, sizes, inputs),
                _ours(source, sizes, inputs),
            )
        except WebNNError:
            return []
    spoilt, found = set[str](), []
    for node in model.graph.node if theirs.outputs else ():
        if not spoilt.isdisjoint(node.input):
            spoilt.update(node.output)
        elif any(
            _error(theirs.outputs.get(k), ours[k]) > bound
            for k in node.output
            if k in ours and k in needed
        ):
            spoilt.update(node.output)
            found.append(f"{node.op_type} [{node.name or node.output[0]}]")
    return found[:_MAX_NAMED]


def _run(
    path: Path,
    original: Path,
    model: onnx.ModelProto,
    context: MLContext,
    sizes: Mapping[str, int],
    inputs: Mapping[str, NDArray],
) -> Route:
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    locations = sorted({entry.value for entry in entries if entry.key == "location"})
    job = {
        "model": str(path.resolve()),
        "dimensions": sizes,
        "externalData": [[name, str(external_file(original, name))] for name in locations],
        "inputs": [[name, x.dtype.name, x.shape] for name, x in inputs.items()],
    }
    built: list[None] = []
    with TemporaryDirectory() as name, (folder := Path(name)).joinpath("log").open("w+b") as log:
        (folder / "job.json").write_text(json.dumps(job))
        for place, x in enumerate(inputs.values()):
            x.tofile(folder / f"input{place}")
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        status = launching.run_node(
            [str(_SCRIPT), name], context, lambda *_: built.append(None), **streams
        )
        text = (folder / "log").read_text("utf-8", "replace")
        if not (folder / "result.json").exists():
            raise OperationError(f"Node ended with status {status}: {text.strip()[-300:]}")
        result = json.loads((folder / "result.json").read_bytes())
        if "version" not in result:
            cause = f"cannot be loaded ({result['error']})" if result else "was not found"
            raise NotSupportedError(
                f"onnxruntime-web {cause} from {Path.cwd()}; in your project's folder, run "
                "npm install onnxruntime-web, and then run this command there"
            )
        route = Route(result["version"], partitions=len(built), failure=result.get("error", ""))
        for place, (key, type_name, shape) in enumerate(result.get("outputs", ())):
            route.outputs[key] = np.fromfile(folder / f"output{place}", type_name).reshape(shape)
    route.on_webnn = sum(map(int, _SUPPORTED.findall(text)))
    provider = ""
    for new_provider, operator, label in _PLACED.findall(text):
        provider = new_provider or provider
        if operator and provider != "WebNNExecutionProvider":
            route.left.setdefault(operator, []).append(label or "(no name)")
    if not route.partitions and not route.left and not route.failure:  # It then lists none.
        for node in model.graph.node:
            route.left.setdefault(node.op_type, []).append(node.name or "(no name)")
    return route
