"""Recurrent networks: onnx's reference GRU and LSTM, which compute in their inputs' type."""

import numpy as np
from onnx.reference.ops.op_gru import CommonGRU
from onnx.reference.ops.op_lstm import CommonLSTM
from scipy import special

from .libraries import skip_unless_judged_by

_ACTIVATIONS = {"relu": lambda x: np.maximum(x, 0), "sigmoid": special.expit, "tanh": np.tanh}
_DIRECTIONS = {"forward": "forward", "backward": "reverse", "both": "bidirectional"}


class _Gru(CommonGRU):
    """onnx ignores a node's `activations`, but looks its functions up on the instance."""

    def __init__(self, direction, activations, reset_after):
        self.direction, self.linear_before_reset = _DIRECTIONS[direction], reset_after
        self.f, self.g = map(_ACTIVATIONS.get, activations)
        self.layout, self.n_outputs, self.number_of_gates = 0, 2, 3


class _Lstm(CommonLSTM):
    def __init__(self, direction, activations):
        self.direction = _DIRECTIONS[direction]
        self.f, self.g, self.h = map(_ACTIVATIONS.get, activations)
        self.layout, self.n_outputs, self.met_infinity = 0, 3, False

    def _run_forward(self, steps, weight, recurrent_weight, biases, peepholes, hidden, cell):
        """WebNN's output gate peeps at the previous cell state, and ONNX's at the new one.

        So that term goes in as a part of the bias, a step at a time.
        """
        size, sequence = cell.shape[1], []
        output_gate = slice(size, 2 * size)
        others = peepholes.copy()
        others[output_gate] = 0
        for x in steps:
            rows = np.repeat(biases.reshape(2, -1), len(cell), axis=0)
            rows[: len(cell), output_gate] += peepholes[output_gate] * cell
            self.met_infinity |= np.isinf(cell).any()
            _, hidden, cell = super()._run_forward(
                x[None], weight, recurrent_weight, rows, others, hidden, cell
            )
            self.met_infinity |= np.isinf(cell).any()
            sequence.append(hidden)
        return np.stack(sequence), hidden, cell


def _parameters(weight, recurrent_weight, bias, recurrent_bias, layout, onnx_layout):
    """ONNX's W, R and B."""
    skip_unless_judged_by(onnx="1.24")

    def reorder(x):
        x = np.zeros(weight.shape[:2]) if x is None else x
        gates = dict(zip(layout, np.split(x, len(layout), axis=1), strict=True))
        return np.concatenate([gates[name] for name in onnx_layout], axis=1)

    biases = np.concatenate([reorder(bias), reorder(recurrent_bias)], axis=1)
    return reorder(weight), reorder(recurrent_weight), biases


def gru(
    input,
    weight,
    recurrent_weight,
    steps,
    hidden_size,
    bias=None,
    recurrent_bias=None,
    initial_hidden_state=None,
    reset_after=True,
    return_sequence=False,
    direction="forward",
    layout="zrn",
    activations=("sigmoid", "tanh"),
):
    parameters = _parameters(weight, recurrent_weight, bias, recurrent_bias, layout, "zrn")
    network = _Gru(direction, activations, reset_after)
    sequence, hidden = network._run(input, *parameters, initial_h=initial_hidden_state)
    return [hidden, sequence] if return_sequence else [hidden]


def lstm(
    input,
    weight,
    recurrent_weight,
    steps,
    hidden_size,
    bias=None,
    recurrent_bias=None,
    peephole_weight=None,
    initial_hidden_state=None,
    initial_cell_state=None,
    return_sequence=False,
    direction="forward",
    layout="iofg",
    activations=("sigmoid", "tanh", "tanh"),
):
    parameters = _parameters(weight, recurrent_weight, bias, recurrent_bias, layout, "iofg")
    network = _Lstm(direction, activations)
    states = {"initial_h": initial_hidden_state, "initial_c": initial_cell_state}
    sequence, hidden, cell = network._run(input, *parameters, P=peephole_weight, **states)
    if network.met_infinity:  # onnx multiplies the cell state by the zeros of absent peepholes.
        return None
    return [hidden, cell, sequence] if return_sequence else [hidden, cell]


def _cell(network):
    """A cell is one step in one direction."""

    def step(**arguments):
        lifted = {
            f"initial_{key}" if key.endswith("_state") else key: (
                value[None] if isinstance(value, np.ndarray) else value
            )
            for key, value in arguments.items()
        }
        states = network(steps=1, **lifted)
        return states and [state[0] for state in states]

    return step


gru_cell, lstm_cell = _cell(gru), _cell(lstm)
