"""The builder's operator methods in the specification's spelling, for calling them by name."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, get_origin

from webnn_py.builder import OperatorMethods
from webnn_py.builder.core import MLOperand
from webnn_py.graph.names import camel_case, snake_case
from webnn_py.operators import OPERATORS


@dataclass(frozen=True)
class Signature:
    """A method's arguments in order, its options with their defaults, and which are operands."""

    operator: str
    arguments: tuple[str, ...]
    options: Mapping[str, Any]
    operands: frozenset[str]
    returns_list: bool

    def call(self, builder: OperatorMethods, values: Mapping[str, Any]) -> list[MLOperand]:
        """Call the method with its arguments and options given by name."""
        method = getattr(builder, snake_case(self.operator))
        options = {snake_case(key): values[key] for key in values if key not in self.arguments}
        result = method(*[values[key] for key in self.arguments], **options)
        return list(result) if self.returns_list else [result]


@cache
def signature_of(operator: str) -> Signature:
    """The signature of one of `OPERATORS`."""
    method = inspect.signature(getattr(OperatorMethods, snake_case(operator)))
    _, *parameters = method.parameters.values()
    return Signature(
        operator,
        tuple(camel_case(p.name) for p in parameters if p.kind != p.KEYWORD_ONLY),
        {camel_case(p.name): p.default for p in parameters if p.kind == p.KEYWORD_ONLY},
        frozenset(camel_case(slot.name) for slot in OPERATORS[operator].operands),
        get_origin(method.return_annotation) is list,
    )
