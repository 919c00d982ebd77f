"""`webnn-py fuzz`."""

import secrets
import time
from pathlib import Path
from typing import Annotated

import typer

from webnn_py.cli.generate import operator_named
from webnn_py.cli.output import FAILURE_FOUND, print_warning, progress, progress_bar, stdout
from webnn_py.devices import open_device
from webnn_py.devices.npu.device import npu_with
from webnn_py.devices.npu.profile import read_profile
from webnn_py.evaluation.words import narrowing_text
from webnn_py.generation.fuzzing.findings import finding_of, recall
from webnn_py.generation.fuzzing.folder import Folder, gravest_first
from webnn_py.generation.fuzzing.forbidden import ForbiddenSearch
from webnn_py.generation.fuzzing.search import Search
from webnn_py.probing import calibrated
from webnn_py.reports.html import render_findings
from webnn_py.reports.terminal import print_line

# What is in hand when the time is up may be shrunk for this much longer.
_GRACE_SECONDS = 20


def fuzz_device(
    device_name: Annotated[
        str, typer.Option("--device", metavar="DEVICE", help="The device to find faults in.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="The folder for the findings.")
    ],
    operators: Annotated[
        list[str] | None,
        typer.Argument(metavar="[OPERATOR]...", show_default="all", help="Such as conv2d."),
    ] = None,
    seconds: Annotated[int, typer.Option(min=1, help="How long to search.")] = 60,
    seed: Annotated[
        int | None, typer.Option(show_default="random", help="The same seed gives the same cases.")
    ] = None,
    limits_file: Annotated[
        Path | None,
        typer.Option("--limits", readable=False, help="Draw only within these limits too."),
    ] = None,
) -> None:
    """Search a device for wrong results, crashes and refusals, and write each as a small table."""
    names = list(map(operator_named, operators or []))
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    limits = npu_with("limits", read_profile(limits_file)).hardware if limits_file else None
    with progress(None, f"starting and probing {device_name}"):
        device = calibrated(open_device(device_name))
    search = Search(device, seed, names, limits, lambda: time.monotonic() > end + _GRACE_SECONDS)
    folder, forbidden = Folder(output), ForbiddenSearch(device, seed, search.scope)
    print_line(stdout, "fuzzing", "bold", f"with seed {seed} ({device.description})")
    if narrowing := narrowing_text(device.narrowed) if device.narrowed else "":
        print_line(stdout, "narrow:", "cyan", narrowing)
    try:
        with progress(None, "running the known findings"):
            for finding in folder.old:
                end = time.monotonic()
                is_forbidden = finding.entry.get("mustRefuse")
                state = forbidden.recall(finding) if is_forbidden else None
                folder.states[finding.path] = state or recall(finding, search, device)
        end = time.monotonic() + seconds
        with progress_bar() as bar:
            task = bar.add_task("", total=seconds)
            while (left := end - time.monotonic()) > 0 and search.scope.operators:
                bar.update(task, completed=int(seconds - left), description=_counts(search, folder))
                for finding in forbidden.advance():
                    folder.add(finding)
                for found in search.advance():
                    folder.add(finding_of(found, device))
            for found in search.finish():
                folder.add(finding_of(found, device))
    finally:  # What was found is listed even if the device is lost or the user interrupts.
        for finding in gravest_first(folder.new):
            style = "yellow" if finding.kind == "refused" else "red"
            print_line(stdout, str(finding.path), style, finding.title)
        counts, lacking = _counts(search, folder), search.scope.lacking
        page = folder.write_page(
            render_findings(folder, counts, device.description, seed, lacking, narrowing)
        )
    if search.unconfirmed:
        print_warning(f"failures left out because a second run passed: {search.unconfirmed}")
    if lacking:
        print_line(stdout, "not drawn:", "cyan", f"the engine lacks {', '.join(lacking)}")
    print_line(stdout, f"{device_name}:", "bold", f"{counts}; see {page} ({device.description})")
    raise typer.Exit(FAILURE_FOUND if folder.new else 0)


def _counts(search: Search, folder: Folder) -> str:
    cases, new = search.cases, len(folder.new)
    text = f"{cases} case{'s' * (cases != 1)}, {new} new finding{'s' * (new != 1)}"
    if folder.old:
        text += f", {len(folder.old)} known"
    if mended := list(folder.states.values()).count("passes now"):
        text += f", of which {mended} now pass{'es' * (mended == 1)}"
    return text
