"""`webnn-py check`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer

from webnn_py.cli.models import Dimensions, ModelPath, open_model
from webnn_py.cli.output import FAILURE_FOUND, stdout
from webnn_py.devices.cpu import CPU
from webnn_py.devices.npu.device import npu_with
from webnn_py.devices.npu.profile import read_profile
from webnn_py.formats.target import Target
from webnn_py.graph.nodes import Graph
from webnn_py.operators.limits import Limits
from webnn_py.reports.terminal import plain, print_line


def check_model(
    path: ModelPath,
    limits_file: Annotated[
        Path,
        typer.Option(
            "--limits", readable=False, help="A browser's opSupportLimits(), or a profile."
        ),
    ],
    dimensions: Dimensions = None,
) -> None:
    """List every node that a target would refuse, grouped by cause."""
    limits = npu_with("target", read_profile(limits_file)).hardware
    source = open_model(path, dimensions, Target(CPU.compute, int64=limits.has_int64))
    nodes: dict[str, list[str]] = defaultdict(list)
    for node in source.nodes:
        if rule := limits.refusal(node):
            nodes[f"{node.op.name}: {rule}"].append(node.label or f"#{node.index}")
    causes = _refused_tensors(source, limits) | nodes
    for cause, names in sorted(causes.items(), key=lambda group: -len(group[1])):
        print_line(stdout, "REFUSED", "red", f"{cause} ({len(names)})")
        for name in names:
            stdout.print(plain(f"  {name}"), soft_wrap=True)
    refused = sum(map(len, nodes.values()))
    summary = f"{len(source.nodes) - refused} nodes accepted, {refused} refused"
    print_line(stdout, f"{path.name}:", "red" if causes else "green", summary)
    if causes:
        raise typer.Exit(FAILURE_FOUND)


def _refused_tensors(source: Graph, limits: Limits) -> dict[str, list[str]]:
    tensors = [("input", name, value) for name, value in source.inputs.items()]
    tensors += [("output", name, value) for name, value in source.outputs.items()]
    readers = {v: node for node in source.nodes for v in node.given_inputs if v.data is not None}
    tensors += [("constant", f"read by {n.label or f'#{n.index}'}", v) for v, n in readers.items()]
    causes = defaultdict(list)
    for role, name, value in tensors:
        if rule := limits.boundary_refusal(role, value.descriptor):
            causes[f"{role}: {rule}"].append(name)
    return causes
