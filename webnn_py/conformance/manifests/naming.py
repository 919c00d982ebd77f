"""Which ONNX operator a manifest's cases are for."""

import difflib
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import onnx

from webnn_py.conformance.cases import KernelOperator
from webnn_py.errors import DataError
from webnn_py.files import check_schema, read_json
from webnn_py.formats.onnx.handlers import HANDLERS

_DESCRIPTION_SCHEMA = {
    "type": "object",
    "properties": {
        "domain": {"type": "string"},
        "name": {"type": "string"},
        "sinceVersion": {"type": "integer", "minimum": 1, "maximum": 2**31 - 1},
        "inputs": {"type": ["array", "object"]},
        "outputs": {"type": ["array", "object"]},
    },
}


def plain(name: str) -> str:
    """A name without letter case or separators, so that `reduce_sum` is `ReduceSum`."""
    return re.sub(r"[\W_]", "", name.casefold())


@cache
def _operators() -> Mapping[str, str]:
    """Full names by plain spelling. A name without a domain is ONNX's own, if it has one."""
    standard = [schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain]
    names = sorted({*standard, *HANDLERS}, key=lambda name: "." not in name)
    return {
        plain(spelling): name
        for name in names
        for spelling in (name.rpartition(".")[2], name if "." in name else f"ai.onnx.{name}")
    }


def find_operator(path: Path, asked: str | None) -> KernelOperator:
    """The operator asked for, or that of the neighbouring manifest.json, or the file's name."""
    neighbour, description = path.with_name("manifest.json"), {}
    if neighbour.is_file():
        description = read_json(neighbour)
        check_schema(description, _DESCRIPTION_SCHEMA, neighbour)
    described = ".".join(filter(None, map(description.get, ("domain", "name"))))
    if asked is not None:
        name = _look_up(asked, f"{path}: --operator")
    elif "name" in description:
        name = _look_up(described, f"{neighbour}: name")
    else:
        name = _from_file_name(path)
    if _operators().get(plain(described)) != name:
        description = {}
    domain, _, op_type = name.rpartition(".")
    version = int(description.get("sinceVersion", 1 if domain else onnx.defs.onnx_opset_version()))
    inputs, outputs = (_names(description.get(key, ())) for key in ("inputs", "outputs"))
    return KernelOperator(domain, op_type, version, inputs, outputs)


def _look_up(name: str, place: str) -> str:
    known = _operators()
    if plain(name) not in known:
        close = difflib.get_close_matches(plain(name)[:100], known, n=1)
        hint = f"; did you mean {known[close[0]]!r}?" if close else ""
        raise DataError(f"{place}: {name!r:.100} is no ONNX operator{hint}")
    return known[plain(name)]


def _from_file_name(path: Path) -> str:
    stem = re.sub(r"(?i)[._ -](tests?|cases)$", "", path.stem)
    if plain(stem) not in _operators():
        raise DataError(
            f"{path}: the file's name is no ONNX operator; "
            "name one with --operator, or in a manifest.json beside the file"
        )
    return _operators()[plain(stem)]


def _names(entries: Any) -> tuple[str, ...]:
    """The keys of an object, or a list's strings, or the names of its objects."""
    return tuple(str(e.get("name", "") if isinstance(e, dict) else e) for e in entries)
