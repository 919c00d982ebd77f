"""GRU and LSTM networks and their cells."""

from collections.abc import Sequence
from typing import ClassVar, Literal, TypeAlias

from webnn_py.errors import ValidationError
from webnn_py.graph.descriptors import MAX_DIMENSION, Descriptor, Shape
from webnn_py.operators.base import FLOATS, Operator, Slot
from webnn_py.operators.rules import check_length, check_shape

Activation: TypeAlias = Literal["relu", "sigmoid", "tanh"]
Direction: TypeAlias = Literal["forward", "backward", "both"]
GruLayout: TypeAlias = Literal["zrn", "rzn"]
LstmLayout: TypeAlias = Literal["iofg", "ifgo"]


def _slots(rank: int, *names: str, optional: bool = False) -> tuple[Slot, ...]:
    return tuple(Slot(name, FLOATS, rank, rank, "input", optional) for name in names)


class Recurrent(Operator):
    gates: ClassVar[int]
    hidden_size: int
    activations: Sequence[Activation]

    def infer(self, input: Descriptor, *others: Descriptor | None) -> list[Descriptor]:
        """A cell's results are its states."""
        return [self.check_operands(input, others)] * len(self.result_slots())

    def check_operands(
        self, input: Descriptor, others: Sequence[Descriptor | None], directions: Shape = ()
    ) -> Descriptor:
        """Check the operands after the input. Returns the descriptor of a state."""
        check_length("activations", self.activations, self.gates - 1)
        batch, features = input.shape[-2:]
        # Some platforms join the two biases into one tensor.
        limit = MAX_DIMENSION // (2 * self.gates)
        if not 1 <= self.hidden_size <= limit:
            raise ValidationError(f"hidden_size must be from 1 to {limit}, not {self.hidden_size}")
        shapes = self.shapes(batch, features, self.hidden_size)
        for slot, operand, shape in zip(self.operands[1:], others, shapes, strict=True):
            check_shape(slot.name, operand, directions + shape)
        return input.with_shape((*directions, batch, self.hidden_size))

    @classmethod
    def shapes(cls, batch: int, features: int, hidden: int) -> list[Shape]:
        """The shapes, for one direction, of the operands after the input."""
        rows = cls.gates * hidden
        parameters = {
            "weight": (rows, features),
            "recurrent_weight": (rows, hidden),
            "bias": (rows,),
            "recurrent_bias": (rows,),
            "peephole_weight": (3 * hidden,),
        }
        return [parameters.get(slot.name, (batch, hidden)) for slot in cls.operands[1:]]


class Network(Recurrent):
    states: ClassVar[int]
    steps: int
    return_sequence: bool
    direction: Direction

    def infer(self, input: Descriptor, *others: Descriptor | None) -> list[Descriptor]:
        if input.shape[0] != self.steps:
            raise ValidationError(
                f"steps ({self.steps}) must equal the first dimension of input {list(input.shape)}"
            )
        state = self.check_operands(input, others, (2 if self.direction == "both" else 1,))
        sequence = [state.with_shape((self.steps, *state.shape))] if self.return_sequence else []
        return [state] * self.states + sequence


class Gru(Network):
    operands = (
        Slot("input", FLOATS, 3, 3),
        *_slots(3, "weight", "recurrent_weight"),
        *_slots(2, "bias", "recurrent_bias", optional=True),
        *_slots(3, "initial_hidden_state", optional=True),
    )
    results = (*_slots(3, "output0"), *_slots(4, "output1", optional=True))
    ulps = (6, 6)
    gates = 3
    states = 1
    reset_after: bool
    layout: GruLayout


class GruCell(Recurrent):
    operands = (
        Slot("input", FLOATS, 2, 2),
        *_slots(2, "weight", "recurrent_weight", "hidden_state"),
        *_slots(1, "bias", "recurrent_bias", optional=True),
    )
    ulps = (3, 3)
    gates = 3
    reset_after: bool
    layout: GruLayout


class Lstm(Network):
    operands = (
        *Gru.operands[:3],
        *_slots(2, "bias", "recurrent_bias", "peephole_weight", optional=True),
        *_slots(3, "initial_hidden_state", "initial_cell_state", optional=True),
    )
    results = (*_slots(3, "output0", "output1"), *_slots(4, "output2", optional=True))
    ulps = (3, 3)
    gates = 4
    states = 2
    layout: LstmLayout


class LstmCell(Recurrent):
    operands = (
        *GruCell.operands[:4],
        *_slots(2, "cell_state"),
        *_slots(1, "bias", "recurrent_bias", "peephole_weight", optional=True),
    )
    results = _slots(2, "output0", "output1")
    ulps = (1, 1)
    gates = 4
    layout: LstmLayout
