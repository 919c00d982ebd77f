"""Cases of one call that the specification forbids, which an engine's own builder must refuse."""

from typing import Any

from webnn_py.conformance.building import checked_signature
from webnn_py.conformance.cases import Case, Outcome
from webnn_py.conformance.values import revive_number
from webnn_py.devices.device import Device
from webnn_py.errors import DataError, OperationError, RefusalError, ValidationError
from webnn_py.graph.descriptors import Descriptor, check_dimensions
from webnn_py.graph.names import camel_case
from webnn_py.graph.nodes import Graph, Node, Value
from webnn_py.operators import OPERATORS
from webnn_py.operators.arguments import option_converters
from webnn_py.operators.validation import validate

# A forbidden call has no result to describe.
_NO_RESULT = Descriptor("float32", (1,))


def unchecked_graph(case: Case) -> Graph:
    """The call as it stands. Only the kinds of its options are checked, as WebIDL would."""
    if len(case.calls) != 1:
        raise DataError('a case with "mustRefuse" has exactly one operator')
    (call,) = case.calls
    signature, operator = checked_signature(call), OPERATORS[call.operator]
    given = dict(zip(signature.arguments, call.arguments, strict=True))
    given = {**signature.options, **given, **call.options}
    names: list[Any] = []
    for slot in operator.operands:
        operand = given[camel_case(slot.name)]
        if operand is not None or not slot.optional:
            listed = operand if slot.variadic and isinstance(operand, list) else [operand]
            if not listed or not all(isinstance(x, str) and x in case.inputs for x in listed):
                raise DataError(f"{call.operator}: {slot.name} must name one of the case's inputs")
        names += listed if operand is not None else [None]
    inputs = {name: Value(case.inputs[name].descriptor) for name in names if name is not None}
    converters = option_converters(operator).items()  # type: ignore[arg-type]
    op = operator(*(to(name, revive_number(given[camel_case(name)])) for name, to in converters))
    node = Node(op, tuple(map(inputs.get, names)), (Value(_NO_RESULT),))
    return Graph(inputs, {call.outputs[0]: node.outputs[0]}, (node,))


def broken_rule(graph: Graph) -> str | None:
    (node,) = graph.nodes
    try:
        for value in node.given_inputs:
            check_dimensions(value.descriptor, "an operand")
        validate(node.op, [x.descriptor if x else None for x in node.inputs], False)
    except ValidationError as error:
        return str(error)
    return None


def run_forbidden(graph: Graph, device: Device) -> Outcome:
    """The graph is built and never run, since its sizes may be past any memory."""
    if (rule := broken_rule(graph)) is None:
        raise DataError('the case has "mustRefuse", but the specification allows its call')
    if not device.has_builder:
        return Outcome("pass") if device.is_ours else Outcome("skip", "it has no WebNN builder")
    try:
        device.compile(graph)
    except RefusalError:
        return Outcome("pass")
    except OperationError as error:
        return Outcome("error", str(error))
    return Outcome("fail", f"accepted {graph.nodes[0].op.name}, although {rule}")
