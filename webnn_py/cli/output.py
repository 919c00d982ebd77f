"""The consoles and exit statuses of all commands."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from typing import Any, TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from webnn_py.errors import printable
from webnn_py.files import is_closed_pipe
from webnn_py.reports.terminal import plain, print_line

FAILURE_FOUND = 1
BAD_INPUT = 2

stdout = Console(highlight=False)
stderr = Console(highlight=False, stderr=True)
lost_streams: dict[str, OSError] = {}


class _GuardedStream:
    """A standard stream that notes a failure in `lost_streams`, and from then on drops its text."""

    def __init__(self, stream: TextIO | None, title: str) -> None:
        self._stream, self._title = stream or io.StringIO(), title  # None if it was closed.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            lost_streams[self._title] = error
            with open(os.devnull, "wb") as nowhere:  # Python flushes once more at its exit.
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Let a command that cannot print write its files, and then fail, unless its reader left."""
    lost_streams.clear()
    with (
        redirect_stdout(_GuardedStream(sys.stdout, "standard output")),
        redirect_stderr(_GuardedStream(sys.stderr, "standard error")),
    ):
        try:
            yield
        except SystemExit:
            for title, error in lost_streams.items():
                if not is_closed_pipe(error):
                    print_error(f"{title}: cannot be written: {error.strerror}")
                    sys.exit(BAD_INPUT)
            raise


def print_error(message: str) -> None:
    print_line(stderr, "error:", "bold red", message)


def print_lines(console: Console, heading: str, text: str) -> None:
    """A failure whose lines are already made printable, one by one."""
    first, *rest = text.split("\n")
    print_line(console, heading, "bold red", first)
    for line in rest:
        console.print(plain(line), soft_wrap=True)


def print_warning(message: str) -> None:
    print_line(stderr, "warning:", "yellow", message)


def progress_bar(counted: bool = True) -> Progress:
    """One that shows on a terminal only."""
    name_column = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), *[MofNCompleteColumn()] * counted, TimeElapsedColumn(), name_column)
    return Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal)


@contextmanager
def progress(total: int | None, description: str) -> Iterator[Callable[[], None]]:
    """Show a bar. Gives the function that advances it by one."""
    with progress_bar(counted=total is not None) as bar:
        yield partial(bar.advance, bar.add_task(printable(description), total=total))
