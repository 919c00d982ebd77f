"""`webnn-py fuzz`."""

import secrets
import time
from pathlib import Path
from typing import Annotated

import typer

from webnn_py.cli.generate import operator_named
from webnn_py.cli.output import FAILURE_FOUND, print_warning, progress_bar, stdout
from webnn_py.devices import open_device
from webnn_py.files import make_folder
from webnn_py.generation.fuzzing.findings import title_of, write_finding
from webnn_py.generation.fuzzing.search import Search
from webnn_py.reports.terminal import print_line

# The case in hand when the time is up may be shrunk for this much longer.
_GRACE_SECONDS = 10


def fuzz_device(
    device_name: Annotated[
        str, typer.Option("--device", metavar="DEVICE", help="The device to find faults in.")
    ],
    folder: Annotated[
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
) -> None:
    """Search a device for wrong results, crashes and refusals, and write each as a small table."""
    names = list(map(operator_named, operators or []))
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    device = open_device(device_name)
    search, found = Search(device, seed, names), 0
    make_folder(folder)
    print_line(stdout, "fuzzing", "bold", f"with seed {seed} ({device.description})")
    start = time.monotonic()
    with progress_bar() as bar:
        task = bar.add_task("", total=seconds)
        while (elapsed := time.monotonic() - start) < seconds:
            bar.update(task, completed=int(elapsed), description=_counts(search.cases, found))
            finding = search.advance(lambda: time.monotonic() > start + seconds + _GRACE_SECONDS)
            if finding:
                found += 1
                path = write_finding(finding, device, folder)
                print_line(stdout, str(path), "red", title_of(finding))
    if search.unconfirmed:
        print_warning(f"failures left out because a second run passed: {search.unconfirmed}")
    summary = f"{_counts(search.cases, found)} ({device.description})"
    print_line(stdout, f"{device_name}:", "bold", summary)
    raise typer.Exit(FAILURE_FOUND if found else 0)


def _counts(cases: int, found: int) -> str:
    return f"{cases} case{'s' * (cases != 1)}, {found} finding{'s' * (found != 1)}"
