"""The consoles and exit statuses of all commands."""

from rich.console import Console

from webnn_py.reports.terminal import print_line

FAILURE_FOUND = 1
BAD_INPUT = 2

stdout = Console(highlight=False)
stderr = Console(highlight=False, stderr=True)


def print_error(message: str) -> None:
    print_line(stderr, "error:", "bold red", message)


def print_warning(message: str) -> None:
    print_line(stderr, "warning:", "yellow", message)
