"""NPU profiles as files: the project's own form, or a browser's `opSupportLimits()` dump."""

import difflib
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeAlias

from webnn_py.devices.limits import ANY, BOUNDARIES
from webnn_py.files import check_schema, data_error, read_json
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.names import camel_case
from webnn_py.operators import OPERATORS

Profile: TypeAlias = dict[str, Any]

_FOLDER = Path(__file__).parent / "profiles"
SHIPPED = {"npu": _FOLDER / "npu.json", "npu:float16": _FOLDER / "npu-float16.json"}


def read_profile(path: Path) -> Profile:
    """A checked profile. A dump is a profile that refuses what the browser would."""
    document, schema = read_json(path), read_json(_FOLDER / "profile.schema.json")
    is_dump = isinstance(document, dict) and not document.keys().isdisjoint(OPERATORS)
    if is_dump and document.keys().isdisjoint(schema["properties"]):
        check_schema(document, {**schema["$defs"]["limits"], "$defs": schema["$defs"]}, path)
        _check_names(document, path, [])
        return {"limits": document, "unsupported": "refuse"}
    check_schema(document, schema, path)
    _check_names(document.get("limits", {}), path, ["limits"])
    return dict(document)


def _check_names(limits: dict[str, Any], path: Path, place: list[str]) -> None:
    """Refuse misspelt names. One unlike any of ours may come from a newer browser, and passes."""

    def check(name: str, known: Collection[str], *steps: str) -> None:
        spellings = {word.lower(): word for word in known}
        close = difflib.get_close_matches(name.lower()[:100], spellings, n=1, cutoff=0.8)
        if name not in known and close:
            allowed = f"; allowed: {', '.join(known)}" if len(known) < 20 else ""
            cause = f"{name!r} is unknown; did you mean {spellings[close[0]]!r}?{allowed}"
            raise data_error(path, [*place, *steps], cause)

    for name, entry in limits.items():
        if not isinstance(entry, dict):
            continue
        rows: dict[tuple[str, ...], Any] = {(name,): entry}
        if name not in BOUNDARIES:
            check(name, [*OPERATORS, ANY], name)
            rows = {(name, operand): row for operand, row in entry.items()}
        if operator := OPERATORS.get(name):
            slots = [camel_case(s.name) for s in (*operator.operands, *operator.result_slots())]
            for operand in entry:
                check(operand, [*slots, ANY], name, operand)
        for steps, row in rows.items():
            for data_type in row.get("dataTypes", ()):
                if data_type not in DATA_TYPES:
                    cause = f"{data_type!r} is not one of {', '.join(DATA_TYPES)}"
                    raise data_error(path, [*place, *steps, "dataTypes"], cause)


def settings(profile: Profile) -> Profile:
    """A profile with what it extends filled in. `limits` and `arithmetic` merge key by key."""
    if "extends" not in profile:
        return profile
    base = settings(read_json(SHIPPED[profile["extends"]]))
    merged = {key: base.get(key, {}) | profile.get(key, {}) for key in ("limits", "arithmetic")}
    return base | profile | merged
