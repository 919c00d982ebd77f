"""Validation of one call: a pure function from options and descriptors to descriptors."""

import reprlib
from collections.abc import Sequence
from typing import Any

from webnn_py.errors import OperandError, ValidationError
from webnn_py.graph.data_types import EXTENDED_ONLY
from webnn_py.graph.descriptors import Descriptor, check_dimensions
from webnn_py.graph.nodes import Node, Value
from webnn_py.operators.arguments import option_converters
from webnn_py.operators.base import Operator, Slot


def fill_slots(slots: Sequence[Slot], count: int) -> Sequence[Slot]:
    """The slot of each of `count` operands or results."""
    return [slots[0]] * count if slots[0].variadic else slots[:count]


def violation(slot: Slot, descriptor: Descriptor) -> str | None:
    """The rule of the slot that the descriptor breaks, if any."""
    if descriptor.data_type not in slot.types:
        names = slot.offered_types(descriptor.type.extended)
        allowed = f"one of {', '.join(names)}" if names else "supported"
        return f"the data type of {slot.name} must be {allowed}, not {descriptor.data_type}"
    if not slot.min_rank <= descriptor.rank <= slot.max_rank:
        ranks = f"from {slot.min_rank} to {slot.max_rank}"
        allowed = str(slot.min_rank) if slot.min_rank == slot.max_rank else ranks
        return f"the rank of {slot.name} must be {allowed}, not {descriptor.rank}"
    return None


def validate(
    op: Operator, inputs: Sequence[Descriptor | None], extended: bool
) -> tuple[Operator, Sequence[Descriptor]]:
    """Check a call. Returns the operator with settled options, and the outputs' descriptors."""
    operator: type = type(op)
    converters = option_converters(operator)
    op = operator(*[convert(name, getattr(op, name)) for name, convert in converters.items()])
    if not extended and (convention := getattr(op, "convention", "webnn")) != "webnn":
        raise ValidationError(f"convention={convention!r} is {EXTENDED_ONLY}")
    first = inputs[0]
    assert first is not None
    _check_operands(fill_slots(op.operands, len(inputs)), inputs)
    op = op.resolve(first)
    inferred = op.infer(*inputs)
    outputs = (inferred,) if isinstance(inferred, Descriptor) else inferred
    try:
        for slot, output in zip(fill_slots(op.result_slots(), len(outputs)), outputs, strict=True):
            check_dimensions(output, slot.name, extended)
            if rule := violation(slot, output):
                raise OperandError(rule)
    except ValidationError as error:
        # The caller never wrote the output down, so show what it came from.
        options = "".join(f", {name}={reprlib.repr(getattr(op, name))}" for name in converters)
        raise type(error)(f"{error} (from {first}{options})") from None
    if extended and not op.takes_empty and any(output.size for output in outputs):
        for slot, operand in zip(fill_slots(op.operands, len(inputs)), inputs, strict=True):
            if operand and not operand.size:
                raise ValidationError(
                    f"{slot.name} is {operand}, but the result needs elements of it"
                )
    return op, outputs


def _check_operands(slots: Sequence[Slot], inputs: Sequence[Descriptor | None]) -> None:
    types: dict[str, str] = {}
    for slot, descriptor in zip(slots, inputs, strict=True):
        if descriptor is None:
            continue
        types[slot.name] = descriptor.data_type
        if slot.same_type_as and descriptor.data_type != types[slot.same_type_as]:
            raise ValidationError(
                f"the data type of {slot.name} must be that of {slot.same_type_as}, "
                f"{types[slot.same_type_as]}, not {descriptor.data_type}"
            )
        if rule := violation(slot, descriptor):
            raise OperandError(rule)


def data_operands(node: Node[Any]) -> list[Value]:
    """Without indices and conditions."""
    slots = zip(fill_slots(node.op.operands, len(node.inputs)), node.inputs, strict=True)
    return [value for slot, value in slots if value and not slot.steers]
