"""Reading a file written by `MLGraph.save`, by making its builder calls again."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safetensors import SafetensorError, safe_open

from webnn_py.builder import MLOperand
from webnn_py.builder.data import copy_constant, describe
from webnn_py.builder.signatures import signature_of
from webnn_py.errors import DataError, LimitError, ValidationError, printable
from webnn_py.files import check_schema, data_error
from webnn_py.formats.building import ModelBuilder
from webnn_py.formats.files import Declared, ModelFile
from webnn_py.formats.saved.format import (
    METADATA_KEY,
    VERSION,
    checksum_of,
    decode_interface,
    decode_option,
    stored_as,
)
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import EXTENDED_ONLY, NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph
from webnn_py.operators import OPERATORS

SCHEMA_PATH = Path(__file__).with_name("graph.schema.json")
_STORED_TYPES = {"F32", "F16", "I32", "U32", "I64", "U64", "I8", "U8"}


class SavedFile(ModelFile):
    def __init__(self, source: Path | bytes, name: str) -> None:
        self.name, self._path = name, Path(name)
        if isinstance(source, Path):
            self._document, self._tensors = _read(source, self._path)
        else:  # safetensors reads metadata only from a file.
            with TemporaryDirectory() as folder:
                (copy := Path(folder, "graph")).write_bytes(source)
                self._document, self._tensors = _read(copy, self._path)
        entries = self._document["inputs"]
        self.inputs = {e["name"]: Declared(e["dataType"], tuple(e["shape"])) for e in entries}
        stated = self._document.get("checksum")
        is_damaged = stated is not None and stated != checksum_of(self._document, self._tensors)
        self.state = dict(self._first_state())
        if is_damaged:
            # Making its calls may find a more exact cause.
            self.translate(Target(lambda graph, inputs: {}, extended=True), {}, {})
            raise DataError(f"{name}: is damaged or was edited: its checksum does not match")

    def _first_state(self) -> Iterator[tuple[str, NDArray]]:
        """Takes its tensors out of the constants'."""
        for index, entry in enumerate(self._document.get("state", ())):
            name, declared = entry["name"], Declared(entry["dataType"], tuple(entry["shape"]))
            try:
                if self.inputs.get(name) != declared:
                    raise ValidationError(f"there is no input {name!r} of this type and shape")
                yield name, _unpacked(entry, self._tensors.pop(entry["id"], None))
            except ValidationError as error:
                raise data_error(self._path, ("state", index), str(error)) from None

    def translate(
        self,
        target: Target,
        shapes: Mapping[str, tuple[int, ...]],
        baked: Mapping[str, NDArray],
        offered: Collection[str] = (),
    ) -> Graph:
        """A fault of the file is a DataError; a node that the device refuses stays a LimitError."""
        if self._document.get("extended") and not target.extended:
            raise ValidationError(f"{self.name} holds a graph that is {EXTENDED_ONLY}")
        replay = _Replay(ModelBuilder(target), self._tensors, baked)
        steps: dict[str, Callable[[Any], None]] = {
            "inputs": replay.input,
            "constants": replay.constant,
            "nodes": replay.node,
            "outputs": replay.output,
        }
        place: tuple[str | int, ...] = ()
        try:
            for section, step in steps.items():
                for index, entry in enumerate(self._document[section]):
                    place = section, index
                    step(entry)
            place = ()
            graph, entry = replay.build(), self._document.get("interface")
            return replace(graph, interface=decode_interface(entry)) if entry else graph
        except LimitError:
            raise
        except ValidationError as error:
            raise data_error(self._path, place, str(error)) from None


def _read(source: Path, path: Path) -> tuple[Any, dict[str, NDArray]]:
    try:
        with safe_open(source, "numpy") as file:
            document = _document((file.metadata() or {}).get(METADATA_KEY), path)
            names = file.keys()
            for name in names:
                if (stored := file.get_slice(name).get_dtype()) not in _STORED_TYPES:
                    raise DataError(f"{path}: no constant is stored as {stored}, as {name!r} is")
            return document, {name: file.get_tensor(name) for name in names}
    except (SafetensorError, OSError, ValueError) as error:
        cause = printable(str(error)[:200])
        raise DataError(f"{path}: a truncated or damaged safetensors file: {cause}") from None


