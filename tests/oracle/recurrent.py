"""gru, lstm and their cells. States stay unrounded from step to step."""

from .activations import sigmoid
from .graphs import case, describe, operator
from .scalars import FLOATS, mp
from .tensors import constant, eighths, sample, tabulate, tensor

ACTIVATIONS = {"relu": lambda x: max(x, 0), "sigmoid": sigmoid, "tanh": mp.tanh}


def _vector(x, index, size):
    """The innermost row at `index`; zeros for an absent operand."""
    return [x.exact(*index, position) if x else 0 for position in range(size)]


def _projection(weight, bias, lane, layout):
    """One gate's rows of `weight` times a vector, plus that gate's bias."""

    def project(gate, vector):
        size = weight.shape[-2] // len(layout)
        first = layout.index(gate) * size
        return [
            mp.fdot(vector, _vector(weight, [*lane, row], len(vector)))
            + (bias[*lane, row] if bias else 0)
            for row in range(first, first + size)
        ]

    return project


def _gru_step(
    x,
    states,
    weights,
    lane,
    bias=None,
    recurrent_bias=None,
    reset_after=True,
    layout="zrn",
    activations=("sigmoid", "tanh"),
):
    (hidden,) = states
    units = range(len(hidden))
    gate, squash = (ACTIVATIONS[name] for name in activations)
    direct = _projection(weights[0], bias, lane, layout)
    looped = _projection(weights[1], recurrent_bias, lane, layout)
    update, reset = (
        [gate(a + b) for a, b in zip(direct(name, x), looped(name, hidden), strict=True)]
        for name in "zr"
    )
    if reset_after:
        memory = [reset[n] * value for n, value in enumerate(looped("n", hidden))]
    else:
        memory = looped("n", [reset[n] * hidden[n] for n in units])
    new = [squash(value + memory[n]) for n, value in enumerate(direct("n", x))]
    return [[update[n] * hidden[n] + (1 - update[n]) * new[n] for n in units]]


def _lstm_step(
    x,
    states,
    weights,
    lane,
    bias=None,
    recurrent_bias=None,
    peephole_weight=None,
    layout="iofg",
    activations=("sigmoid", "tanh", "tanh"),
):
    hidden, cell = states
    size = len(hidden)
    gate, squash, emit = (ACTIVATIONS[name] for name in activations)
    direct = _projection(weights[0], bias, lane, layout)
    looped = _projection(weights[1], recurrent_bias, lane, layout)
    sums = {
        name: [a + b for a, b in zip(direct(name, x), looped(name, hidden), strict=True)]
        for name in layout
    }
    # Peepholes are in i, o, f order in either layout, and all three see the previous cell state.
    peephole = _vector(peephole_weight, lane, 3 * size)
    enter, leave, keep = (
        [gate(sums[name][n] + peephole[part * size + n] * cell[n]) for n in range(size)]
        for part, name in enumerate("iof")
    )
    cell = [keep[n] * cell[n] + enter[n] * squash(sums["g"][n]) for n in range(size)]
    return [[leave[n] * emit(cell[n]) for n in range(size)], cell]


def _cell(step, x, weights, initial, size, options):
    batches, width = x.shape
    results = [
        step(
            _vector(x, [n], width), [_vector(s, [n], size) for s in initial], weights, [], **options
        )
        for n in range(batches)
    ]
    return [
        tensor(
            x.data_type, [value for states in results for value in states[kind]], [batches, size]
        )
        for kind in range(len(initial))
    ]


def _sequence(
    step, x, weights, initial, size, direction="forward", return_sequence=False, **options
):
    steps, batches, width = x.shape
    lanes = ["forward", "backward"] if direction == "both" else [direction]
    final, history = {}, {}
    for lane, way in enumerate(lanes):
        for batch in range(batches):
            states = [_vector(state, [lane, batch], size) for state in initial]
            for time in range(steps) if way == "forward" else reversed(range(steps)):
                states = step(_vector(x, [time, batch], width), states, weights, [lane], **options)
                history[time, lane, batch] = states[0]
            final[lane, batch] = states
    shape = [len(lanes), batches, size]
    results = [
        tabulate(x.data_type, shape, lambda at, kind=kind: final[at[:2]][kind][at[2]])
        for kind in range(len(initial))
    ]
    if return_sequence:
        results.append(tabulate(x.data_type, [steps, *shape], lambda at: history[at[:3]][at[3]]))
    return results


