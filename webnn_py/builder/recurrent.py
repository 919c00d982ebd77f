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
        return self._by_name(ops.Gru, locals())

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
        return self._by_name(ops.GruCell, locals())[0]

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
        return self._by_name(ops.Lstm, locals())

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
        return self._by_name(ops.LstmCell, locals())
