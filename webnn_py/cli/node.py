"""`webnn-py node`."""

import signal
import threading
from collections import Counter
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from webnn_py.api import MLContext, MLGraph, ml
from webnn_py.api.graph import source_of
from webnn_py.cli.js import OnlyDevice
from webnn_py.cli.output import BAD_INPUT, print_error, stderr
from webnn_py.errors import DataError
from webnn_py.files import make_folder
from webnn_py.formats.saved.writer import save_graph
from webnn_py.javascript.node.launching import run_node
from webnn_py.reports.terminal import print_line


class _Builds:
    """Counts graphs by device, and saves each under a name that no file has yet."""

    def __init__(self, folder: Path | None) -> None:
        self.counts, self.saved, self.fault = Counter[str](), list[str](), ""
        self._paths = folder and (folder / f"graph-{n:03}.safetensors" for n in count(1))
        self.lock = threading.Lock()

    def __call__(self, context: MLContext, graph: MLGraph) -> None:
        with self.lock:
            self.counts[context.device] += 1
            if self._paths and not self.fault:
                path = next(path for path in self._paths if not path.exists())
                try:
                    save_graph(source_of(graph), path)
                    self.saved.append(str(path))
                except DataError as error:  # The program itself did nothing wrong.
                    self.fault = str(error)


def run_in_node(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="-- ARGUMENT...", help="What Node is given.")
    ] = None,
    device: OnlyDevice = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", file_okay=False, help="Keep every graph that is built."),
    ] = None,
) -> None:
    """Run Node with navigator.ml, and pass on its exit status."""
    context = None if device is None else ml.create_context(device_type=device)
    if save:
        make_folder(save)
    builds = _Builds(save)
    status = run_node(arguments or [], context, builds)
    with builds.lock:
        parts = [f"{n:,} graph{'s' * (n > 1)} on {name}" for name, n in builds.counts.items()]
        print_line(stderr, "webnn-py:", "dim", f"built {'; '.join(parts) or 'no graph'}")
        if builds.saved:
            ends = dict.fromkeys((builds.saved[0], builds.saved[-1]))
            print_line(stderr, "wrote", "green", " to ".join(ends))
    if builds.fault:
        print_error(builds.fault)
    if status < 0 and -status != signal.SIGINT:
        print_error(f"Node was ended by signal {-status} ({signal.strsignal(-status)})")
    raise typer.Exit(128 - status if status < 0 else status or BAD_INPUT * bool(builds.fault))
