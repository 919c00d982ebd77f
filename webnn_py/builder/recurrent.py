"""Builder methods: GRU and LSTM networks and their cells."""

from collections.abc import Sequence

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import recurrent as ops


class RecurrentMethods(BuilderCore):
    def gru(
        self,
        input: MLOperand,
        weight: MLOperand,
        recurrent_weight: MLOperand,
        steps: int,
        hidden_size: int,
        *,
        bias: MLOperand | None = None,
        recurrent_bias: MLOperand | None = None,
        initial_hidden_state: MLOperand | None = None,
        reset_after: bool = True,
        return_sequence: bool = False,
        direction: ops.Direction = "forward",
        layout: ops.GruLayout = "zrn",
        activations: Sequence[ops.Activation] = ("sigmoid", "tanh"),
        label: str = "",
    ) -> list[MLOperand]:
        """The last hidden state and, if asked for, that of every step."""
        op = ops.Gru(
            steps=steps,
            hidden_size=hidden_size,
            reset_after=reset_after,
            return_sequence=return_sequence,
            direction=direction,
            layout=layout,
            activations=activations,
        )
        return self._many(
            op, label, input, weight, recurrent_weight, bias, recurrent_bias, initial_hidden_state
        )

    def gru_cell(
        self,
        input: MLOperand,
        weight: MLOperand,
        recurrent_weight: MLOperand,
        hidden_state: MLOperand,
        hidden_size: int,
        *,
        bias: MLOperand | None = None,
        recurrent_bias: MLOperand | None = None,
        reset_after: bool = True,
        layout: ops.GruLayout = "zrn",
        activations: Sequence[ops.Activation] = ("sigmoid", "tanh"),
        label: str = "",
    ) -> MLOperand:
        """The hidden state after one step."""
        op = ops.GruCell(
            hidden_size=hidden_size, reset_after=reset_after, layout=layout, activations=activations
        )
        return self._one(
            op, label, input, weight, recurrent_weight, hidden_state, bias, recurrent_bias
        )

    def lstm(
        self,
        input: MLOperand,
        weight: MLOperand,
        recurrent_weight: MLOperand,
        steps: int,
        hidden_size: int,
        *,
        bias: MLOperand | None = None,
        recurrent_bias: MLOperand | None = None,
        peephole_weight: MLOperand | None = None,
        initial_hidden_state: MLOperand | None = None,
        initial_cell_state: MLOperand | None = None,
        return_sequence: bool = False,
        direction: ops.Direction = "forward",
        layout: ops.LstmLayout = "iofg",
        activations: Sequence[ops.Activation] = ("sigmoid", "tanh", "tanh"),
        label: str = "",
    ) -> list[MLOperand]:
        """The last hidden and cell states and, if asked for, the hidden state of every step."""
        op = ops.Lstm(
            steps=steps,
            hidden_size=hidden_size,
            return_sequence=return_sequence,
            direction=direction,
            layout=layout,
            activations=activations,
        )
        return self._many(
            op,
            label,
            input,
            weight,
            recurrent_weight,
            bias,
            recurrent_bias,
            peephole_weight,
            initial_hidden_state,
            initial_cell_state,
        )

    def lstm_cell(
        self,
        input: MLOperand,
        weight: MLOperand,
        recurrent_weight: MLOperand,
        hidden_state: MLOperand,
        cell_state: MLOperand,
        hidden_size: int,
        *,
        bias: MLOperand | None = None,
        recurrent_bias: MLOperand | None = None,
        peephole_weight: MLOperand | None = None,
        layout: ops.LstmLayout = "iofg",
        activations: Sequence[ops.Activation] = ("sigmoid", "tanh", "tanh"),
        label: str = "",
    ) -> list[MLOperand]:
        """The hidden and cell states after one step."""
        op = ops.LstmCell(hidden_size=hidden_size, layout=layout, activations=activations)
        return self._many(
            op,
            label,
            input,
            weight,
            recurrent_weight,
            hidden_state,
            cell_state,
            bias,
            recurrent_bias,
            peephole_weight,
        )
