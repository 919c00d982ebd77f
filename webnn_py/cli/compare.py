"""`webnn-py compare`."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import typer

from webnn_py.api import MLContext, MLGraph, ml
from webnn_py.api.graph import source_of
from webnn_py.cli.models import (
    Dimensions,
    Extended,
    InputsOrFolders,
    MaskInput,
    MaxError,
    MetricName,
    OnlyOutputs,
    adapt_command,
    criterion_flags,
    open_sizing,
    read_input_sets,
)
from webnn_py.cli.output import (
    BAD_INPUT,
    FAILURE_FOUND,
    print_error,
    print_warning,
    progress,
    progress_bar,
    stdout,
)
from webnn_py.comparison.comparing import (
    DEFAULT_DEVICES,
    build_report,
    open_devices,
    originals_for,
    with_twins,
)
from webnn_py.conformance.building import build_case
from webnn_py.conformance.cases import AnyCase, Case
from webnn_py.conformance.suite import may_be_table, read_table
from webnn_py.devices import open_device
from webnn_py.devices.cpu import CPU
from webnn_py.devices.device import Device
from webnn_py.errors import DataError, ValidationError, WebNNError, printable
from webnn_py.evaluation.criterion import DEFAULT_METRIC, Criterion
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import InputSets
from webnn_py.files import atomic_write, reserve
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph
from webnn_py.reports.advice import can_adapt_help
from webnn_py.reports.comparison import print_comparisons
from webnn_py.reports.terminal import print_line

Report = dict[str, Any]


def compare_devices(
    path: Annotated[Path, typer.Argument(metavar="MODEL_OR_TABLE", readable=False)],
    devices: Annotated[
        list[str] | None,
        typer.Option(
            "--device",
            metavar="DEVICE",
            show_default=", ".join(DEFAULT_DEVICES),
            help="May be repeated.",
        ),
    ] = None,
    dimensions: Dimensions = None,
    inputs: InputsOrFolders = None,
    extended: Extended = False,
    baseline: Annotated[
        str, typer.Option(metavar="DEVICE", help="What to compare against.")
    ] = "reference",
    keyword: Annotated[
        str, typer.Option("-k", metavar="TEXT", help="Only the cases whose name holds TEXT.")
    ] = "",
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Find nodes to keep in float32 on an npu.")
    ] = False,
    metric: MetricName = None,
    max_error: MaxError = None,
    only: OnlyOutputs = None,
    mask: MaskInput = None,
    strict: Annotated[
        bool,
        typer.Option(
            "--strict", help="Also fail a node that misses WPT's tolerance and spoils no output."
        ),
    ] = False,
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="MODEL", readable=False, help="The original, which gives the expected outputs."
        ),
    ] = None,
    json_file: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Write the report as JSON.")
    ] = None,
    html_file: Annotated[
        Path | None, typer.Option("--html", dir_okay=False, help="Write it as one HTML page.")
    ] = None,
) -> None:
    """Say whether the outputs are right on each device and, if not, which nodes spoil them."""
    reserve(json_file, html_file)
    base = open_device(baseline)
    with progress(None, "starting the devices"):
        opened, left_out = open_devices(devices or None)
    is_table = may_be_table(path)
    # A table tests an implementation, so every element and every node counts.
    default = "worst" if is_table else DEFAULT_METRIC
    criterion = Criterion.of(metric or default, max_error, only, mask, strict or is_table)
    # Once for all the cases of a table, and only when the inputs have proved sound.
    probed = cache(partial(_probed, opened))

    def run(sets: InputSets, **more: Any) -> Report:
        evidence = Evidence(sets, criterion, baseline=(baseline, base), **more)
        within, is_brief = evidence.bound if suggest else None, not (json_file or html_file)
        return build_report(evidence, probed(), within, left_out, is_brief)

    if is_table:
        if dimensions or inputs or against:
            raise ValidationError(
                "--dim, --input and --against are for models; a table has its own inputs"
            )
        reports, is_whole = _compare_cases(path, keyword, extended, run)
        document = {"cases": [{"name": name, **report} for name, report in reports.items()]}
    else:
        target = Target(CPU.compute, extended=extended)
        sets, originals = _open_pair(path, against, dimensions, target, inputs)
        with progress_bar() as bar:
            nodes = sum(len(graph.nodes) for graph in sets.graphs)
            task = bar.add_task("", total=nodes * (1 + len(opened)))
            document = run(
                sets,
                against=originals,
                progress=lambda doing, count=0: bar.update(
                    task, advance=count, description=printable(doing)
                ),
            )
        reports, is_whole = {path.name: document}, True
    print_comparisons(reports, stdout)
    for name, found in ({} if extended or is_table else reports[path.name]["devices"]).items():
        if can_adapt_help(reports[path.name], found):
            flags = ["--device", name, *criterion_flags(criterion)]
            print_line(
                stdout, "to mend it:", "green", adapt_command(path, flags, dimensions, inputs)
            )
    if json_file:
        with atomic_write(json_file) as file:
            file.write(json.dumps(document, indent=1, allow_nan=False).encode() + b"\n")
    if html_file:
        from webnn_py.reports.html import render_comparison

        with atomic_write(html_file) as file:
            file.write(render_comparison(reports))
    if not is_whole:
        raise typer.Exit(BAD_INPUT)
    if any(
        d["verdict"] == "fail" for report in reports.values() for d in report["devices"].values()
    ):
        raise typer.Exit(FAILURE_FOUND)


def _probed(devices: Mapping[str, Device]) -> dict[str, Device]:
    with progress(None, "probing how the devices round"):
        return with_twins(devices)


def _open_pair(
    path: Path,
    against: Path | None,
    dimensions: list[str] | None,
    target: Target,
    inputs: list[str] | None,
) -> tuple[InputSets, list[Graph] | None]:
    """The sets of inputs, and the original's graph for each."""
    model, sizing = open_sizing(path, dimensions, target, against is not None)
    if against is None:
        return read_input_sets(inputs, model, sizing), None
    _, other = open_sizing(against, dimensions, target, True)

    def original_for(given: Mapping[str, NDArray]) -> Graph:
        try:
            return other(given)
        except ValidationError as error:
            raise ValidationError(f"{against}: {error}") from None

    @cache
    def informed(graph: Graph, original: Graph) -> Graph:
        """A saved graph has forgotten which inputs its model had no use for."""
        absent = {k: x for k, x in original.absent.items() if k not in graph.inputs}
        return replace(
            graph, absent=absent | dict(graph.absent), state=original.state or graph.state
        )

    sets = read_input_sets(inputs, model, lambda x: informed(sizing(x), original_for(x)), True)
    return sets, originals_for(sets, original_for, str(against))


