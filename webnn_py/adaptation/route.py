"""What onnxruntime-web's own lowering to WebNN makes of a model."""

import json
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx

from webnn_py.api import MLContext
from webnn_py.devices.cpu import CPU
from webnn_py.errors import NotSupportedError, OperationError, ValidationError, WebNNError
from webnn_py.evaluation.criterion import DEFAULT_MAX_ERROR
from webnn_py.evaluation.inputs import random_array
from webnn_py.evaluation.measures import output_error
from webnn_py.formats import open_model_file
from webnn_py.formats.onnx.model import OnnxFile
from webnn_py.formats.onnx.reading import external_file, read_model
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.descriptors import Descriptor, check_dimensions
from webnn_py.javascript.node import launching

_SCRIPT = Path(launching.__file__).with_name("route.cjs")
_PLACED = re.compile(r"placed on \[(\w+)\]|VerifyEachNodeIsAssignedToAnEp\] {3}(\w+) \((.*)\)")
_SUPPORTED = re.compile(r"number of nodes supported by WebNN: (\d+)")
_MAX_NAMED = 5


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
    # Against our own import on cpu; or else why that cannot be had.
    error: float | None = None
    not_compared: str = ""
    # The nodes that give other values from the same ones.
    differing: list[str] = field(default_factory=list)
    random_inputs: list[str] = field(default_factory=list)

    @property
    def differs(self) -> bool:
        return self.error is not None and self.error > DEFAULT_MAX_ERROR


def follow_route(
    path: Path, context: MLContext, sizes: Mapping[str, int], given: Mapping[str, NDArray]
) -> Route:
    launching.find_node()
    if not isinstance(file := open_model_file(path), OnnxFile):
        raise ValidationError(f"{path}: onnxruntime-web takes only ONNX models")
    if "" in given and len(file.inputs) == 1:  # An array that came without a name.
        given = dict.fromkeys(file.inputs, given[""])
    if unknown := [name for name in given if name not in file.inputs]:
        raise ValidationError(f"the model has no input {unknown[0]!r}, only {list(file.inputs)}")
    shapes, random, inputs = file.shapes(sizes, given), np.random.default_rng(0), {}
    fixed: dict[str, int] = {}
    for name, (type_name, declared) in file.inputs.items():
        if type_name not in DATA_TYPES or DATA_TYPES[type_name].bits < 8:
            raise NotSupportedError(f"input {name!r} is {type_name}, which cannot be fed here")
        check_dimensions(descriptor := Descriptor(type_name, shapes[name]), name, True)
        inputs[name] = (
            file.as_declared(name, given[name])
            if name in given
            else random_array(random, descriptor)
        )
        fixed |= {
            k: n for k, n in zip(declared or (), shapes[name], strict=False) if isinstance(k, str)
        }
    model = read_model(path, str(path))
    route = _run(path, path, model, context, fixed, inputs)
    route.random_inputs = [name for name in inputs if name not in given]
    if not route.failure:
        try:
            ours = _ours(file, fixed, inputs)
            route.error = max(_error(route.outputs.get(name), y) for name, y in ours.items())
        except WebNNError as error:
            route.not_compared = str(error)
    if route.differs:
        route.differing = _first_to_differ(path, model, context, fixed, inputs)
    return route


def _ours(
    file: OnnxFile, sizes: Mapping[str, int], inputs: dict[str, NDArray]
) -> dict[str, NDArray]:
    return CPU.compute(file.graph(Target(CPU.compute), sizes, examples=inputs), inputs)


def _error(theirs: NDArray | None, ours: NDArray) -> float:
    if theirs is None or theirs.shape != ours.shape:
        return np.inf
    return output_error([theirs.astype(ours.dtype)], [ours])


def _first_to_differ(
    path: Path,
    model: onnx.ModelProto,
    context: MLContext,
    sizes: Mapping[str, int],
    inputs: dict[str, NDArray],
) -> list[str]:
    """Both run again, with the result of each node as an output. Gives nothing if one cannot."""
    source = OnnxFile(path, str(path))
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
            _error(theirs.outputs.get(k), ours[k]) > DEFAULT_MAX_ERROR
            for k in node.output
            if k in ours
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
