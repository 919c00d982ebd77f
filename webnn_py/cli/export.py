"""`webnn-py export`."""

from pathlib import Path
from typing import Annotated

import typer

from webnn_py.cli.models import Examples, ModelPath, SizeLists, open_with_examples, parse_size_lists
from webnn_py.cli.output import progress, stdout
from webnn_py.cli.sizes import sized_graphs
from webnn_py.devices.cpu import CPU
from webnn_py.files import reserve
from webnn_py.formats import check_export_name, export_graph, export_module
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
    dimensions: SizeLists = None,
    inputs: Examples = None,
) -> None:
    """Write a JavaScript module that builds the model in a browser, or an ONNX file."""
    output = output or Path(f"{model.stem or 'model'}.mjs")
    check_export_name(output)
    reserve(output)
    lists = parse_size_lists(dimensions, output)
    file, examples = open_with_examples(model, inputs, bool(lists))
    graphs = sized_graphs(file, Target(CPU.compute), lists, examples)
    if output.suffix.lower() == ".onnx":
        [(_, graph)] = graphs
        with progress(None, f"writing {output.name}"):
            paths = export_graph(graph, output)
        for name in (name for name, x in graph.absent.items() if x is not None):
            words = f"{name} stays an input, but its value is fixed: the file ignores what is fed"
            print_line(stdout, "note:", "cyan", words)
    else:
        with progress(None, f"writing {output.name}"):
            paths = export_module(graphs, output)
    print_line(stdout, "wrote", "green", " and ".join(map(str, paths)))
