"""The commands put together, and what they share: warnings, errors and exit statuses."""

import io
import sys
import warnings
from collections.abc import Sequence

import typer

from webnn_py.cli.adapt import adapt_model
from webnn_py.cli.check import check_model
from webnn_py.cli.compare import compare_devices
from webnn_py.cli.devices import list_devices
from webnn_py.cli.export import export_model
from webnn_py.cli.fuzz import fuzz_device
from webnn_py.cli.generate import generate_table
from webnn_py.cli.js import run_javascript
from webnn_py.cli.node import run_in_node
from webnn_py.cli.output import (
    BAD_INPUT,
    guarded_streams,
    print_error,
    print_lines,
    print_warning,
    stderr,
)
from webnn_py.cli.probe import probe_device
from webnn_py.cli.run import run_model
from webnn_py.cli.test import run_tests
from webnn_py.errors import NotSupportedError, WebNNError, out_of_memory
from webnn_py.files.guard import OverwriteRefusal, guarded_files

app = typer.Typer(
    help="WebNN in Python. Exit status: 0 all well, 1 a failure found, 2 bad usage or input.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("test")(run_tests)
app.command("compare")(compare_devices)
app.command("check")(check_model)
app.command("adapt")(adapt_model)
app.command("run")(run_model)
app.command("export")(export_model)
app.command("js")(run_javascript)
app.command("node", context_settings={"allow_interspersed_args": False})(run_in_node)
app.command("generate")(generate_table)
app.command("fuzz")(fuzz_device)
app.command("probe")(probe_device)
app.command("devices")(list_devices)


def run_command(arguments: Sequence[str] | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with guarded_streams(), guarded_files(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print_warning(str(message))
        try:
            app(arguments, prog_name="webnn-py")
        except (MemoryError, WebNNError, OverwriteRefusal) as error:
            if isinstance(error, NotSupportedError):  # It may be a list of refusals.
                print_lines(stderr, "error:", str(error))
            else:
                print_error(out_of_memory(error) if isinstance(error, MemoryError) else str(error))
            sys.exit(BAD_INPUT)
