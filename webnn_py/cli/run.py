"""`webnn-py run`."""

from pathlib import Path
from typing import Annotated, cast

import numpy as np
import typer
from rich import box
from rich.table import Column, Table

from webnn_py.api import MLContext
from webnn_py.cli.models import (
    Dimensions,
    Extended,
    Inputs,
    Model,
    open_model,
    read_inputs,
    write_outputs,
)
from webnn_py.cli.output import progress, stdout
from webnn_py.comparison.inputs import complete_inputs
from webnn_py.comparison.timing import time_nodes
from webnn_py.errors import ValidationError
from webnn_py.reports.profile import print_profile
from webnn_py.reports.terminal import plain, print_line


def run_model(
    path: Model,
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
    profile: Annotated[
        bool, typer.Option("--profile", help="Show which operators and nodes take the time.")
    ] = False,
) -> None:
    """Run a model once."""
    graph = open_model(path, dimensions, device, extended)
    context = cast(MLContext, graph._context)
    if output and output.suffix.lower() == ".npy" and len(graph.outputs) > 1:
        raise ValidationError(
            f"the model has the outputs {list(graph.outputs)}; write them as .npz"
        )
    arrays, random_inputs = complete_inputs(graph, read_inputs(inputs, graph))
    with progress(None, f"running {path.name}"):
        results = context.compute(graph, arrays)
    if output:
        write_outputs(output, results)

    table = Table(Column("Output", overflow="fold"), "Type", "Min", "Max", box=box.SIMPLE_HEAD)
    for name, array in results.items():
        values = array.real.astype(np.float64)
        extremes = (f"{x:.6g}" for x in (values.min(initial=np.inf), values.max(initial=-np.inf)))
        table.add_row(plain(name), plain(str(graph.outputs[name])), *extremes)
    stdout.print(table)
    if profile:
        with progress(None, f"profiling {path.name}"):
            timings = time_nodes(graph, arrays)
        print_profile(stdout, timings)
    if random_inputs:
        print_line(stdout, "note:", "cyan", f"seeded random values for {', '.join(random_inputs)}")
    fell_back = sum(bool(node.reason) for node in graph.placement)
    summary = f"{len(graph.placement)} nodes, of which {fell_back} fell back ({context.device})"
    print_line(stdout, "ran:", "dim", summary)
