"""The command line. Each command has a module."""

from collections.abc import Sequence

from webnn_py.cli.interruption import exit_on_signals

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit with its status."""
    with exit_on_signals():
        from webnn_py.cli.app import run_command  # Slow enough to be interrupted.

        run_command(arguments)
