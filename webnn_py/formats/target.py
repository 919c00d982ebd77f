"""What a reader must know of the place where its graph will run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph
from webnn_py.operators.limits import Limits


@dataclass(frozen=True)
class Target:
    # Works out a model's shape computations, which are tiny graphs without inputs.
    compute: Callable[[Graph, Mapping[str, NDArray]], dict[str, NDArray]]
    limits: Limits = field(default_factory=Limits)
    extended: bool = False
    # Without it, a model's int64 becomes int32.
    int64: bool = True
