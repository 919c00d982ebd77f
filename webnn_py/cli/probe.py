"""`webnn-py probe`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from webnn_py.cli.output import progress, progress_bar, stdout
from webnn_py.devices import open_device
from webnn_py.errors import OperationError, ValidationError
from webnn_py.files import atomic_write, reserve
from webnn_py.probing import probe
from webnn_py.reports.probing import print_probed
from webnn_py.reports.terminal import print_line


def probe_device(
    device_name: Annotated[
        str, typer.Option("--device", metavar="DEVICE", help="The device to learn from.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="F.json", readable=False, help="A profile for npu:F.json."
        ),
    ] = None,
) -> None:
    """Find out how a device rounds, overflows and sums, and write a profile that emulates it."""
    if output and output.suffix.lower() != ".json":
        raise ValidationError(f"{output}: a profile's name must end in .json")
    reserve(output)
    with progress(None, f"starting {device_name}"):
        device = open_device(device_name)
    with progress_bar(counted=False) as bar:
        task = bar.add_task("", total=None)
        probed = probe(device, lambda words: bar.update(task, description=f"probing {words}"))
    if not any(learnt.entries for learnt in probed.by_type.values()):
        raise OperationError(f"nothing was learnt of {device_name}: {'; '.join(probed.unsettled)}")
    print_probed(stdout, probed)
    print_line(stdout, "ran:", "bold", device.description)
    if output:
        with atomic_write(output) as file:
            file.write(f"{json.dumps(probed.profile, indent=1)}\n".encode())
        print_line(stdout, "wrote", "green", f"{output}, which is the device npu:{output}")
