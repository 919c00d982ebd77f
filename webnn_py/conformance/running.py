"""Running one case on one context."""

from collections.abc import Sequence
from dataclasses import replace

from webnn_py.api.context import MLContext, device_of
from webnn_py.api.graph import MLGraph, source_of
from webnn_py.conformance.building import build_case, context_for
from webnn_py.conformance.cases import AnyCase, Case, CaseTensor, KernelCase, Outcome
from webnn_py.conformance.checking import Verdict, check_output
from webnn_py.conformance.forbidden import run_forbidden, unchecked_graph
from webnn_py.errors import LimitError, OperationError, RefusalError, WebNNError
from webnn_py.operators.tolerance import Tolerance, graph_tolerance


def built_in_tolerance(case: Case, graph: MLGraph, label: str | None = None) -> Tolerance:
    """WPT's rule for a case's operators, or the share of the one with a label."""
    nodes = [node for node in source_of(graph).nodes if label in (None, node.label)]
    return graph_tolerance(nodes, next(iter(case.expected.values())).descriptor.data_type)


def run_case(case: AnyCase, context: MLContext) -> Outcome:
    """Build, compute and check a case. Whatever goes wrong is in the outcome, not raised."""
    if case.skip_reason:
        return Outcome("skip", case.skip_reason)
    try:
        context = context_for(case, context)
        if not isinstance(case, Case):
            return _run_kernel(case, context)
        if case.must_refuse:
            return run_forbidden(unchecked_graph(case), device_of(context))
        is_open = case.own_choice and not device_of(context).is_ours
        return _run_open(case, context) if is_open else _run(case, context)
    except (LimitError, RefusalError) as error:
        if isinstance(error, RefusalError) and isinstance(case, Case) and case.must_build:
            return Outcome("fail", f"refused what its limits allow: {error}")
        return Outcome("skip", str(error))
    except WebNNError as error:
        message = str(error)
    except Exception as error:  # a fault that one case meets must not end the run
        message = f"{type(error).__name__}: {error}"
    tolerance = case.tolerance if isinstance(case, Case) else None
    return Outcome("error", message, tolerance=tolerance, notes=case.notes)


def _run(case: Case, context: MLContext) -> Outcome:
    built = build_case(case, context)
    tolerance = case.tolerance or built_in_tolerance(case, built.graph)
    outputs = context.compute(built.graph, built.inputs)
    verdicts = [
        check_output(name, outputs[name], expected, tolerance)
        for name, expected in case.expected.items()
    ]
    return _outcome(verdicts, tolerance, built.notes, built.graph)


def _run_open(case: Case, context: MLContext) -> Outcome:
    """Another engine may answer otherwise, or with an error, where the specification is silent."""
    try:
        outcome = _run(case, context)
    except OperationError as error:
        outcome = Outcome("fail", str(error))
    choice = f"differs where webnn-py has made its own choice ({case.own_choice})"
    return Outcome("skip", f"{choice}: {outcome.message}") if outcome.status == "fail" else outcome


def _run_kernel(case: KernelCase, context: MLContext) -> Outcome:
    from webnn_py.conformance.manifests.model import CaseModel

    model = CaseModel(case)
    graph, inputs = model.build(context)
    outputs, expected = context.compute(graph, inputs), model.expected()
    checks = []
    for name, output in case.outputs.items():
        descriptor, actual = model.outputs[name], outputs[name]
        is_narrowed = (actual.dtype.name, descriptor.data_type) == ("int32", "int64")
        if is_narrowed and not device_of(context).limits.has_int64:
            actual = actual.astype("int64")
        is_exact = descriptor.type.kind not in ("float", "complex")
        tolerance = Tolerance("ATOL", 0 if is_exact else output.absolute_tolerance)
        relative = 0 if is_exact else output.relative_tolerance
        wanted = CaseTensor(descriptor, expected[name].reshape(-1))
        checks.append((check_output(name, actual, wanted, tolerance, relative), tolerance))
    # The report has room for one distance and one tolerance, which must belong together.
    checks.sort(key=lambda check: (not check[0].problem, -(check[0].distance or 0)))
    notes = case.notes if inputs else (*case.notes, "no input was left to feed the device")
    outcome = _outcome([verdict for verdict, _ in checks], checks[0][1], notes, graph)
    return replace(outcome, distance=checks[0][0].distance)


def _outcome(
    verdicts: Sequence[Verdict], tolerance: Tolerance, notes: tuple[str, ...], graph: MLGraph
) -> Outcome:
    problems = [verdict.problem for verdict in verdicts if verdict.problem]
    return Outcome(
        "fail" if problems else "pass",
        "; ".join(problems),
        max((v.distance for v in verdicts if v.distance is not None), default=None),
        tolerance,
        notes,
        fallbacks=sum(bool(node.reason) for node in graph.placement),
    )