def _document(text: str | None, path: Path) -> Any:
    if text is None:
        raise DataError(f"{path}: holds weights but no graph; it was not written by graph.save")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: its graph is not valid JSON: {error}") from None
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise DataError(
            f"{path}: has format version {version}, but this release reads up to version "
            f"{VERSION}; upgrade webnn-py"
        )
    check_schema(document, json.loads(SCHEMA_PATH.read_bytes()), path)
    return document


def _unpacked(entry: Any, tensor: NDArray | None) -> NDArray:
    name = entry["id"]
    descriptor = describe(repr(name), entry["shape"], entry["dataType"], True)
    if tensor is None:
        raise ValidationError(f"the file has no tensor {name!r}")
    found, wanted = Descriptor(tensor.dtype.name, tensor.shape), stored_as(descriptor)
    if found not in (wanted, descriptor):
        raise ValidationError(f"the tensor {name!r} must be {wanted}, not {found}")
    if found == descriptor:
        return tensor
    return copy_constant(tensor, entry["shape"], entry["dataType"], True)[1]


class _Replay:
    """Each method takes one entry of the document, and raises ValidationError for a bad one."""

    def __init__(
        self, builder: ModelBuilder, tensors: dict[str, NDArray], baked: Mapping[str, NDArray]
    ) -> None:
        self._builder, self._baked = builder, baked
        # What a tensor is unpacked to takes its place here, for the file's later graphs.
        self._tensors, self._unread = tensors, set(tensors)
        self._operands: dict[str, MLOperand] = {}
        self._outputs: dict[str, MLOperand] = {}

    def input(self, entry: Any) -> None:
        operand = self._builder.input(entry["name"], entry["shape"], entry["dataType"])
        if entry["name"] in self._baked:
            operand = self._builder.constant(self._baked[entry["name"]])
        self._define(entry["id"], operand)

    def constant(self, entry: Any) -> None:
        name = entry["id"]
        self._tensors[name] = _unpacked(entry, self._tensors.get(name))
        self._unread.discard(name)
        self._define(name, self._builder.constant(self._tensors[name]))

    def node(self, entry: Any) -> None:
        operator = entry["operator"]
        if operator not in OPERATORS:
            raise ValidationError(f"unknown operator {operator!r}")
        signature = signature_of(operator)
        values = {"label": entry.get("label", "")}
        for key, ids in entry["operands"].items():
            if key not in signature.operands:
                raise ValidationError(f"{operator} has no operand {key!r}")
            values[key] = list(map(self._find, ids)) if isinstance(ids, list) else self._find(ids)
        known = {*signature.arguments, *signature.options} - signature.operands - {"label"}
        for key, value in entry.get("options", {}).items():
            if key not in known:
                raise ValidationError(f"{operator} has no option {key!r}")
            values[key] = decode_option(value)
        if missing := [key for key in signature.arguments if key not in values]:
            raise ValidationError(f"{operator} needs {', '.join(missing)}")
        self._builder.trust_indices(entry.get("indicesInRange", False))
        results, names = signature.call(self._builder, values), entry["outputs"]
        if len(results) != len(names):
            raise ValidationError(f"{operator} gives {len(results)} outputs, not {len(names)}")
        for name, result in zip(names, results, strict=True):
            self._define(name, result)

    def output(self, entry: Any) -> None:
        name, operand = entry["name"], self._find(entry["id"])
        stated = Descriptor(entry["dataType"], tuple(entry["shape"]))
        if (found := Descriptor(operand.data_type, operand.shape)) != stated:
            raise ValidationError(f"the output {name!r} is {found}, not {printable(str(stated))}")
        if name in self._outputs:
            raise ValidationError(f"two outputs share the name {name!r}")
        self._outputs[name] = operand

    def build(self) -> Graph:
        if self._unread:
            raise ValidationError(f"the tensor {min(self._unread)!r} is not a constant")
        return self._builder.finish(self._outputs)

    def _define(self, name: str, operand: MLOperand) -> None:
        if self._operands.setdefault(name, operand) is not operand:
            raise ValidationError(f"{name!r} is defined twice")

    def _find(self, name: str) -> MLOperand:
        if name not in self._operands:
            raise ValidationError(f"{name!r} is no input, constant or earlier result")
        return self._operands[name]
