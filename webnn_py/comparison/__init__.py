"""Comparison of devices, node by node."""
