"""Cases and their results: plain data, whatever kind of file they came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.tolerance import Tolerance

Status: TypeAlias = Literal["pass", "fail", "error", "skip", "xfail"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class Tensor:
    """An input or an expected output. `values` is flat; a single value fills the tensor."""

    descriptor: Descriptor
    values: NDArray
    constant: bool = False


@dataclass(frozen=True)
class Call:
    """A call of a builder method, in the specification's spelling. Operands are given by name."""

    operator: str
    arguments: tuple[Any, ...]
    options: Mapping[str, Any]
    outputs: tuple[str, ...]

    @property
    def label(self) -> Any:
        return self.options.get("label", self.outputs[0])


@dataclass(frozen=True)
class Case:
    """A graph with its inputs and expected outputs. Without a tolerance, WPT's rule applies."""

    name: str
    inputs: Mapping[str, Tensor]
    calls: tuple[Call, ...]
    expected: Mapping[str, Tensor]
    tolerance: Tolerance | None = None
    notes: tuple[str, ...] = ()
    skip_reason: str = ""
    extended: bool = False


@dataclass(frozen=True)
class Table:
    """The cases of one file, or the reason why it has none."""

    cases: tuple[Case, ...]
    notes: tuple[str, ...] = ()
    skip_reason: str = ""


@dataclass(frozen=True)
class Outcome:
    """How a case went on one device. `distance` is that of the worst element."""

    status: Status
    message: str = ""
    distance: float | None = None
    tolerance: Tolerance | None = None
    notes: tuple[str, ...] = ()
    fallbacks: int = 0


@dataclass(frozen=True)
class Result:
    """A row of a report. `name` is None where the outcome is that of a whole file."""

    file: str
    name: str | None
    device: str
    outcome: Outcome
    operators: tuple[str, ...] = ()
