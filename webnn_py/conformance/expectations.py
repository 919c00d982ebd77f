"""The subtests and cases that are known to fail, each with its reason."""

import os
import re
import unicodedata
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from webnn_py.conformance.cases import Result
from webnn_py.conformance.tables import packaged_schema
from webnn_py.files import check_schema, read_json


def plain_name(name: str) -> str:
    """Today's helper puts a word before each case's name."""
    return re.sub(r"^\[(required|optional)\] ", "", name)


def _composed(text: str) -> str:
    """macOS may store an accent apart from its letter."""
    return unicodedata.normalize("NFC", text)


class Expectations:
    def __init__(self, path: Path | None = None) -> None:
        self._entries: dict[str, list[dict[str, Any]]] = {}
        if path:
            document = read_json(path)
            check_schema(document, packaged_schema("expectations.schema.json"), path)
            for entry in document["xfail"]:
                for name in entry["subtests"]:
                    self._entries.setdefault(_composed(plain_name(name)), []).append(entry)

    def apply(self, result: Result) -> Result:
        """An expected failure becomes "xfail", and an unexpected pass "fail"."""
        outcome, name = result.outcome, _composed(plain_name(result.name or ""))
        entry = next((e for e in self._entries.get(name, ()) if _covers(e, result)), None)
        if entry is None or outcome.status == "skip" or result.name is None:
            return result
        if outcome.status == "pass":
            message = f"unexpected pass; it was expected to fail: {entry['reason']}"
            return replace(result, outcome=replace(outcome, status="fail", message=message))
        return replace(result, outcome=replace(outcome, status="xfail", message=entry["reason"]))


def _covers(entry: dict[str, Any], result: Result) -> bool:
    tail = PurePosixPath(_composed(entry["file"]).replace("\\", "/")).parts
    return (
        Path(_composed(os.path.abspath(result.file))).parts[-len(tail) :] == tail
        and result.device in entry.get("devices", [result.device])
        and (result.is_subtest or not entry.get("asScript"))
    )
