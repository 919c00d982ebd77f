"""`webnn-py test`."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from webnn_py.api.context import MLContext, ml
from webnn_py.cli.js import MemoryLimit, TimeLimit
from webnn_py.cli.output import (
    BAD_INPUT,
    FAILURE_FOUND,
    print_error,
    progress,
    progress_bar,
    stdout,
)
from webnn_py.conformance.cases import Result, Run
from webnn_py.conformance.expectations import Expectations
from webnn_py.conformance.suite import Settings, find_tables, run_file, sources_of
from webnn_py.errors import printable
from webnn_py.files import atomic_write, note_reading, reserve
from webnn_py.javascript.worker import ScriptLimits
from webnn_py.reports.html import render_run
from webnn_py.reports.results import render_json, render_junit
from webnn_py.reports.terminal import print_run


def run_tests(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            readable=False,
            help="JSON tables, WPT scripts, kernel case manifests, or folders of them.",
        ),
    ],
    devices: Annotated[
        list[str] | None,
        typer.Option("--device", metavar="DEVICE", show_default="cpu", help="May be repeated."),
    ] = None,
    keyword: Annotated[
        str, typer.Option("-k", metavar="TEXT", help="Run only the cases whose name holds TEXT.")
    ] = "",
    operator: Annotated[
        str | None, typer.Option(metavar="NAME", help="The ONNX operator that manifests test.")
    ] = None,
    as_script: Annotated[
        bool, typer.Option("--as-script", help="Send tables in scripts through the binding too.")
    ] = False,
    expectations: Annotated[
        Path | None, typer.Option(metavar="F.json", help="What is expected to fail, and why.")
    ] = None,
    time_limit: TimeLimit = ScriptLimits.seconds,
    memory_limit: MemoryLimit = ScriptLimits.mebibytes,
    json_file: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Write the results as JSON.")
    ] = None,
    junit_file: Annotated[
        Path | None, typer.Option("--junit", dir_okay=False, help="Write them as JUnit XML.")
    ] = None,
    html_file: Annotated[
        Path | None, typer.Option("--html", dir_okay=False, help="Write them as one HTML page.")
    ] = None,
) -> None:
    """Run case tables, WPT scripts and manifests on one or more devices."""
    reserve(json_file, junit_file, html_file)
    files = find_tables(paths)
    if json_file or junit_file or html_file:  # Each table is read only when its turn comes.
        for source in chain.from_iterable(map(sources_of, files)):
            note_reading(source)
    with progress(None, "starting the devices"):
        contexts = {name: ml.create_context(device_type=name) for name in devices or ["cpu"]}
    limits = ScriptLimits(time_limit, memory_limit)
    settings = Settings(keyword, operator, as_script, limits, Expectations(expectations))
    results = _run_files(files, contexts, settings)
    run = Run({name: context.device for name, context in contexts.items()}, results)
    if any(result.name is not None or result.outcome.status == "skip" for result in results):
        print_run(run, stdout)
    reports = ((json_file, render_json), (junit_file, render_junit), (html_file, render_run))
    for path, render in reports:
        if path:
            with atomic_write(path) as file:
                file.write(render(run))
    if any(result.is_bad_file for result in results):
        raise typer.Exit(BAD_INPUT)
    if all(result.name is None for result in results):
        wanted = f" whose name holds {keyword!r}" if keyword else ""
        print_error(f"found no case{wanted} in {', '.join(map(str, paths))}")
        raise typer.Exit(BAD_INPUT)
    if any(result.outcome.status in ("fail", "error") for result in results):
        raise typer.Exit(FAILURE_FOUND)


def _run_files(
    files: Sequence[Path], contexts: Mapping[str, MLContext], settings: Settings
) -> list[Result]:
    results: list[Result] = []
    with progress_bar() as bar:
        task = bar.add_task("", total=len(files))
        for path in files:
            bar.update(task, description=printable(path.name))
            batch = list(run_file(path, contexts, settings))
            for message in dict.fromkeys(r.outcome.message for r in batch if r.is_bad_file):
                print_error(message)
            results += batch
            bar.advance(task)
    return results
