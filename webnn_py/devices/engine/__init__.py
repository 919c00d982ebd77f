"""An engine from outside the package, in a child process."""

from webnn_py.devices.engine.device import open_device as open_device
