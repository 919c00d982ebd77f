"""Recurrent networks: one WebNN node where that is the same network, otherwise step by step."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported

MAX_UNROLLED_STEPS = 2048


@dataclass
class Recurrence:
    """A network's operands in WebNN's layout. The states are the hidden one, then the cell's."""

    x: MLOperand
    weight: MLOperand
    recurrent_weight: MLOperand
    biases: list[MLOperand | None]
    states: list[MLOperand | None]
    direction: Any
    activations: list[list[Any]]
    clip: float | None
    lengths: MLOperand | None
    peepholes: MLOperand | None
    reset_after: bool
    input_forget: bool

    @property
    def is_lstm(self) -> bool:
        return len(self.states) == 2

    @property
    def is_simple(self) -> bool:
        """Whether it has no gates."""
        return len(self.activations[0]) == 1

    @property
    def fits_webnn(self) -> bool:
        # The peephole of the output gate sees the new cell state in ONNX, and the old in WebNN.
        return (
            all(part is None for part in (self.clip, self.lengths, self.peepholes))
            and not (self.input_forget or self.is_simple)
            and self.activations[0] == self.activations[-1]
        )


def as_one_node(
    builder: Composer, net: Recurrence, with_sequence: bool
) -> tuple[MLOperand | None, list[MLOperand]]:
    steps, size = net.x.shape[0], net.recurrent_weight.shape[-1]
    required = net.x, net.weight, net.recurrent_weight, steps, size
    options: dict[str, Any] = {
        "bias": net.biases[0],
        "recurrent_bias": net.biases[1],
        "initial_hidden_state": net.states[0],
        "return_sequence": with_sequence,
        "direction": net.direction,
        "activations": net.activations[0],
    }
    if net.is_lstm:
        results = builder.lstm(
            *required, initial_cell_state=net.states[1], peephole_weight=net.peepholes, **options
        )
    else:
        results = builder.gru(*required, reset_after=net.reset_after, **options)
    return results.pop() if with_sequence else None, results


def item(builder: Composer, x: MLOperand, index: int) -> MLOperand:
    rest = x.shape[1:]
    return builder.reshape(builder.slice(x, [index] + [0] * len(rest), [1, *rest]), rest)


class Cell:
    """One direction of a network."""

    def __init__(self, builder: Composer, net: Recurrence, index: int) -> None:
        self._builder, self._net, self._activations = builder, net, net.activations[index]
        gates = 4 if net.is_lstm else 1 if net.is_simple else 3

        def by_gate(x: MLOperand | None, count: int = gates) -> list[Any]:
            return [None] * count if x is None else builder.split(item(builder, x, index), count)

        self._of_input = list(zip(by_gate(net.weight), by_gate(net.biases[0]), strict=True))
        self._of_hidden = list(
            zip(by_gate(net.recurrent_weight), by_gate(net.biases[1]), strict=True)
        )
        self._peepholes = by_gate(net.peepholes, 3)

    def _project(self, x: MLOperand, weight: MLOperand, bias: MLOperand | None) -> MLOperand:
        return self._builder.gemm(x, weight, c=bias, b_transpose=True)

    def _activate(self, which: int, x: MLOperand) -> MLOperand:
        y: MLOperand = getattr(self._builder, self._activations[which])(x)
        return y

    def _gate(self, gate: int, x: MLOperand, feedback: MLOperand) -> MLOperand:
        """The last gate, the candidate state, takes the second activation."""
        total = self._builder.add(self._project(x, *self._of_input[gate]), feedback)
        if (clip := self._net.clip) is not None:
            total = self._builder.clamp(total, min_value=-clip, max_value=clip)
        return self._activate(int(0 < gate == len(self._of_input) - 1), total)

    def _complement(self, x: MLOperand) -> MLOperand:
        return self._builder.linear(x, alpha=-1, beta=1)

    def simple(self, x: MLOperand, hidden: MLOperand) -> list[MLOperand]:
        return [self._gate(0, x, self._project(hidden, *self._of_hidden[0]))]

    def gru(self, x: MLOperand, hidden: MLOperand) -> list[MLOperand]:
        add, mul = self._builder.add, self._builder.mul
        update, reset = (
            self._gate(g, x, self._project(hidden, *self._of_hidden[g])) for g in (0, 1)
        )
        if self._net.reset_after:
            feedback = mul(reset, self._project(hidden, *self._of_hidden[2]))
        else:
            feedback = self._project(mul(reset, hidden), *self._of_hidden[2])
        return [add(mul(self._complement(update), self._gate(2, x, feedback)), mul(update, hidden))]

    def lstm(self, x: MLOperand, hidden: MLOperand, cell: MLOperand) -> list[MLOperand]:
        add, mul = self._builder.add, self._builder.mul

        def gate(index: int, seen: MLOperand) -> MLOperand:
            feedback = self._project(hidden, *self._of_hidden[index])
            if index < 3 and self._peepholes[index] is not None:
                feedback = add(feedback, mul(self._peepholes[index], seen))
            return self._gate(index, x, feedback)

        admit = gate(0, cell)
        forget = self._complement(admit) if self._net.input_forget else gate(2, cell)
        cell = add(mul(forget, cell), mul(admit, gate(3, cell)))
        return [mul(gate(1, cell), self._activate(2, cell)), cell]


def unrolled(
    builder: Composer, net: Recurrence, with_sequence: bool
) -> tuple[MLOperand | None, list[MLOperand]]:
    if net.x.shape[0] > MAX_UNROLLED_STEPS:
        raise Unsupported(
            "RNN, clip, input_forget, peepholes, sequence_lens and activations by direction need "
            f"nodes for each step, and are supported up to {MAX_UNROLLED_STEPS} steps"
        )
    runs = [_run(builder, net, index) for index in range(net.weight.shape[0])]
    states = [builder.stack([run[1][i] for run in runs], 0) for i in range(len(net.states))]
    if not with_sequence:
        return None, states
    return builder.stack([builder.stack(run[0], 0) for run in runs], 1), states


def _run(builder: Composer, net: Recurrence, index: int) -> tuple[list[MLOperand], list[MLOperand]]:
    """The hidden state of each step, and the last states, of one direction."""
    cell, (steps, batch, _) = Cell(builder, net, index), net.x.shape
    zeros = builder.constant(np.zeros((batch, net.recurrent_weight.shape[-1]), net.x.data_type))
    lengths = None if net.lengths is None else builder.reshape(net.lengths, [batch, 1])

    def while_running(step: int, new: MLOperand, otherwise: MLOperand) -> MLOperand:
        if lengths is None:
            return new
        return builder.where(
            builder.greater(lengths, builder.scalar(step, lengths)), new, otherwise
        )

    states = [zeros if state is None else item(builder, state, index) for state in net.states]
    sequence = [zeros] * steps
    advance: Any = cell.lstm if net.is_lstm else cell.simple if net.is_simple else cell.gru
    for step in range(steps)[:: -1 if index or net.direction == "backward" else 1]:
        x = item(builder, net.x, step)
        new = advance(x, *states)
        sequence[step] = while_running(step, new[0], zeros)
        states = [while_running(step, *pair) for pair in zip(new, states, strict=True)]
    return sequence, [while_running(0, state, zeros) for state in states]
