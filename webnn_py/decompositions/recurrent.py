"""Recurrent networks step by step, and each step as arithmetic."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, TypeAlias

from webnn_py.builder import MLOperand
from webnn_py.decompositions.composer import Composer, Unsupported

MAX_UNROLLED_STEPS = 2048
# From one step's input and the states before it to the states after it. The hidden one is first.
Advance: TypeAlias = Callable[..., list[MLOperand]]


@dataclass
class Cell:
    """One direction of a network. `layout` has a letter for each gate, as WebNN names them."""

    b: Composer
    layout: str
    activations: Sequence[str]
    weight: MLOperand
    recurrent_weight: MLOperand
    bias: MLOperand | None
    recurrent_bias: MLOperand | None
    peepholes: MLOperand | None = None
    _: KW_ONLY
    reset_after: bool = False
    clip: float | None = None
    input_forget: bool = False
    # Whether the output gate's peephole sees the new cell state, as in ONNX. WebNN's sees the old.
    peeps_at_new_state: bool = False

    def advance(self, x: MLOperand, hidden: MLOperand, *cell: MLOperand) -> list[MLOperand]:
        fresh = self._project(x, self.weight, self.bias)
        if "z" in self.layout:
            return self._gru(self._gates(fresh, self.layout), hidden)
        total = self.b.add(fresh, self._project(hidden, self.recurrent_weight, self.recurrent_bias))
        return self._lstm(self._gates(total, self.layout), *cell) if cell else [self._gate(total)]

    def _project(self, x: MLOperand, weight: MLOperand, bias: MLOperand | None) -> MLOperand:
        return self.b.gemm(x, weight, c=bias, b_transpose=True)

    def _gates(self, x: MLOperand, layout: str) -> dict[str, MLOperand]:
        return dict(zip(layout, self.b.split(x, len(layout), axis=len(x.shape) - 1), strict=True))

    def _gate(self, total: MLOperand, activation: int = 0) -> Any:
        if self.clip is not None:
            total = self.b.clamp(total, min_value=-self.clip, max_value=self.clip)
        return getattr(self.b, self.activations[activation])(total)

    def _complement(self, x: MLOperand) -> MLOperand:
        return self.b.sub(self.b.scalar(1, x), x)

    @cached_property
    def _feedback(self) -> list[list[Any]]:
        """A GRU's recurrent weight and bias. With the reset first, the last gate's are apart."""
        size, whole = self.recurrent_weight.shape[1], [self.recurrent_weight, self.recurrent_bias]
        spans = [(0, 3 * size)] if self.reset_after else [(0, 2 * size), (2 * size, size)]
        return [[part and self.b.section(part, 0, *span) for part in whole] for span in spans]

    @cached_property
    def _peephole_of(self) -> dict[str, MLOperand]:
        return self._gates(self.peepholes, "iof") if self.peepholes else {}

    def _gru(self, fresh: dict[str, MLOperand], hidden: MLOperand) -> list[MLOperand]:
        b, layout = self.b, self.layout if self.reset_after else self.layout[:2]
        fed = self._gates(self._project(hidden, *self._feedback[0]), layout)
        update, reset = (self._gate(b.add(fresh[name], fed[name])) for name in "zr")
        if self.reset_after:
            carried = b.mul(reset, fed["n"])
        else:
            carried = self._project(b.mul(reset, hidden), *self._feedback[1])
        candidate = self._gate(b.add(fresh["n"], carried), 1)
        return [b.add(b.mul(update, hidden), b.mul(self._complement(update), candidate))]

    def _lstm(self, sums: dict[str, MLOperand], cell: MLOperand) -> list[MLOperand]:
        b = self.b

        def gate(name: str, seen: MLOperand) -> Any:
            peephole = self._peephole_of.get(name)
            return self._gate(b.plus(sums[name], peephole and b.mul(peephole, seen)))

        admit = gate("i", cell)
        forget = self._complement(admit) if self.input_forget else gate("f", cell)
        new = b.add(b.mul(forget, cell), b.mul(admit, self._gate(sums["g"], 1)))
        shown = gate("o", new if self.peeps_at_new_state else cell)
        return [b.mul(shown, getattr(b, self.activations[2])(new)), new]


def item(b: Composer, x: MLOperand, index: int) -> MLOperand:
    rest = x.shape[1:]
    return b.reshape(b.slice(x, [index] + [0] * len(rest), [1, *rest]), rest)


def unrolled(
    b: Composer,
    cell_of: Callable[..., Advance],
    x: MLOperand,
    parameters: Sequence[Any],
    initial: Sequence[MLOperand | None],
    direction: str,
    with_sequence: bool,
    lengths: MLOperand | None = None,
) -> list[MLOperand]:
    """The operands and results are in the order of WebNN's networks. `cell_of` takes the number of
    a direction and its share of the parameters. Past its length, a row gives zeros."""
    (steps, batch, _), size = x.shape, parameters[1].shape[-1]
    if steps > MAX_UNROLLED_STEPS:
        raise Unsupported(
            "RNN, clip, input_forget, peepholes, sequence_lens and activations by direction need "
            f"nodes for each step, and are supported up to {MAX_UNROLLED_STEPS} steps"
        )
    zeros, runs = b.constant(0, [batch, size], x.data_type), []
    ends = lengths and b.reshape(lengths, [batch, 1])

    def while_running(step: int, new: MLOperand, otherwise: MLOperand) -> MLOperand:
        return b.where(b.greater(ends, b.scalar(step, ends)), new, otherwise) if ends else new

    for index in range(parameters[0].shape[0]):
        advance = cell_of(index, *(part and item(b, part, index) for part in parameters))
        states = [item(b, state, index) if state else zeros for state in initial]
        sequence = [zeros] * steps
        for step in range(steps)[:: -1 if index or direction == "backward" else 1]:
            new = advance(item(b, x, step), *states)
            sequence[step] = while_running(step, new[0], zeros)
            states = [while_running(step, *pair) for pair in zip(new, states, strict=True)]
        last = [while_running(0, state, zeros) for state in states]
        runs.append([*last, b.stack(sequence, 0)] if with_sequence else last)
    return [b.stack(parts, len(parts[0].shape) - 2) for parts in zip(*runs, strict=True)]
