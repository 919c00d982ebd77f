"""NPU profiles as files: the project's own form, or a browser's `opSupportLimits()` dump."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeAlias

from webnn_py.devices.npu.arithmetic import family_of
from webnn_py.files import check_schema, data_error, read_json, suggestion
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.names import camel_case
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import ANY, BOUNDARIES

Profile: TypeAlias = dict[str, Any]

_ROUNDED = {ANY, "fuses", "beforeProducts", *OPERATORS, *map(family_of, OPERATORS.values())}
_FOLDER = Path(__file__).parent / "profiles"
SHIPPED = {"npu": _FOLDER / "npu.json", "npu:float16": _FOLDER / "npu-float16.json"}


def read_profile(path: Path) -> Profile:
    return check_profile(read_json(path), path)


def check_profile(document: Any, path: Path) -> Profile:
    """A dump is a profile that refuses what the browser would. Errors name `path`."""
    schema = read_json(_FOLDER / "profile.schema.json")
    keys, form = document.keys() if isinstance(document, dict) else set(), schema["$defs"]["limits"]
    is_dump = not keys.isdisjoint(OPERATORS) and keys.isdisjoint(schema["properties"])
    place = [] if is_dump else ["limits"]
    limits = document if is_dump or not keys else document.get("limits", {})
    # The schema takes a misspelt setting for an operator, and would only object to its value.
    for name in limits if isinstance(limits, dict) else ():
        _check_name([*OPERATORS, ANY, *form["properties"]], path, [*place, name])
    check_schema(document, {**form, "$defs": schema["$defs"]} if is_dump else schema, path)
    for name, entry in limits.items():
        if isinstance(entry, dict):
            _check_entry(name, entry, path, [*place, name])
    for data_type in () if is_dump else ("float32", "float16"):
        for name in document.get("arithmetic", {}).get(data_type, ()):
            if name not in _ROUNDED:
                cause = f"{name!r} is no operator or family{suggestion(name, _ROUNDED)}"
                raise data_error(path, ["arithmetic", data_type], cause)
    return {"limits": document, "unsupported": "refuse"} if is_dump else dict(document)


def _check_name(known: Collection[str], path: Path, place: list[str]) -> None:
    """Refuse a misspelt key. One unlike any of ours may come from a newer browser, and passes."""
    name = place[-1]
    if name not in known and (hint := suggestion(name, known, 0.8)):
        allowed = f"; allowed: {', '.join(known)}" if len(known) < 20 else ""
        raise data_error(path, place, f"{name!r} is unknown{allowed}{hint}")


def _check_entry(name: str, entry: dict[str, Any], path: Path, place: list[str]) -> None:
    if operator := OPERATORS.get(name):
        slots = [camel_case(s.name) for s in (*operator.operands, *operator.result_slots())]
        for operand in entry:
            _check_name([*slots, ANY], path, [*place, operand])
    rows = [([], entry)] if name in BOUNDARIES else [([key], row) for key, row in entry.items()]
    for steps, row in rows:
        for data_type in row.get("dataTypes", ()):
            if data_type not in DATA_TYPES:
                cause = f"{data_type!r} is not one of {', '.join(DATA_TYPES)}"
                hint = suggestion(data_type, DATA_TYPES)
                raise data_error(path, [*place, *steps, "dataTypes"], cause + hint)


def settings(profile: Profile) -> Profile:
    """A profile with what it extends filled in. `limits` and `arithmetic` merge key by key."""
    if "extends" not in profile:
        return profile
    base = settings(read_json(SHIPPED[profile["extends"]]))
    merged = {key: base.get(key, {}) | profile.get(key, {}) for key in ("limits", "arithmetic")}
    return base | profile | merged
