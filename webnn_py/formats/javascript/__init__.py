"""Graphs as JavaScript."""
