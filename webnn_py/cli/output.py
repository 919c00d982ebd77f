"""The consoles and exit statuses of all commands."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from webnn_py.errors import printable
from webnn_py.reports.terminal import print_line

FAILURE_FOUND = 1
BAD_INPUT = 2


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """With no reader left, a command still writes its reports and gives its own status."""
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


stdout = _Console(highlight=False)
stderr = _Console(highlight=False, stderr=True)


def print_error(message: str) -> None:
    print_line(stderr, "error:", "bold red", message)


def print_warning(message: str) -> None:
    print_line(stderr, "warning:", "yellow", message)


def progress_bar() -> Progress:
    """One that shows on a terminal only."""
    name_column = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), name_column)
    return Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal)


@contextmanager
def progress(total: int | None, description: str) -> Iterator[Callable[[], None]]:
    """Show a bar. Gives the function that advances it by one."""
    with progress_bar() as bar:
        yield partial(bar.advance, bar.add_task(printable(description), total=total))
