"""Data types, descriptors and nodes: the immutable form of a graph."""
