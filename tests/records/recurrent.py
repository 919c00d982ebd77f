"""Recurrent networks: 4 steps, batches of 2, inputs of 3, and a hidden size of 5."""

from tests.judges import recurrent as judges

from .record import FLOATS, Operand, Record, f32

GRU = {"layout": "rzn", "activations": ["relu", "sigmoid"], "reset_after": False}
LSTM = {"layout": "ifgo", "activations": ["relu", "sigmoid", "tanh"]}
BOTH_WAYS = {"return_sequence": True, "direction": "both"}
STATE, SEQUENCE = f32(2, 2, 5), f32(4, 2, 2, 5)


def weights(gates, *directions):
    return {
        "weight": f32(*directions, gates * 5, 3),
        "recurrent_weight": f32(*directions, gates * 5, 5),
    }


def biases(gates, *directions):
    return dict.fromkeys(("bias", "recurrent_bias"), f32(*directions, gates * 5))


def recurrent(name, judge, arguments, options, result, plain, wrong):
    """Every dimension of every operand is fixed by the others, so each is made wrong in turn."""
    resized = {
        f"{key} is longer along axis {axis}": {
            key: f32(*(size + (index == axis) for index, size in enumerate(value.shape)))
        }
        for key, value in (arguments | options).items()
        if isinstance(value, Operand)
        for axis in range(len(value.shape))
    }
    activations = options["activations"]
    common = {
        "hidden size is another": {"hidden_size": 4},
        "hidden size is 0": {"hidden_size": 0},
        "hidden size is too large": {"hidden_size": 2**29},
        "an activation is missing": {"activations": activations[1:]},
        "an activation is extra": {"activations": [*activations, "tanh"]},
    }
    variants = [(dict.fromkeys(options) | change, gives) for change, gives in plain]
    return Record(
        name,
        arguments,
        result,
        {"input": FLOATS},
        options,
        variants,
        resized | common | wrong,
        judge=judge,
    )


def network(name, judge, gates, options, state_count):
    one_state = [f32(1, 2, 5)] * state_count
    backward = {"direction": "backward", "return_sequence": True}
    return recurrent(
        name,
        judge,
        {"input": f32(4, 2, 3)} | weights(gates, 2) | {"steps": 4, "hidden_size": 5},
        biases(gates, 2) | {"initial_hidden_state": STATE} | BOTH_WAYS | options,
        [*[STATE] * state_count, SEQUENCE],
        [
            (weights(gates, 1), one_state),
            (weights(gates, 1) | backward, [*one_state, f32(4, 1, 2, 5)]),
        ],
        {
            "steps is not the input's length": {"steps": 3},
            "steps is 0": {"steps": 0},
            "weights are for two directions": {"direction": "forward"},
        },
    )


def cell(name, judge, gates, states, options, result, foreign_layout):
    return recurrent(
        name,
        judge,
        {"input": f32(2, 3)}
        | weights(gates)
        | dict.fromkeys(states, f32(2, 5))
        | {"hidden_size": 5},
        biases(gates) | options,
        result,
        [({}, result)],
        {"layout is the other network's": {"layout": foreign_layout}},
    )


RECORDS = [
    network("gru", judges.gru, 3, GRU, 1),
    network(
        "lstm",
        judges.lstm,
        4,
        LSTM | {"peephole_weight": f32(2, 15), "initial_cell_state": STATE},
        2,
    ),
    cell("gruCell", judges.gru_cell, 3, ["hidden_state"], GRU, f32(2, 5), "iofg"),
    cell(
        "lstmCell",
        judges.lstm_cell,
        4,
        ["hidden_state", "cell_state"],
        LSTM | {"peephole_weight": f32(15)},
        [f32(2, 5), f32(2, 5)],
        "zrn",
    ),
]
