"""`probe`: how a device computes, found from outside. The other jobs use only the names here."""

from webnn_py.probing.learning import Probed, calibrated, probe

__all__ = ["Probed", "calibrated", "probe"]
