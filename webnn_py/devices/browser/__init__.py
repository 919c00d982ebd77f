"""WebNN in a real browser, which we start or the user opens."""

from webnn_py.devices.browser.device import open_device as open_device
