"""`webnn-py export`."""

from pathlib import Path
from typing import Annotated

import typer

from webnn_py.cli.models import Dimensions, Examples, ModelPath, open_model
from webnn_py.cli.output import stdout
from webnn_py.devices.cpu import CPU
from webnn_py.files import reserve
from webnn_py.formats import check_export_name, export_graph
from webnn_py.formats.target import Target
from webnn_py.reports.terminal import print_line


def export_model(
    model: ModelPath,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="OUT.onnx, or OUT.mjs with the weights in OUT.bin. Default: MODEL.mjs, here.",
        ),
    ] = None,
    dimensions: Dimensions = None,
    inputs: Examples = None,
) -> None:
    """Write a JavaScript module that builds the model in a browser, or an ONNX file."""
    output = output or Path(f"{model.stem or 'model'}.mjs")
    check_export_name(output)
    reserve(output)
    graph = open_model(model, dimensions, Target(CPU.compute), inputs)
    paths = export_graph(graph, output)
    print_line(stdout, "wrote", "green", " and ".join(map(str, paths)))
