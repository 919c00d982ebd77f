"""Comparison of devices, node by node. Other jobs use only the names below."""

from webnn_py.comparison.blame import Finding
from webnn_py.comparison.verdicts import Assessment

__all__ = ["Assessment", "Finding"]
