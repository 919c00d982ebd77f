"""Builder methods: gathers and scatters. Indices clamp; negative ones count from the end."""

from webnn_py.builder.core import BuilderCore, MLOperand
from webnn_py.operators import indexing as ops


class IndexingMethods(BuilderCore):
    def gather(
        self, input: MLOperand, indices: MLOperand, *, axis: int = 0, label: str = ""
    ) -> MLOperand:
        """The slices at the indices along the axis."""
        return self._one(ops.Gather(axis), label, input, indices)

    def gather_elements(
        self, input: MLOperand, indices: MLOperand, *, axis: int = 0, label: str = ""
    ) -> MLOperand:
        """For each index, the element that it picks along the axis."""
        return self._one(ops.GatherElements(axis), label, input, indices)

    def gather_nd(self, input: MLOperand, indices: MLOperand, *, label: str = "") -> MLOperand:
        """The slices at the coordinates in the last axis of indices."""
        return self._one(ops.GatherND(), label, input, indices)

    def scatter_elements(
        self,
        input: MLOperand,
        indices: MLOperand,
        updates: MLOperand,
        *,
        axis: int = 0,
        label: str = "",
    ) -> MLOperand:
        """The inverse of gather_elements, onto a copy. The last of repeated indices wins."""
        return self._one(ops.ScatterElements(axis), label, input, indices, updates)

    def scatter_nd(
        self, input: MLOperand, indices: MLOperand, updates: MLOperand, *, label: str = ""
    ) -> MLOperand:
        """The inverse of gather_nd, onto a copy. The last of repeated indices wins."""
        return self._one(ops.ScatterND(), label, input, indices, updates)
