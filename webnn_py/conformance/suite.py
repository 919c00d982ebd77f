"""Finding table files, reading them, and running them on several devices."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from webnn_py.api.context import MLContext
from webnn_py.conformance.cases import Outcome, Result, Table
from webnn_py.conformance.js.engine import Limits
from webnn_py.conformance.running import run_case
from webnn_py.conformance.scripts import read_script
from webnn_py.conformance.tables import parse_table
from webnn_py.errors import WebNNError
from webnn_py.files import read_json

_SUFFIXES = (".json", ".js")
_HELPER_FOLDERS = ("resources", "node_modules")


def may_be_table(path: Path) -> bool:
    """Whether a file met in a folder should be read."""
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")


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
        files += filter(may_be_table, (Path(folder, name) for name in names))
    # A folder that cannot be listed is kept, so that reading it reports the cause.
    return sorted(files + [Path(error.filename) for error in unlisted])


def read_table(path: Path) -> Table:
    """The cases of a JSON table or a WPT script. Raises DataError for a bad file."""
    if path.suffix.lower() == ".js":
        return read_script(path, Limits())
    return parse_table(read_json(path), path)


def run_file(path: Path, contexts: Mapping[str, MLContext], keyword: str = "") -> Iterator[Result]:
    """A result for each device and each case whose name holds `keyword`, in any letter case."""
    whole_file = None
    try:
        table = read_table(path)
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
            operators = tuple(dict.fromkeys(call.operator for call in case.calls))
            for device, context in contexts.items():
                yield Result(str(path), case.name, device, run_case(case, context), operators)
