"""Collects case tables as pytest tests. Every pytest run loads it, so it imports on demand."""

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


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("webnn_tables"):
        from webnn_py.conformance.pytest_items import TablePlugin

        config.pluginmanager.register(TablePlugin(config.getoption("webnn_device") or ["cpu"]))
