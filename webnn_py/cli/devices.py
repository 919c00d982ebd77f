"""`webnn-py devices`."""

import json
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Column, Table

from webnn_py.api.context import device_of, ml
from webnn_py.cli.output import progress, stdout
from webnn_py.devices import device_names
from webnn_py.errors import ValidationError, WebNNError
from webnn_py.files import atomic_write, reserve
from webnn_py.reports.terminal import plain, print_line


def list_devices(
    device_name: Annotated[
        str | None, typer.Option("--device", metavar="DEVICE", help="Only this device.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="F.json",
            readable=False,
            help="Save its opSupportLimits(), for use as --limits F.json or npu:F.json.",
        ),
    ] = None,
) -> None:
    """List the devices, and what each would really run on here. Or save the limits of one."""
    if device_name is None:
        if output:
            raise ValidationError("name the device whose limits to save, as in --device browser")
        _print_table(device_names(), may_wait=False)
        return
    reserve(output)
    with progress(None, f"starting {device_name}"):
        context = ml.create_context(device_type=device_name)
    if output:
        with atomic_write(output) as file:
            file.write(f"{json.dumps(context.op_support_limits(), indent=1)}\n".encode())
        print_line(stdout, "wrote", "green", f"{output} ({context.device})")
    else:
        _print_table([device_name], may_wait=True)


def _print_table(names: Iterable[str], may_wait: bool) -> None:
    table = Table(Column("Device", no_wrap=True), "Accelerated", "What runs", box=box.SIMPLE_HEAD)
    for name in names:
        if name == "browser:remote" and not may_wait:
            table.add_row(name, "", "whatever browser opens the address that it prints")
            continue
        try:
            # The table says what a warning would.
            with warnings.catch_warnings(action="ignore"), progress(None, f"starting {name}"):
                context = ml.create_context(device_type=name)
        except WebNNError as error:
            table.add_row(plain(name), "", plain(f"not available: {error}"), style="dim")
        else:
            accelerated = "yes" if context.accelerated else "no"
            accelerated = accelerated if device_of(context).knows_hardware else "unknown"
            table.add_row(plain(name), accelerated, plain(context.device))
    stdout.print(table)
