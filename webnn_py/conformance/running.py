"""Running one case on one context."""

from webnn_py.api.context import MLContext
from webnn_py.api.graph import MLGraph
from webnn_py.conformance.building import build_case, context_for
from webnn_py.conformance.cases import Case, Outcome
from webnn_py.conformance.checking import check_output
from webnn_py.errors import LimitError, WebNNError
from webnn_py.operators.tolerance import Tolerance, graph_tolerance


def built_in_tolerance(case: Case, graph: MLGraph, label: str | None = None) -> Tolerance:
    """WPT's rule for a case's operators, or the share of the one with a label."""
    nodes = [node for node in graph._source.nodes if label in (None, node.label)]
    return graph_tolerance(nodes, next(iter(case.expected.values())).descriptor.data_type)


def run_case(case: Case, context: MLContext) -> Outcome:
    """Build, compute and check a case. Whatever goes wrong is in the outcome, not raised."""
    if case.skip_reason:
        return Outcome("skip", case.skip_reason)
    try:
        return _run(case, context_for(case, context))
    except LimitError as error:
        return Outcome("skip", str(error))
    except WebNNError as error:
        message = str(error)
    except Exception as error:  # a fault that one case meets must not end the run
        message = f"{type(error).__name__}: {error}"
    return Outcome("error", message, tolerance=case.tolerance, notes=case.notes)


def _run(case: Case, context: MLContext) -> Outcome:
    built = build_case(case, context)
    tolerance = case.tolerance or built_in_tolerance(case, built.graph)
    outputs = context.compute(built.graph, built.inputs)
    verdicts = [
        check_output(name, outputs[name], expected, tolerance)
        for name, expected in case.expected.items()
    ]
    problems = [verdict.problem for verdict in verdicts if verdict.problem]
    return Outcome(
        "fail" if problems else "pass",
        "; ".join(problems),
        max((v.distance for v in verdicts if v.distance is not None), default=None),
        tolerance,
        built.notes,
        fallbacks=sum(bool(node.reason) for node in built.graph.placement),
    )
