"""`webnn-py export`."""

from pathlib import Path
from typing import Annotated

import typer

from webnn_py.cli.models import Dimensions, ModelPath, open_model
from webnn_py.cli.output import stdout
from webnn_py.devices.cpu import CPU
from webnn_py.errors import DataError
from webnn_py.formats.javascript.writer import export_graph, weights_path
from webnn_py.formats.target import Target
from webnn_py.reports.terminal import print_line


def export_model(
    model: ModelPath,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT.mjs",
            help="The module; OUT.bin gets the weights. Default: the model's name, in this folder.",
        ),
    ] = None,
    dimensions: Dimensions = None,
) -> None:
    """Write a JavaScript module that builds the model with a browser's MLGraphBuilder."""
    module = output or Path(f"{model.stem or 'model'}.mjs")
    weights = weights_path(module)
    graph = open_model(model, dimensions, Target(CPU.compute))
    for path in (module, weights):
        if path.exists() and path.samefile(model):
            raise DataError(f"{path}: would overwrite the model; choose another name with -o")
    export_graph(graph, module)
    print_line(stdout, "wrote", "green", f"{module} and {weights}")
