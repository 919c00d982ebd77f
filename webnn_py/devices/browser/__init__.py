"""WebNN in a real Chrome or Edge."""

from webnn_py.devices.browser.device import CONTEXT_OPTIONS, Browser, browser_device


def open_device(name: str) -> Browser | None:
    return browser_device(name) if name in CONTEXT_OPTIONS else None
