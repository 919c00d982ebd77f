"""Limits as data: the operators' own operand tables, narrowed by a device's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from webnn_py.errors import LimitError
from webnn_py.graph.descriptors import MAX_RANK, MAX_TENSOR_BYTES, Descriptor
from webnn_py.graph.names import camel_case
from webnn_py.graph.nodes import Node
from webnn_py.operators import OPERATORS
from webnn_py.operators.base import STORABLE, Operator, Slot
from webnn_py.operators.conversion import Cast
from webnn_py.operators.indexing import Gather
from webnn_py.operators.validation import fill_slots, violation

ANY = "*"
BOUNDARIES = ("input", "constant", "output")
_UNLIMITED: Mapping[str, Any] = {ANY: {}}


@dataclass(frozen=True, eq=False)
class Limits:
    """Both answers `op_support_limits()` and rejects nodes.

    `table` has the form of `opSupportLimits()`. "*" stands for the operators, or the operands,
    that are not named. An operator that neither covers is unsupported.
    """

    table: Mapping[str, Any] = field(default_factory=lambda: _UNLIMITED)
    takes_float32_as_float16: bool = False
    _slots: dict[tuple[str, str], Slot] = field(default_factory=dict, init=False)

    @property
    def max_bytes(self) -> int:
        return int(min(self.table.get("maxTensorByteLength", MAX_TENSOR_BYTES), MAX_TENSOR_BYTES))

    @property
    def has_int64(self) -> bool:
        """Whether int64 can both enter a graph and be computed with."""
        slots = [self.boundary("input"), self.boundary("constant")]
        slots += [self._slot(op, op.operands[-1]) for op in (Gather, Cast) if self.supports(op)]
        return all("int64" in slot.types for slot in slots if slot.offered_types())

    def boundary(self, role: str) -> Slot:
        """What a graph may have as an "input", "constant" or "output"."""
        return self._narrowed(Slot(role, STORABLE), self.table.get(role, {}))

    def _slot(self, operator: type[Operator], slot: Slot) -> Slot:
        key = operator.name, slot.name
        if key not in self._slots:
            entries = [self.table[name] for name in (operator.name, ANY) if name in self.table]
            rows = [e[name] for e in entries for name in (camel_case(slot.name), ANY) if name in e]
            self._slots[key] = self._narrowed(slot, rows[0] if rows else {})
        return self._slots[key]

    def _narrowed(self, slot: Slot, row: Mapping[str, Any]) -> Slot:
        types, ranks = set(row.get("dataTypes", slot.types)), row.get("rankRange", {})
        if self.takes_float32_as_float16 and "float16" in types:
            types.add("float32")
        return replace(
            slot,
            types=tuple(name for name in slot.types if name in types),
            min_rank=max(slot.min_rank, int(ranks.get("min", 0))),
            max_rank=min(slot.max_rank, int(ranks.get("max", MAX_RANK))),
        )

    def _breach(self, slot: Slot, descriptor: Descriptor) -> str | None:
        if descriptor.byte_length > self.max_bytes:
            return f"{slot.name} must take at most {self.max_bytes} bytes"
        return violation(slot, descriptor)

    def boundary_refusal(self, role: str, descriptor: Descriptor) -> str | None:
        return self._breach(self.boundary(role), descriptor)

    def check_boundary(self, role: str, descriptor: Descriptor) -> None:
        if self.table is not _UNLIMITED and (rule := self.boundary_refusal(role, descriptor)):
            raise LimitError(f"on this device {rule}")

    def check(self, node: Node[Operator]) -> None:
        if self.table is not _UNLIMITED and (rule := self.refusal(node)):
            raise LimitError(f"on this device {rule}")

    def supports(self, operator: type[Operator]) -> bool:
        return operator.name in self.table or ANY in self.table

    def refusal(self, node: Node[Operator]) -> str | None:
        """The first limit that the node breaks, if any."""
        operator = type(node.op)
        if not self.supports(operator):
            return "the operator is not supported"
        for slots, values in (
            (operator.operands, node.inputs),
            (operator.result_slots(), node.outputs),
        ):
            for slot, value in zip(fill_slots(slots, len(values)), values, strict=True):
                if value and (rule := self._breach(self._slot(operator, slot), value.descriptor)):
                    return rule
        return None

    def to_dict(self, extended: bool = False) -> dict[str, Any]:
        """The specification's MLOpSupportLimits."""
        answer: dict[str, Any] = {
            "preferredInputLayout": self.table.get("preferredInputLayout", "nhwc"),
            "maxTensorByteLength": self.max_bytes,
            **{role: _row(self.boundary(role), extended) for role in BOUNDARIES},
        }
        for name, operator in sorted(OPERATORS.items()):
            slots = [self._slot(operator, s) for s in operator.operands + operator.result_slots()]
            if not self.supports(operator):
                slots = [replace(slot, types=()) for slot in slots]
            answer[name] = {camel_case(slot.name): _row(slot, extended) for slot in slots}
        return answer


def _row(slot: Slot, extended: bool) -> dict[str, Any]:
    return {
        "dataTypes": slot.offered_types(extended),
        "rankRange": {"min": slot.min_rank, "max": slot.max_rank},
    }
