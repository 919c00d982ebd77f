"""Finding table files, reading them, and running them on several devices."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from webnn_py.api.context import MLContext
from webnn_py.conformance.cases import AnyCase, Outcome, Result, Table
from webnn_py.conformance.checkout import HARNESS, Script
from webnn_py.conformance.expectations import Expectations
from webnn_py.conformance.manifests.reading import is_manifest, parse_manifest
from webnn_py.conformance.running import run_case
from webnn_py.conformance.scripts import REGISTER, read_script
from webnn_py.conformance.subtests import WHOLE_SCRIPT, Subtests, run_subtests
from webnn_py.conformance.tables import parse_table
from webnn_py.errors import DataError, WebNNError
from webnn_py.files import read_json
from webnn_py.javascript.worker import ScriptError, ScriptLimits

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
            found.setdefault(os.path.normcase(os.path.abspath(file)), file)
    return list(found.values())


def _files_under(root: Path) -> list[Path]:
    files: list[Path] = []
    unlisted: list[OSError] = []
    for folder, folders, names in os.walk(root, onerror=unlisted.append):
        folders[:] = [name for name in folders if not is_helper_folder(name)]
        files += filter(is_collected, (Path(folder, name) for name in names))
    # A folder that cannot be listed is kept, so that reading it reports the cause.
    return sorted(files + [Path(error.filename) for error in unlisted])


def sources_of(path: Path) -> list[Path]:
    """A table's file, and the others that running it may read."""
    if path.suffix.lower() != ".js":
        return [path, path.parent / "manifest.json"]
    with suppress(DataError):  # Running it reports the cause.
        if os.path.isfile(path):  # A pipe can be read only once.
            script = Script.read(path)
            return [path, Path(f"{script.site.root}{HARNESS}"), *script.found_helpers()]
    return [path]


@dataclass(frozen=True)
class Settings:
    """`keyword` picks the cases whose name holds it, in any letter case."""

    keyword: str = ""
    operator: str | None = None
    as_script: bool = False
    limits: ScriptLimits = field(default_factory=ScriptLimits)
    expectations: Expectations = field(default_factory=Expectations)


def read_table(path: Path, operator: str | None = None) -> Table[AnyCase]:
    """The cases of a JSON table, a manifest or a WPT script. Raises DataError for a bad file."""
    if path.suffix.lower() == ".js":
        return read_script(Script.read(path), ScriptLimits())
    document = read_json(path)
    if is_manifest(document):
        return parse_manifest(document, path, operator)
    return parse_table(document, path)


def read_tests(path: Path, settings: Settings) -> Table[AnyCase] | Subtests:
    """A file's table where that is all there is to run, and else its subtests."""
    if path.suffix.lower() != ".js":
        return read_table(path, settings.operator)
    script = Script.read(path)
    if not script.is_in_checkout:
        if settings.as_script:
            raise DataError(f"{path}: --as-script needs a folder above it that has {HARNESS}")
        return read_script(script, settings.limits)
    if REGISTER not in script.source:
        return Subtests(script)
    try:
        table = read_script(script, settings.limits)
    except ScriptError:  # It may only need more of a browser than the reader of tables has.
        return Subtests(script)
    if table.cases and script.may_be_only_a_table and not (table.is_partial or settings.as_script):
        return table
    return Subtests(script, tuple(case.name for case in table.cases))


def run_file(
    path: Path, contexts: Mapping[str, MLContext], settings: Settings | None = None
) -> Iterator[Result]:
    """A result for each device and each case or subtest."""
    settings = settings or Settings()
    return map(settings.expectations.apply, _results(path, contexts, settings))


def _results(path: Path, contexts: Mapping[str, MLContext], settings: Settings) -> Iterator[Result]:
    file, keyword = str(path), settings.keyword.casefold()
    try:
        tests = read_tests(path, settings)
    except WebNNError as error:
        yield from [Result(file, None, d, Outcome("error", str(error))) for d in contexts]
        return
    if isinstance(tests, Subtests):
        for device, context in contexts.items():
            for result in run_subtests(tests, device, context, settings.limits):
                if result.name in (None, WHOLE_SCRIPT) or keyword in str(result.name).casefold():
                    yield result
        return
    if tests.skip_reason:
        yield from (Result(file, None, d, Outcome("skip", tests.skip_reason)) for d in contexts)
    file_notes = tests.notes
    for case in tests.cases:
        if keyword in case.name.casefold():
            # What was noted of the file is said once, with its first case.
            case, file_notes = replace(case, notes=(*file_notes, *case.notes)), ()
            for device, context in contexts.items():
                yield Result(file, case.name, device, run_case(case, context), case.operators)
