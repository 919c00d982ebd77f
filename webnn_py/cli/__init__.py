"""The command line. Each command has a module."""

from webnn_py.cli.app import main

__all__ = ["main"]
