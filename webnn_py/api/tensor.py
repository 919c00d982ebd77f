"""MLTensor."""

from webnn_py.builder.core import Described
from webnn_py.errors import ValidationError
from webnn_py.graph.descriptors import Descriptor
from webnn_py.kernels.primitives import Array


class MLTensor(Described):
    """Memory on a context's device. Made by `create_tensor` or `create_constant_tensor`."""

    def __init__(
        self,
        context: object,
        descriptor: Descriptor,
        array: Array,
        *,
        readable: bool = False,
        writable: bool = False,
        constant: bool = False,
    ) -> None:
        self._context = context
        self._descriptor = descriptor
        # The array is replaced whole and never written to, so it can share memory with other
        # results. Destroying drops the list, so a write under way cannot bring the tensor back.
        self._held: list[Array] | None = [array]
        self._readable, self._writable, self._constant = readable, writable, constant

    @property
    def readable(self) -> bool:
        return self._readable

    @property
    def writable(self) -> bool:
        return self._writable

    @property
    def constant(self) -> bool:
        return self._constant

    def destroy(self) -> None:
        """Release the memory. Calling this again does nothing."""
        self._held = None

    def _replace(self, array: Array) -> None:
        if held := self._held:
            held[0] = array


def contents(
    name: str,
    tensor: MLTensor,
    context: object,
    if_destroyed: type[ValidationError] = ValidationError,
) -> Array:
    """The array of a live tensor of this context."""
    if not isinstance(tensor, MLTensor):
        raise ValidationError(f"{name} must be an MLTensor, not {type(tensor).__name__}")
    if tensor._context is not context:
        raise ValidationError(f"{name} belongs to another context")
    held = tensor._held
    if held is None:
        raise if_destroyed(f"{name} has been destroyed")
    return held[0]
