"""MLGraphBuilder."""

from collections.abc import Mapping, Sequence

from webnn_py.api.context import MLContext, build_on
from webnn_py.api.graph import MLGraph
from webnn_py.api.tensor import MLTensor, contents
from webnn_py.builder import MLOperand, OperatorMethods
from webnn_py.builder.calls import Call
from webnn_py.builder.data import Data
from webnn_py.errors import InvalidStateError, ValidationError, printable
from webnn_py.graph.nodes import Value
from webnn_py.operators.arguments import refuse


class MLGraphBuilder(OperatorMethods):
    """Builds one graph for a context. Each call is validated as it is made."""

    def __init__(self, context: MLContext) -> None:
        with Call("MLGraphBuilder"):
            if not isinstance(context, MLContext):
                raise refuse("context", "an MLContext", context)
        super().__init__(context._device.limits, context._extended)
        self._context = context
        self._has_built = False
        self._constant_tensors: dict[Value, MLTensor] = {}
        self._call("MLGraphBuilder")

    def constant(
        self,
        data: Data | MLTensor | float,
        shape: Sequence[int] | None = None,
        data_type: str | None = None,
    ) -> MLOperand:
        """A copy of an array; raw bytes or a number, with `shape` and `data_type`; or a constant
        tensor."""
        if not isinstance(data, MLTensor):
            return super().constant(data, shape, data_type)
        with self._call("constant"):
            value = Value(data._descriptor, contents("tensor", data, self._context))
            if not data.constant:
                raise ValidationError("tensor must come from create_constant_tensor")
            if shape is not None or data_type is not None:
                raise ValidationError("a tensor brings its own shape and data_type")
            self._constant_tensors[self._at_boundary("constant", value)] = data
            return MLOperand(self, value)

    def build(self, outputs: Mapping[str, MLOperand]) -> MLGraph:
        """Compile what the outputs depend on. A builder builds once."""
        with self._call("build"):
            source = self._graph_to(outputs)
            for value in source.constants if self._constant_tensors else ():
                if value in self._constant_tensors:
                    contents("a constant tensor", self._constant_tensors[value], self._context)
        self._has_built = True
        self._nodes, self._constant_tensors = [], {}
        return build_on(self._context, source)

    def _call(self, name: str, label: str = "") -> Call:
        if self._has_built or self._context._lost:
            place = printable(f"{name} [{label}]" if label else name)
            state = (
                "the context is lost" if self._context._lost else "this builder has already built"
            )
            raise InvalidStateError(f"{place}: {state}")
        return Call(name, label)
