"""`webnn-py run`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich import box
from rich.table import Column, Table

from webnn_py.api.context import build_on, device_of, ml
from webnn_py.api.graph import executable_of
from webnn_py.api.loading import target_of
from webnn_py.cli.models import (
    Dimensions,
    Extended,
    Inputs,
    ModelPath,
    open_model,
    read_inputs,
    write_outputs,
)
from webnn_py.cli.output import progress, stdout
from webnn_py.errors import ValidationError
from webnn_py.evaluation.inputs import complete_inputs
from webnn_py.evaluation.timing import time_nodes
from webnn_py.files import reserve
from webnn_py.reports.terminal import plain, print_line
from webnn_py.reports.timing import print_timings


def run_model(
    path: ModelPath,
    device: Annotated[str, typer.Option("--device", metavar="DEVICE")] = "cpu",
    dimensions: Dimensions = None,
    inputs: Inputs = None,
    extended: Extended = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", dir_okay=False, help="Write F.npz, or F.npy for one output."
        ),
    ] = None,
    show_timings: Annotated[
        bool, typer.Option("--profile", help="Show which operators and nodes take the time.")
    ] = False,
) -> None:
    """Run a model once."""
    reserve(output)
    with progress(None, f"starting {device}"):
        context = ml.create_context(device_type=device, extended=extended)
    source = open_model(path, dimensions, target_of(context), inputs)
    if output and output.suffix.lower() == ".npy" and len(source.outputs) > 1:
        raise ValidationError(
            f"the model has the outputs {list(source.outputs)}; write them as .npz"
        )
    arrays, random_inputs = complete_inputs(source, read_inputs(inputs, source))
    with progress(None, f"running {path.name}"):
        graph = build_on(context, source)
        results = context.compute(graph, arrays)
    if output:
        write_outputs(output, results)

    table = Table(Column("Output", overflow="fold"), "Type", "Min", "Max", box=box.SIMPLE_HEAD)
    for name, array in results.items():
        values = array.real.astype(np.float64)
        extremes = (f"{x:.6g}" for x in (values.min(initial=np.inf), values.max(initial=-np.inf)))
        table.add_row(plain(name), plain(str(graph.outputs[name])), *extremes)
    stdout.print(table)
    if show_timings:
        with progress(None, f"timing {path.name}"):
            timings = time_nodes(device_of(context), executable_of(graph), arrays)
        print_timings(stdout, timings)
    if random_inputs:
        print_line(stdout, "note:", "cyan", f"seeded random values for {', '.join(random_inputs)}")
    if source.state:
        words = f"the state ({', '.join(source.state)}) starts afresh unless it is given"
        print_line(stdout, "note:", "cyan", words)
    fell_back = sum(bool(node.reason) for node in graph.placement)
    summary = f"{len(graph.placement)} nodes, of which {fell_back} fell back ({context.device})"
    print_line(stdout, "ran:", "dim", summary)
