"""The commands put together, and what they share: warnings, errors and exit statuses."""

import io
import sys
import warnings
from collections.abc import Sequence

import typer

from webnn_py.cli.compare import compare_devices
from webnn_py.cli.devices import list_devices
from webnn_py.cli.output import BAD_INPUT, print_error, print_warning
from webnn_py.cli.test import run_tests
from webnn_py.errors import WebNNError

app = typer.Typer(
    help="WebNN in Python. Exit status: 0 all well, 1 a failure found, 2 bad usage or input.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("test")(run_tests)
app.command("compare")(compare_devices)
app.command("devices")(list_devices)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print_warning(str(message))
        try:
            app(arguments, prog_name="webnn-py")
        except WebNNError as error:
            print_error(str(error))
            sys.exit(BAD_INPUT)
