"""`check`."""

from webnn_py.api.context import MLContext, device_of, is_extended
from webnn_py.api.graph import MLGraph, source_of
from webnn_py.builder.calls import Call
from webnn_py.evaluation.refusals import Refusal, refusals
from webnn_py.operators.arguments import refuse


def check(graph: MLGraph, context: MLContext) -> list[Refusal]:
    """What the context would refuse of a graph that was built on any context."""
    with Call("check"):
        if not isinstance(context, MLContext):
            raise refuse("context", "an MLContext", context)
        return refusals(source_of(graph), device_of(context), is_extended(context))
