"""Kernels of GRU and LSTM. A cell is one step of a network."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from webnn_py.graph.nodes import Node
from webnn_py.kernels.activations import relu, sigmoid
from webnn_py.kernels.base import Width, define
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.operators import recurrent as ops

# From the projected input of one time step and the states before it to the states after it.
TimeStep: TypeAlias = Callable[..., list[Array]]


def _activations(xp: Backend, op: ops.Recurrent) -> list[Callable[[Array], Array]]:
    functions = {"relu": partial(relu, xp, None), "sigmoid": partial(sigmoid, xp, None)}
    return [functions.get(name, xp.tanh) for name in op.activations]


def _project(xp: Backend, x: Array, weight: Array, bias: Array) -> Array:
    y = xp.matmul(x, weight.T)
    return y if bias is None else y + bias


def _gates(x: Array, layout: str) -> dict[str, Array]:
    size = x.shape[-1] // len(layout)
    return {gate: x[..., i * size : (i + 1) * size] for i, gate in enumerate(layout)}


def _gru_step(xp: Backend, op: ops.Gru | ops.GruCell, weight: Array, bias: Array) -> TimeStep:
    gate, candidate = _activations(xp, op)
    new_rows = slice(2 * op.hidden_size, None)

    def step(projected: Array, hidden: Array) -> list[Array]:
        x, h = _gates(projected, op.layout), _gates(_project(xp, hidden, weight, bias), op.layout)
        update, reset = gate(x["z"] + h["z"]), gate(x["r"] + h["r"])
        if op.reset_after:
            carried = reset * h["n"]
        else:
            new_bias = None if bias is None else bias[new_rows]
            carried = _project(xp, reset * hidden, weight[new_rows], new_bias)
        # 1 - sigmoid(v) cancels for large v; sigmoid(-v) does not.
        rest = gate(-(x["z"] + h["z"])) if op.activations[0] == "sigmoid" else 1 - update
        return [update * hidden + rest * candidate(x["n"] + carried)]

    return step


def _lstm_step(
    xp: Backend, op: ops.Lstm | ops.LstmCell, weight: Array, bias: Array, peephole: Array
) -> TimeStep:
    gate, candidate, squash = _activations(xp, op)

    def step(projected: Array, hidden: Array, cell: Array) -> list[Array]:
        sums = _gates(projected + _project(xp, hidden, weight, bias), op.layout)
        if peephole is not None:
            for name, weights in _gates(peephole, "iof").items():
                sums[name] = sums[name] + weights * cell
        cell = gate(sums["f"]) * cell + gate(sums["i"]) * candidate(sums["g"])
        return [gate(sums["o"]) * squash(cell), cell]

    return step


_STEPS: dict[int, Callable[..., TimeStep]] = {ops.Gru.gates: _gru_step, ops.Lstm.gates: _lstm_step}


@define(ops.GruCell, Width.DOUBLE)
@define(ops.LstmCell, Width.DOUBLE)
def one_step(xp: Backend, node: Node[Any], x: Array, *operands: Array) -> list[Array]:
    end = 2 + len(node.outputs)
    weight, recurrent_weight, bias, *parameters = operands[:2] + operands[end:]
    step = _STEPS[node.op.gates](xp, node.op, recurrent_weight, *parameters)
    return step(_project(xp, x, weight, bias), *operands[2:end])


@define(ops.Gru, Width.DOUBLE)
@define(ops.Lstm, Width.DOUBLE)
def network(xp: Backend, node: Node[Any], x: Array, *operands: Array) -> list[Array]:
    op = node.op
    directions, *state_shape = node.output.shape
    runs = []
    for direction in range(directions):
        own = [None if operand is None else operand[direction] for operand in operands]
        weight, recurrent_weight, bias, *parameters = own[: -op.states]
        step = _STEPS[op.gates](xp, op, recurrent_weight, *parameters)
        states = [xp.full_like(x, state_shape, 0) if s is None else s for s in own[-op.states :]]
        projected = _project(xp, x, weight, bias)
        backward = direction == 1 or op.direction == "backward"
        sequence = []
        for time in range(op.steps)[:: -1 if backward else 1]:
            states = step(projected[time], *states)
            if op.return_sequence:
                sequence.append(states[0][None, None])
        runs.append([state[None] for state in states])
        if op.return_sequence:
            runs[-1].append(xp.concatenate(sequence[:: -1 if backward else 1], 0))
    return [xp.concatenate(parts, -3) for parts in zip(*runs, strict=True)]
