"""A model's graph at several sizes, and what in one stands for what in another."""

from collections.abc import Mapping
from typing import NamedTuple

from webnn_py.graph.nodes import Graph


class Version(NamedTuple):
    sizes: Mapping[str, int]
    original: Graph
    adapted: Graph
