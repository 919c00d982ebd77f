"""Cases and their results: plain data, whatever kind of file they came from."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar, get_args

from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.tolerance import Tolerance

Status: TypeAlias = Literal["pass", "fail", "error", "skip", "xfail"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class CaseTensor:
    """An input or an expected output. `values` is flat; a single value fills the tensor."""

    descriptor: Descriptor
    values: NDArray
    constant: bool = False


@dataclass(frozen=True)
class CaseCall:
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
    inputs: Mapping[str, CaseTensor]
    calls: tuple[CaseCall, ...]
    expected: Mapping[str, CaseTensor]
    tolerance: Tolerance | None = None
    notes: tuple[str, ...] = ()
    skip_reason: str = ""
    extended: bool = False
    # What it rests on that neither the specification nor WPT demands.
    own_choice: str = ""
    # Whether an engine fails it by refusing a graph that is within the engine's limits.
    must_build: bool = False
    # Whether its call is forbidden, so that an engine fails it by building the graph.
    must_refuse: bool = False

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(call.operator for call in self.calls))


@dataclass(frozen=True)
class KernelOperator:
    """An ONNX operator, with the order of its inputs and outputs if a manifest.json gives one."""

    domain: str
    name: str
    version: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class KernelTensor:
    """A manifest's tensor. `make` gives its array, and is None for an output that is not stored."""

    descriptor: Descriptor
    make: Callable[[], NDArray] | None
    absolute_tolerance: float
    relative_tolerance: float


@dataclass(frozen=True)
class KernelCase:
    """A case of a manifest: one ONNX node."""

    name: str
    operator: KernelOperator
    attributes: Mapping[str, Any]
    inputs: Mapping[str, KernelTensor]
    outputs: Mapping[str, KernelTensor]
    notes: tuple[str, ...] = ()
    skip_reason: str = ""
    extended: bool = True

    @property
    def operators(self) -> tuple[str, ...]:
        return (self.operator.name,)


AnyCase: TypeAlias = Case | KernelCase
CaseKind = TypeVar("CaseKind", bound=AnyCase, covariant=True)


@dataclass(frozen=True)
class Table(Generic[CaseKind]):
    """The cases of one file, or the reason why it has none. `is_partial` means that the file also
    has subtests or a runner of its own."""

    cases: tuple[CaseKind, ...]
    notes: tuple[str, ...] = ()
    skip_reason: str = ""
    is_partial: bool = False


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
    is_subtest: bool = False

    @property
    def is_bad_file(self) -> bool:
        return self.name is None and self.outcome.status == "error"


@dataclass(frozen=True)
class Run:
    """As every report sees it. `devices` maps each name that was asked for to what really ran."""

    devices: Mapping[str, str]
    results: Sequence[Result]

    def on_device(self, device: str) -> list[Result]:
        return [result for result in self.results if result.device == device]

    def by_file_and_device(self) -> dict[tuple[str, str], list[Result]]:
        groups = defaultdict(list)
        for result in self.results:
            groups[result.file, result.device].append(result)
        return dict(groups)


def count_statuses(results: Iterable[Result]) -> Counter[Status]:
    return Counter(result.outcome.status for result in results)
