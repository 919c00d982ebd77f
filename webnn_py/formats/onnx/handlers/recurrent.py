"""ONNX: RNN, GRU and LSTM."""

from typing import Any

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.recurrent import Recurrence, as_one_node, unrolled
from webnn_py.formats.onnx.node import OnnxNode, handles

_DIRECTIONS: dict[str, Any] = {"forward": "forward", "reverse": "backward", "bidirectional": "both"}
_ACTIVATIONS = ("sigmoid", "tanh", "relu")


@handles("RNN", "GRU", "LSTM")
def recurrent(node: OnnxNode) -> list[MLOperand | None]:
    builder, batch_first = node.builder, node.only("layout", 0, 1)
    network = _read(node, batch_first)
    if not network.is_simple:  # Built in either case, since it checks the operands' shapes.
        sequence, states = as_one_node(builder, network, node.wants(0))
    if not network.fits_webnn:
        sequence, states = unrolled(builder, network, node.wants(0))
    if batch_first:
        states = [builder.transpose(state, permutation=[1, 0, 2]) for state in states]
        if sequence is not None:
            sequence = builder.transpose(sequence, permutation=[2, 0, 1, 3])
    return [sequence, *states]


def _read(node: OnnxNode, batch_first: bool) -> Recurrence:
    builder, is_lstm = node.builder, node.op_type == "LSTM"

    def batch_second(index: int) -> MLOperand:
        x = node.input(index)
        return builder.transpose(x, permutation=[1, 0, 2]) if batch_first else x

    x, direction = batch_second(0), node.only("direction", *_DIRECTIONS)
    node.only("hidden_size", node.shape(2)[-1])
    lengths = node.known(4) if node.has(4) else None
    peepholes = node.known(7) if node.has(7) else None
    return Recurrence(
        x=x,
        weight=node.input(1),
        recurrent_weight=node.input(2),
        biases=[*builder.split(node.input(3), 2, axis=1)] if node.has(3) else [None, None],
        states=[batch_second(i) if node.has(i) else None for i in ((5, 6) if is_lstm else (5,))],
        direction=_DIRECTIONS[direction],
        activations=_activations(node, 2 if direction == "bidirectional" else 1),
        clip=node.attribute("clip", None),
        lengths=None if lengths is not None and (lengths == x.shape[0]).all() else node.optional(4),
        peepholes=None if peepholes is not None and not peepholes.any() else node.optional(7),
        reset_after=node.op_type == "GRU" and bool(node.attribute("linear_before_reset", 0)),
        input_forget=is_lstm and bool(node.attribute("input_forget", 0)),
    )


def _activations(node: OnnxNode, directions: int) -> list[list[Any]]:
    usual = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"]}.get(
        node.op_type, ["sigmoid", "tanh", "tanh"]
    )
    names = [name.lower() for name in node.attribute("activations", usual * directions)]
    names = names[:directions] if node.op_type == "RNN" else names  # Its default has two.
    if len(names) != len(usual) * directions or not set(names) <= set(_ACTIVATIONS):
        raise Unsupported(
            f"activations must be {len(usual) * directions} of {list(_ACTIVATIONS)}, not {names}"
        )
    node.ignore("activation_alpha", "activation_beta")  # These three take neither.
    return [names[: len(usual)], names[-len(usual) :]]
