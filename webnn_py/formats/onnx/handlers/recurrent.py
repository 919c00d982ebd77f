"""ONNX: RNN, GRU and LSTM."""

from functools import partial
from typing import Any

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Unsupported
from webnn_py.decompositions.recurrent import Advance, Cell, unrolled
from webnn_py.formats.onnx.node import OnnxNode, handles

_DIRECTIONS: dict[str, Any] = {"forward": "forward", "reverse": "backward", "bidirectional": "both"}
_ACTIVATIONS = ("sigmoid", "tanh", "relu")
# Each network's gates in order, and its usual activations.
_GATES = {"RNN": "h", "GRU": "zrn", "LSTM": "iofg"}
_USUAL = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"], "LSTM": ["sigmoid", "tanh", "tanh"]}


@handles(*_GATES)
def recurrent(node: OnnxNode) -> list[MLOperand | None]:
    b, batch_first = node.builder, node.only("layout", 0, 1)

    def swapped(x: MLOperand) -> MLOperand:
        return b.transpose(x, permutation=[1, 0, 2]) if batch_first else x

    places = (5, 6) if node.op_type == "LSTM" else (5,)
    x, initial = swapped(node.input(0)), [s and swapped(s) for s in map(node.optional, places)]
    results = _network(node, x, initial)
    sequence = results.pop() if node.wants(0) else None
    if sequence and batch_first:
        sequence = b.transpose(sequence, permutation=[2, 0, 1, 3])
    return [sequence, *map(swapped, results)]


def _network(node: OnnxNode, x: MLOperand, initial: list[MLOperand | None]) -> list[MLOperand]:
    """One WebNN node where that is the same network, otherwise step by step."""
    b, kind, steps, size = node.builder, node.op_type, x.shape[0], node.shape(2)[-1]
    node.only("hidden_size", size)
    direction = _DIRECTIONS[node.only("direction", *_DIRECTIONS)]
    activations = _activations(node, 2 if direction == "both" else 1)
    weights = node.input(1), node.input(2)
    biases = [*b.split(node.input(3), 2, axis=1)] if node.has(3) else [None, None]
    lengths, peepholes = _unless_all(node, 4, steps), _unless_all(node, 7, 0)
    variant = {
        "clip": node.attribute("clip", None),
        "reset_after": kind == "GRU" and bool(node.attribute("linear_before_reset", 0)),
        "input_forget": kind == "LSTM" and bool(node.attribute("input_forget", 0)),
    }
    if kind != "RNN":  # The one node is built in either case, since it checks the shapes.
        lstm = partial(b.lstm, initial_cell_state=initial[-1], peephole_weight=peepholes)
        build = lstm if kind == "LSTM" else partial(b.gru, reset_after=variant["reset_after"])
        results = build(
            *(x, *weights, steps, size),
            bias=biases[0],
            recurrent_bias=biases[1],
            initial_hidden_state=initial[0],
            return_sequence=node.wants(0),
            direction=direction,
            activations=activations[0],
        )
        is_plain = not (lengths or peepholes or variant["input_forget"]) and variant["clip"] is None
        if is_plain and activations[0] == activations[1]:
            return results

    def cell_of(index: int, *own: Any) -> Advance:
        cell = Cell(b, _GATES[kind], activations[index], *own, **variant, peeps_at_new_state=True)
        return cell.advance

    parameters = *weights, *biases, peepholes
    return unrolled(b, cell_of, x, parameters, initial, direction, node.wants(0), lengths)


def _unless_all(node: OnnxNode, index: int, neutral: int) -> MLOperand | None:
    known = node.known(index) if node.has(index) else None
    return None if known is not None and (known == neutral).all() else node.optional(index)


def _activations(node: OnnxNode, directions: int) -> list[list[Any]]:
    usual = _USUAL[node.op_type]
    names = [name.lower() for name in node.attribute("activations", usual * directions)]
    names = names[:directions] if node.op_type == "RNN" else names  # Its default has two.
    if len(names) != len(usual) * directions or not set(names) <= set(_ACTIVATIONS):
        raise Unsupported(
            f"activations must be {len(usual) * directions} of {list(_ACTIVATIONS)}, not {names}"
        )
    node.ignore("activation_alpha", "activation_beta")  # These three take neither.
    return [names[: len(usual)], names[-len(usual) :]]