@operator("gruCell", 3)
def gru_cell(x, weight, recurrent_weight, hidden, size, **options):
    return _cell(_gru_step, x, [weight, recurrent_weight], [hidden], size, options)[0]


@operator("lstmCell", 1)
def lstm_cell(x, weight, recurrent_weight, hidden, cell, size, **options):
    return _cell(_lstm_step, x, [weight, recurrent_weight], [hidden, cell], size, options)


@operator("gru", 6)
def gru(x, weight, recurrent_weight, _steps, size, initial_hidden_state=None, **options):
    return _sequence(
        _gru_step, x, [weight, recurrent_weight], [initial_hidden_state], size, **options
    )


@operator("lstm", 3)
def lstm(
    x,
    weight,
    recurrent_weight,
    _steps,
    size,
    initial_hidden_state=None,
    initial_cell_state=None,
    **options,
):
    initial = [initial_hidden_state, initial_cell_state]
    return _sequence(_lstm_step, x, [weight, recurrent_weight], initial, size, **options)


STEPS, BATCHES, WIDTH, SIZE = 3, 2, 3, 2
BIASES = ("bias", "recurrentBias")
# Plain options, and the optional operands to pass.
VARIANTS = {
    "gru": [
        ({}, ()),
        ({"resetAfter": False, "layout": "rzn"}, BIASES),
        ({"activations": ["tanh", "sigmoid"]}, ("recurrentBias",)),
        ({"activations": ["sigmoid", "relu"], "layout": "rzn"}, BIASES),
    ],
    "lstm": [
        ({}, ()),
        ({"layout": "ifgo"}, (*BIASES, "peepholeWeight")),
        ({"activations": ["tanh", "sigmoid", "relu"]}, ("peepholeWeight",)),
        ({"activations": ["relu", "tanh", "sigmoid"], "layout": "ifgo"}, ("bias",)),
    ],
}
SEQUENCES = [
    {},
    {"direction": "both", "returnSequence": True},
    {"direction": "backward", "returnSequence": True},
    {"direction": "both"},
]


def cases():
    for family, variants in VARIANTS.items():
        for data_type in FLOATS:
            for (options, operands), sequence in zip(variants, SEQUENCES, strict=True):
                yield _case(family, data_type, options, operands)
                yield _case(family, data_type, options, operands, sequence)
            for level in (-200, 200):
                x = tensor(data_type, [level] * BATCHES * WIDTH, [BATCHES, WIDTH])
                yield _case(family, data_type, {}, BIASES, x=x, note=f"saturated at {level}")


def _case(family, data_type, options, operands, sequence=None, x=None, note=None):
    """A cell, or a whole network when `sequence` holds its options.

    All terms are positive, because a sum that cancels is outside the promise of accuracy.
    """

    def positive(seed, *shape):
        return sample(data_type, list(shape), 1 / 32, 1 / 2, step=1 / 32, seed=seed)

    gates = SIZE * (3 if family == "gru" else 4)
    states = ["hiddenState"] if family == "gru" else ["hiddenState", "cellState"]
    lanes = [] if sequence is None else [2 if sequence.get("direction") == "both" else 1]
    options = options | (sequence or {})
    for key in operands:
        options[key] = positive(key, *lanes, 3 * SIZE if key == "peepholeWeight" else gates)
    arguments = {
        "input": x or eighths(data_type, [STEPS] * len(lanes) + [BATCHES, WIDTH], 0, 2),
        "weight": constant(positive("weight", *lanes, gates, WIDTH)),
        "recurrentWeight": positive("recurrentWeight", *lanes, gates, SIZE),
    }
    initial = {key: positive(key, *lanes, BATCHES, SIZE) for key in states}
    if sequence is None:
        name, results = f"{family}Cell", None if family == "gru" else 2
        arguments |= initial
    else:
        name, results = family, len(states) + ("returnSequence" in sequence)
        arguments["steps"] = STEPS
        if operands:
            options |= {f"initial{key[0].upper()}{key[1:]}": x for key, x in initial.items()}
    note = note or describe(options)
    return case(name, note, options, results=results, **arguments, hiddenSize=SIZE)
