"""`webnn-py devices`."""

import warnings

from rich import box
from rich.table import Column, Table

from webnn_py.api.context import ml
from webnn_py.cli.output import stdout
from webnn_py.devices import device_names
from webnn_py.errors import NotSupportedError
from webnn_py.reports.terminal import plain


def list_devices() -> None:
    """List the devices, and what each would really run on here."""
    table = Table(Column("Device", no_wrap=True), "Accelerated", "What runs", box=box.SIMPLE_HEAD)
    for name in device_names():
        try:
            with warnings.catch_warnings(action="ignore"):  # the table says it
                context = ml.create_context(device_type=name)
        except NotSupportedError as error:
            table.add_row(name, "", plain(f"not available: {error}"), style="dim")
        else:
            table.add_row(name, "yes" if context.accelerated else "no", plain(context.device))
    stdout.print(table)
