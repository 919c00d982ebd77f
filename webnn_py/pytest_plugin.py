"""Collects case tables as pytest tests. Every pytest run loads it, so it imports on demand."""

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("webnn")
    group.addoption(
        "--webnn-tables",
        action="store_true",
        help="collect WebNN case tables (.json, .js) as tests",
    )
    group.addoption(
        "--webnn-device",
        action="append",
        metavar="DEVICE",
        help="a device to run the tables on; may be repeated (default: cpu)",
    )
    group.addoption(
        "--webnn-expectations", type=Path, metavar="F.json", help="what is expected to fail"
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("webnn_tables"):
        from webnn_py.conformance.pytest_items import TablePlugin

        devices = config.getoption("webnn_device") or ["cpu"]
        config.pluginmanager.register(TablePlugin(devices, config.getoption("webnn_expectations")))
