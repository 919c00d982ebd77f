"""What an operator declares: its operands, options, shape rule and tolerance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self, dataclass_transform

from webnn_py.graph.data_types import DATA_TYPES, WEBNN_TYPES, cast_number
from webnn_py.graph.descriptors import MAX_RANK, Descriptor
from webnn_py.operators.arguments import number_options

STORABLE = tuple(DATA_TYPES)
FLOATS = tuple(name for name, info in DATA_TYPES.items() if info.is_float)
NUMBERS = (*FLOATS, "int32", "uint32", "int64", "uint64", "int8", "uint8")
SIGNED = (*FLOATS, "int32", "int64", "int8")
SUMMABLE = (*FLOATS, "int32", "uint32", "int64", "uint64")
INDICES = ("int32", "uint32", "int64")
MASKS = ("uint8",)

MAX_TENSOR_COUNT = 8192
DECLARED: list[type["Operator"]] = []


@dataclass(frozen=True)
class Slot:
    """One row of an operator's operand table: the types and ranks that it takes."""

    name: str
    types: tuple[str, ...]
    min_rank: int = 0
    max_rank: int = MAX_RANK
    same_type_as: str | None = None
    optional: bool = False
    variadic: bool = False

    @property
    def steers(self) -> bool:
        """Whether it only says which elements are taken."""
        return self.name in ("indices", "condition")

    def offered_types(self, extended: bool = False) -> list[str]:
        """Its types on an ordinary context, or on an extended one."""
        return [name for name in self.types if extended or name in WEBNN_TYPES]

    def partner(self, name: str, rank: int | None = None, *, optional: bool = False) -> "Slot":
        """A slot of the same data type as this one, and of the same ranks unless one is given."""
        ranks = (self.min_rank, self.max_rank) if rank is None else (rank, rank)
        return Slot(name, self.types, *ranks, self.name, optional)


@dataclass_transform(frozen_default=True)
class _Options:
    """Subclasses are frozen dataclasses that share the methods below. Generating those for each
    one would slow the import of the package."""

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__
        if cls.__annotations__:
            dataclass(frozen=True, eq=False, repr=False)(cls)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


class Operator(_Options):
    """An operator with its options, which are the fields. Its name comes from its class."""

    name: ClassVar[str]
    operands: ClassVar[tuple[Slot, ...]]
    # Empty means one output with the types and ranks of the first operand.
    results: ClassVar[tuple[Slot, ...]] = ()
    # WPT's tolerances for float32 and float16: in ULP, and absolute where WPT uses that.
    ulps: ClassVar[tuple[int, int]] = (0, 0)
    absolute_tolerances: ClassVar[tuple[float, float] | None] = None
    # Whether each result is one sum, so that terms can cancel and an accumulator matters.
    sums: ClassVar[bool] = False
    # Whether each result is an element of an operand, or a number among the options.
    moves: ClassVar[bool] = False
    # Whether it moves, or chooses by size among such elements and numbers.
    selects: ClassVar[bool] = False
    # Whether each result depends only on the elements at its own place, after broadcasting.
    is_element_wise: ClassVar[bool] = False
    # Whether it gives integers the same bits with a sign and without, as all that move do.
    is_modular: ClassVar[bool] = False
    # Whether its result jumps where a float operand passes a threshold.
    has_steps: ClassVar[bool] = False
    # Whether it is linear in each of two operands, to whose product a third may be added.
    multiplies: ClassVar[bool] = False
    # With all float operands and all bounds, fills and offsets among its options times k > 0, the
    # results are times k to this power. Products say `multiplies` instead.
    degree: ClassVar[float | None] = None
    # Whether its operand times k > 0 gives the results plus the logarithm of k.
    is_logarithm: ClassVar[bool] = False
    # The least and the greatest result, where no operand can change those.
    result_range: ClassVar[tuple[int, int] | None] = None
    # Whether a result with elements can come from an operand without any.
    takes_empty: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = cls.__name__[0].lower() + cls.__name__[1:]
        if cls.moves:
            cls.selects = cls.is_modular = True
        if cls.selects:
            cls.degree = 1
        DECLARED.append(cls)

    @classmethod
    def result_slots(cls) -> tuple[Slot, ...]:
        return cls.results or (cls.operands[0].partner("output"),)

    def resolve(self, input: Descriptor) -> Self:
        """Cast the numeric options to the first operand's type, as the specification's steps do."""
        operator: type = type(self)
        names = number_options(operator)
        numbers = {name: cast_number(getattr(self, name), input.data_type) for name in names}
        return replace(self, **numbers) if numbers else self

    def _same_as_input(self, input: Descriptor, *others: Descriptor | None) -> Descriptor:
        return input

    # Takes a descriptor (or None) for each operand; checks what the operand table cannot.
    infer: ClassVar[Callable[..., Descriptor | Sequence[Descriptor]]] = _same_as_input

    def undefined(self, input: Descriptor) -> str | None:
        """Why a call that the specification lets through has no result, if it has none."""
        return None

    def ulp(self, data_type: str, inputs: Sequence[Descriptor]) -> int:
        """This operator's share of a graph's tolerance, by the type of the graph's output."""
        return self.ulps[data_type != "float32"] if data_type in FLOATS else 0
