"""Finding table files, reading them, and running them on several devices."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from webnn_py.api.context import MLContext
from webnn_py.conformance.cases import AnyCase, Outcome, Result, Table
from webnn_py.conformance.js.engine import Limits
from webnn_py.conformance.manifests.reading import is_manifest, parse_manifest
from webnn_py.conformance.running import run_case
from webnn_py.conformance.scripts import read_script
from webnn_py.conformance.tables import parse_table
from webnn_py.errors import WebNNError
from webnn_py.files import read_json

_SUFFIXES = (".json", ".js")
_HELPER_FOLDERS = ("resources", "node_modules")


def may_be_table(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")


def is_collected(path: Path) -> bool:
    """Whether a file met in a folder should be read. A manifest.json describes its neighbours."""
    return may_be_table(path) and path.name != "manifest.json"


def is_helper_folder(name: str) -> bool:
    return name in _HELPER_FOLDERS or name.startswith(".")


def find_tables(paths: Iterable[Path]) -> list[Path]:
    """The files named and those under the folders named, each once."""
    found: dict[str, Path] = {}
    for path in paths:
        for file in _files_under(path) if os.path.isdir(path) else [path]:
            found.setdefault(os.path.abspath(file), file)
    return list(found.values())


def _files_under(root: Path) -> list[Path]:
    files: list[Path] = []
    unlisted: list[OSError] = []
    for folder, folders, names in os.walk(root, onerror=unlisted.append):
        folders[:] = [name for name in folders if not is_helper_folder(name)]
        files += filter(is_collected, (Path(folder, name) for name in names))
    # A folder that cannot be listed is kept, so that reading it reports the cause.
    return sorted(files + [Path(error.filename) for error in unlisted])


def read_table(path: Path, operator: str | None = None) -> Table[AnyCase]:
    """The cases of a JSON table, a manifest or a WPT script. Raises DataError for a bad file."""
    if path.suffix.lower() == ".js":
        return read_script(path, Limits())
    document = read_json(path)
    if is_manifest(document):
        return parse_manifest(document, path, operator)
    return parse_table(document, path)


def run_file(
    path: Path, contexts: Mapping[str, MLContext], keyword: str = "", operator: str | None = None
) -> Iterator[Result]:
    """A result for each device and each case whose name holds `keyword`, in any letter case."""
    whole_file = None
    try:
        table = read_table(path, operator)
        if table.skip_reason:
            whole_file = Outcome("skip", table.skip_reason)
    except WebNNError as error:
        whole_file = Outcome("error", str(error))
    if whole_file:
        yield from (Result(str(path), None, device, whole_file) for device in contexts)
        return
    file_notes = table.notes
    for case in table.cases:
        if keyword.casefold() in case.name.casefold():
            # What was noted of the file is said once, with its first case.
            case, file_notes = replace(case, notes=(*file_notes, *case.notes)), ()
            for device, context in contexts.items():
                outcome = run_case(case, context)
                yield Result(str(path), case.name, device, outcome, case.operators)
