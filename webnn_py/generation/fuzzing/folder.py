"""A folder of findings. Each is a table that `test` runs, and JavaScript for a bug report."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from webnn_py.errors import DataError, printable
from webnn_py.files import atomic_write, make_folder, read_json
from webnn_py.generation.writing import render_json

# The gravest first.
KINDS = ("wrong", "crashed", "accepted", "refused")
# The summary page has this, and no file without it is ever replaced.
PAGE_MARK = "<!-- webnn-py fuzz replaces this page on each run. -->"


@dataclass(frozen=True)
class FuzzFinding:
    kind: str
    # It begins with the kind.
    title: str
    message: str
    # The same for all findings of one cause.
    key: str
    # The case, as a table has it.
    entry: Mapping[str, Any]
    script: Sequence[str] = ()
    # How and on what device it was found.
    origin: str = ""
    # A word or two for the files' names.
    name: str = "call"
    is_shrunk: bool = True
    # Its table, once it has one.
    path: Path | None = None


class Folder:
    def __init__(self, path: Path) -> None:
        make_folder(path)
        self.path = path
        self.old = list(filter(None, map(_read, sorted(path.rglob("*.json")))))
        self.new: list[FuzzFinding] = []
        # What became of an old finding when it was run again, by its path.
        self.states: dict[Path | None, str] = {}

    def add(self, finding: FuzzFinding) -> FuzzFinding:
        """Write it under a name that no file has, and give it with its path."""
        digest = hashlib.sha256(finding.key.encode()).hexdigest()[:6]
        stem = re.sub(r"\W+", "-", f"{finding.name[:80]}-{finding.kind}-{digest}")
        path = next(
            path
            for path in self._names(stem, ".json")
            if not os.path.lexists(path) and not os.path.lexists(path.with_suffix(".mjs"))
        )
        remarks = [printable(text) for text in (finding.title, finding.message, finding.origin)]
        script = "".join(f"{line}\n" for line in [*(f"// {r}" for r in remarks), *finding.script])
        facts = {"kind": finding.kind, "key": finding.key, "shrunk": finding.is_shrunk}
        table = {"description": "\n".join(remarks), "finding": facts, "tests": [finding.entry]}
        _write(path.with_suffix(".mjs"), script.encode())
        _write(path, render_json(table).encode())
        self.new.append(replace(finding, path=path))
        return self.new[-1]

    def write_page(self, page: bytes) -> Path:
        path = next(filter(_is_free_for_page, self._names("findings", ".html")))
        _write(path, page + f"\n{PAGE_MARK}\n".encode())
        return path

    def _names(self, stem: str, suffix: str) -> Iterator[Path]:
        stems = chain([stem], (f"{stem}-{number}" for number in count(2)))
        return (self.path / f"{stem}{suffix}" for stem in stems)


def gravest_first(findings: Sequence[FuzzFinding]) -> list[FuzzFinding]:
    return sorted(findings, key=lambda finding: (KINDS.index(finding.kind), finding.title))


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def _is_free_for_page(path: Path) -> bool:
    with suppress(OSError):
        if not os.path.lexists(path):
            return True
        return path.is_file() and path.read_bytes().rstrip().endswith(PAGE_MARK.encode())
    return False


def _read(path: Path) -> FuzzFinding | None:
    """None for any other file. A finding is known by the three lines of its description."""
    try:
        table = read_json(path)
        title, *message, origin = table["description"].split("\n")
        facts, entry = table.get("finding", {}), dict(table["tests"][0])
        kind, key = facts.get("kind", title.partition(":")[0]), str(facts.get("key", ""))
    except (DataError, LookupError, TypeError, ValueError, AttributeError):
        return None
    if kind not in KINDS:
        return None
    is_shrunk = facts.get("shrunk") is True
    return FuzzFinding(kind, title, " ".join(message), key, entry, (), origin, "", is_shrunk, path)
