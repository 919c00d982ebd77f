"""`webnn-py js`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from webnn_py.api import ml
from webnn_py.cli.output import FAILURE_FOUND, lost_streams, print_error, print_warning, stderr
from webnn_py.errors import DataError, printable
from webnn_py.files import reserve
from webnn_py.formats.saved.writer import save_graph
from webnn_py.javascript.running import run_script
from webnn_py.javascript.worker import ScriptLimits
from webnn_py.reports.terminal import print_line

OnlyDevice = Annotated[
    str | None, typer.Option("--device", metavar="DEVICE", help="Put every context on this device.")
]
TimeLimit = Annotated[
    float, typer.Option(metavar="SECONDS", min=0.1, max=1e6, help="Stop a script after this long.")
]
MemoryLimit = Annotated[
    int, typer.Option(metavar="MIB", min=16, max=2**30, help="Stop a script at this much memory.")
]


def run_javascript(
    script: Annotated[
        Path, typer.Argument(metavar="SCRIPT", readable=False, help="A script or an ES module.")
    ],
    device: OnlyDevice = None,
    save: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Save the last graph that it builds."),
    ] = None,
    time_limit: TimeLimit = ScriptLimits.seconds,
    memory_limit: MemoryLimit = ScriptLimits.mebibytes,
) -> None:
    """Run JavaScript that uses WebNN, with no browser."""
    reserve(save)
    context = None if device is None else ml.create_context(device_type=device)
    ending = run_script(script, context, ScriptLimits(time_limit, memory_limit), _write)
    if ending.failure:
        print_error(ending.failure)
        raise typer.Exit(FAILURE_FOUND)
    if save:
        if ending.last_graph is None:
            raise DataError(f"{script}: built no graph, so there is none to save")
        if ending.graphs_built > 1:
            print_warning(f"the script built {ending.graphs_built} graphs; saving the last")
        save_graph(ending.last_graph, save)
        print_line(stderr, "wrote", "green", str(save))


def _write(text: str, is_error: bool) -> None:
    lines = (printable(line.expandtabs()) for line in text.split("\n"))
    print(*lines, sep="\n", file=sys.stderr if is_error else sys.stdout)
    if lost_streams:  # A script may print without end.
        sys.exit(FAILURE_FOUND)
