"""What the model importers share: labelling nodes, and listing all that cannot be imported."""

from collections import defaultdict
from collections.abc import Sequence

from webnn_py.api import MLGraphBuilder, MLOperand
from webnn_py.errors import NotSupportedError, printable
from webnn_py.operators.base import Operator

_MAX_NODES_NAMED = 8

# What a node with senseless attributes or shapes makes its handler raise.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Unsupported(Exception):
    """A node has no exact equivalent in WebNN. The text says why."""


class LabellingBuilder(MLGraphBuilder):
    """Gives `label` to every node made without one, so one source node can become several."""

    label = ""

    def _many(self, op: Operator, label: str, *operands: MLOperand | None) -> list[MLOperand]:
        return super()._many(op, label or self.label, *operands)

    def reshaped(self, x: MLOperand, shape: Sequence[int]) -> MLOperand:
        """`reshape`, without a node if the shape stays."""
        return x if x.shape == tuple(shape) else self.reshape(x, shape)

    def converted(self, x: MLOperand, data_type: str) -> MLOperand:
        """`cast`, without a node if the type stays."""
        return x if x.data_type == data_type else self.cast(x, data_type)

    def as_output(self, x: MLOperand, name: str) -> MLOperand:
        """WebNN wants a node between an input or a constant and an output."""
        return self.identity(x, label=name) if self._is_source(x._value) else x

    def scalar(self, value: float, like: MLOperand) -> MLOperand:
        return self.constant(value, data_type=like.data_type)


class Refusals:
    """Every node that cannot be imported, by cause."""

    def __init__(self) -> None:
        self._nodes: dict[str, list[str]] = defaultdict(list)

    def add(self, operator: str, cause: object, label: str) -> None:
        self._nodes[f"{operator}: {str(cause).replace(f' [{label}]', '')}"].append(label)

    def raise_if_any(self, model: object) -> None:
        lines = []
        for cause, labels in self._nodes.items():
            more = len(labels) - _MAX_NODES_NAMED
            named = ", ".join(labels[:_MAX_NODES_NAMED]) + (f" and {more} more" if more > 0 else "")
            lines.append(printable(f"  {cause} (at {named})"))
        if lines:
            raise NotSupportedError("\n".join([f"{model} cannot be expressed in WebNN:", *lines]))
