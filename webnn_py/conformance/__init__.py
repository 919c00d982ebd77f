"""The conformance harness: it reads case tables and runs them through the public builder.

The other jobs use only the names here.
"""

from webnn_py.conformance.building import build_case, context_for
from webnn_py.conformance.cases import CaseTensor
from webnn_py.conformance.checking import check_output
from webnn_py.conformance.forbidden import broken_rule, run_forbidden, unchecked_graph
from webnn_py.conformance.tables import parse_table
from webnn_py.conformance.values import revive_number

__all__ = [
    "CaseTensor",
    "broken_rule",
    "build_case",
    "check_output",
    "context_for",
    "parse_table",
    "revive_number",
    "run_forbidden",
    "unchecked_graph",
]