def _graph_and_inputs(case: AnyCase, context: MLContext) -> tuple[MLGraph, Mapping[str, NDArray]]:
    if isinstance(case, Case):
        built = build_case(case, context)
        return built.graph, built.inputs
    from webnn_py.conformance.manifests.model import CaseModel

    return CaseModel(case).build(context)


def _compare_cases(
    path: Path, keyword: str, extended: bool, run: Callable[..., Report]
) -> tuple[dict[str, Report], bool]:
    """The report of each case by name, and whether every case could be built."""
    cases = [case for case in read_table(path).cases if keyword.casefold() in case.name.casefold()]
    reports: dict[str, Report] = {}
    is_whole = True
    with progress(len(cases), path.name) as advance:
        for number, case in enumerate(cases, 1):
            name = f"{case.name} (case {number})" if case.name in reports else case.name
            try:
                if case.skip_reason:
                    print_warning(f"{name}: skipped: {case.skip_reason}")
                elif isinstance(case, Case) and case.must_refuse:
                    print_warning(f"{name}: skipped: a forbidden call has no results")
                else:
                    context = ml.create_context(extended=extended or case.extended)
                    graph, inputs = _graph_and_inputs(case, context)
                    reports[name] = run(InputSets.of(source_of(graph), inputs))
            except WebNNError as error:
                print_error(f"{path}: {name}: {error}")
                is_whole = False
            advance()
    if not reports:
        raise DataError(f"{path}: found no case to compare")
    return reports, is_whole
