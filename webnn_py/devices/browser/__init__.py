"""WebNN in a real Chrome or Edge."""

from webnn_py.devices.browser.device import open_device as open_device
