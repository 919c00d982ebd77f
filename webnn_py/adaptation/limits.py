"""Making a graph that the target takes, by transforms that keep its meaning."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from webnn_py.adaptation.changes import Change, place_of, some_of, title_of
from webnn_py.adaptation.intervals import index_values, integer_bounds
from webnn_py.adaptation.plans import PlanStage
from webnn_py.adaptation.sources import source_node
from webnn_py.adaptation.weights import folded_weights, retyped_graph
from webnn_py.devices.device import Device
from webnn_py.errors import NotSupportedError, ValidationError, printable
from webnn_py.evaluation.domain import Box
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.intervals import Interval
from webnn_py.evaluation.refusals import engine_refusal, general_reason, limit_refusal
from webnn_py.evaluation.subjects import folded
from webnn_py.files import command_line
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.nodes import Graph, Node, Value, part_of
from webnn_py.legalization.fitting import Fitter, Rewrite
from webnn_py.legalization.retyping import (
    cast_node,
    typed,
    with_edge_types,
    with_saturation,
)
from webnn_py.legalization.rewriting import Bounds, bounds_of
from webnn_py.operators.conversion import QuantizeLinear
from webnn_py.operators.validation import validate

_INTEGER_CARRIERS = ("int8", "uint8", "int32", "uint32", "int64", "uint64")
_INT32 = DATA_TYPES["int32"]


class _Candidate(NamedTuple):
    graph: Graph
    changes: list[Change]
    bounds: dict[Value, tuple[int, int]]

    @property
    def refused(self) -> list[Change]:
        return [change for change in self.changes if not change.kind]


class Acceptance:
    """What the target takes."""

    def __init__(self, device: Device, extended: bool) -> None:
        self.device, self._limits, self._extended = device, device.limits, extended

    def refusal(self, node: Node[Any]) -> str | None:
        constants = (value.descriptor for value in node.given_inputs if value.data is not None)
        reasons = (self._limits.boundary_refusal("constant", d) for d in constants)
        return limit_refusal(node, self._limits, self._extended) or next(
            filter(None, reasons), None
        )

    def any_refusal(self, node: Node[Any]) -> str | None:
        if (reason := self.refusal(node)) or self.device.limits_tell_all:
            return reason
        alone = part_of([node], node.outputs)
        return None if any(self.refused_edges(alone)) else engine_refusal(self.device, alone)

    def refused_edges(self, graph: Graph) -> Iterator[Change]:
        for role, name, value in _edges(graph):
            if reason := self._limits.boundary_refusal(role, value.descriptor):
                yield Change("", role, "", reason, name)

    def takes(self, role: str, value: Value, data_type: str) -> bool:
        is_known = self._extended or not DATA_TYPES[data_type].extended
        descriptor = typed(value, data_type).descriptor
        return is_known and not self._limits.boundary_refusal(role, descriptor)

    def takes_graph(self, graph: Graph) -> bool:
        return not any(map(self.refusal, graph.nodes)) and not any(self.refused_edges(graph))

    def has_casts(self, *types: str, like: Value) -> bool:
        a, b = (typed(like, name) for name in types)
        return not self.refusal(cast_node(a, b, "")) and not self.refusal(cast_node(b, a, ""))

    def failure(self, left: Iterable[Change], *advice: str) -> NotSupportedError:
        causes = defaultdict(list)
        for change in left:
            causes[f"{change.subject}: {change.reason}"].append(change.place)
        lines = [printable(f"  {cause}: {some_of(names)}") for cause, names in causes.items()]
        return UnfitError(
            "\n".join([f"no change makes {title_of(self.device)} take these:", *lines, *advice])
        )


@dataclass(frozen=True)
class FitLimits:
    """A step. It rests on nothing but the ranges of integer inputs in `box`."""

    target: Acceptance
    box: Box

    def __call__(self, stage: PlanStage) -> PlanStage:
        if self.target.takes_graph(stage.graph):
            return stage
        if (found := _Attempts(stage.graph, self.target).best(self.box)).refused:
            raise self.target.failure(at_sources(found.refused, stage))
        return replace(stage.after(found.graph, found.changes), bounds=found.bounds)


def at_sources(refused: Iterable[Change], stage: PlanStage) -> Iterator[Change]:
    """With the place of the user's node, where that of an added one was."""
    nodes = {(node.op.name, place_of(node)): node for node in stage.graph.nodes}
    for change in refused:
        node = nodes.get((change.subject, change.place))
        source = node and source_node(node.index, stage.graph, stage.original)
        yield change._replace(place=place_of(source)) if source else change


def narrowed_inputs(graph: Graph, target: Acceptance, measured: Box) -> Box:
    """An input that can cross only as int32 holds only what that type does."""
    found = {}
    for name, value in graph.inputs.items():
        info = value.descriptor.type
        if info.is_integer and name in measured and _fits(measured[name][:2], "int32"):
            carriers = (t for t in _INTEGER_CARRIERS if _fits((info.min, info.max), t))
            if not any(target.takes("input", value, t) for t in carriers):
                found[name] = Interval(max(info.min, _INT32.min), min(info.max, _INT32.max), True)
    return found


def range_advice(graph: Graph, target: Acceptance, box: Box, evidence: Evidence) -> list[str]:
    """The fewest flags that would be enough, if the inputs stayed as they were measured."""
    attempts, inputs, random = (
        _Attempts(graph, target),
        graph.input_descriptors,
        evidence.sets.random,
    )
    needed = {
        name: interval
        for name, interval in evidence.domain.measured.items()
        if name in inputs and inputs[name].type.is_integer
    }
    if not needed or attempts.best({**box, **needed}).refused:
        return []
    for name in list(needed):
        rest = {key: interval for key, interval in needed.items() if key != name}
        needed = rest if rest and not attempts.best({**box, **rest}).refused else needed
    flags = [
        command_line(["--range", f"{name}=" + ("LOW:HIGH" if name in random else f"{low}:{high}")])
        for name, (low, high, _) in needed.items()
    ]
    pairs = {name: interval[:2] for name, interval in needed.items()}
    is_measured = needed.keys().isdisjoint(random)
    is_stated = not needed.keys().isdisjoint(evidence.domain.stated)
    return [
        "A narrower integer type would do, but only for inputs within "
        + ("a smaller range than was given. Use" if is_stated else "a known range. Add"),
        printable(f"  {' '.join(flags)}"),
        printable(f"or in Python ranges={pairs}. Those values were measured; ")
        + "widen them to all that the application may give."
        if is_measured
        else "or in Python ranges=, with all the values that the application may give.",
    ]


class _Attempts:
    """At fitting one graph."""

    def __init__(self, graph: Graph, target: Acceptance) -> None:
        self.graph, self._target = graph, target

    def best(self, box: Box) -> _Candidate:
        """No measured range is a reason to narrow an integer: the next input may be past it."""
        best = None
        for types, known in self._choices(box):
            if not (found := self._attempt(types, known)).refused:
                return found
            best = min(best or found, found, key=lambda attempt: len(attempt.refused))
        assert best
        return best

    def _choices(self, box: Box) -> Iterator[tuple[dict[str, str], Bounds]]:
        graph = self.graph
        given = {value: box[name][:2] for name, value in graph.inputs.items() if name in box}
        proved = integer_bounds(graph, given, folded)
        yield {}, proved
        if types := self._other_types(proved):
            yield types, proved
        indices = {
            value: (max(value.descriptor.type.min, _INT32.min), _INT32.max)
            for value in index_values(graph)
            if value.descriptor.type.bits == 64 and not _fits(bounds_of(value, proved), "int32")
        }
        # Indices may wrap on their way, but only if every step on it has the same width.
        if (
            indices
            and set(map(_type, indices)) <= (types := self._other_types(proved | indices)).keys()
        ):
            yield types, proved | indices

    def _other_types(self, known: Bounds) -> dict[str, str]:
        """For each type that is refused somewhere, one that can stand for it everywhere."""
        graph, values = self.graph, defaultdict(list)
        troubled = {
            v for n in graph.nodes if self._target.refusal(n) for v in (*n.inputs, *n.outputs)
        }
        troubled |= {v for role, _, v in _edges(graph) if not self._target.takes(role, v, _type(v))}
        for value in (*graph.inputs.values(), *graph.constants):
            values[_type(value)].append(value)
        computed = set()
        for node in graph.nodes:
            values[node.output.data_type] += node.outputs
            keeps_values = node.op.moves or isinstance(node.op, QuantizeLinear)
            if not keeps_values and node.outputs[0] not in known:
                computed.add(node.output.data_type)
        types, output = dict[str, str](), next(iter(graph.outputs.values()))
        for name in sorted({_type(value) for value in troubled if value}):
            info, spans = DATA_TYPES[name], (bounds_of(value, known) for value in values[name])
            if info.is_float:
                new = "float32"
            elif info.is_integer and name not in computed and all(_fits(s, "int32") for s in spans):
                new = info.byte_type if info.bits < 8 else "int32"
            else:
                continue
            is_offered = self._target.takes(
                "input", values[name][0], name
            ) and self._target.has_casts(name, new, like=output)
            if new != name and not (is_offered and info.bits < 64):
                types |= {name: new} if _is_valid(retyped_graph(graph, {name: new})) else {}
        return types

    def _attempt(self, types: Mapping[str, str], known: Bounds) -> _Candidate:
        """What is still refused is a change without a kind."""
        graph = retyped_graph(self.graph, types) if types else self.graph
        twins = zip(_values(self.graph), _values(graph), strict=True)
        bounds = {new: known[old] for old, new in twins if old in known}
        changes = [
            Change("type", "", f"{old} became {new}", f"the target lacks {old}", place_of(node))
            for old, new in types.items()
            for node in self.graph.nodes
            if old in map(_type, (*node.given_inputs, *node.outputs))
        ]
        graph = with_saturation(graph, self.graph) if types else graph
        graph = with_edge_types(graph, partial(self._edge_type, bounds))
        for (role, name, old), (*_, new) in zip(_edges(self.graph), _edges(graph), strict=True):
            if _type(old) != _type(new):
                words, reason = f"became {_type(new)}", f"the target cannot take {_type(old)} there"
                changes.append(Change("interface", role, words, reason, name))
        graph, rewrites = Fitter(self._target.refusal, folded_weights, bounds).fitted(graph)
        changes += *map(change_of, rewrites), *self._target.refused_edges(graph)
        return _Candidate(graph, changes, bounds)

    def _edge_type(self, bounds: Bounds, role: str, name: str, value: Value) -> str:
        own, first = _type(value), _type(getattr(self.graph, f"{role}s")[name])
        if value.descriptor.type.is_integer:
            whole = (value.descriptor.type.min, value.descriptor.type.max)
            # One that holds the whole type comes before one that holds only the known values.
            others = [t for t in _INTEGER_CARRIERS if _fits(whole, t)]
            others += ["int32"] * _fits(bounds_of(value, bounds), "int32")
        else:
            others = ["float32", "float16"] if value.descriptor.type.is_float else []
        output = next(iter(self.graph.outputs.values()))
        is_cast = first != own and self._target.has_casts(first, own, like=output)
        choices = [first] if is_cast else []
        return next(
            (t for t in (*choices, own, *others) if self._target.takes(role, value, t)), own
        )


class UnfitError(NotSupportedError):
    """No change is enough."""


def _type(value: Value) -> str:
    return value.descriptor.data_type


def _fits(span: tuple[int, int], data_type: str) -> bool:
    return DATA_TYPES[data_type].min <= span[0] and span[1] <= DATA_TYPES[data_type].max


def _edges(graph: Graph) -> Iterator[tuple[str, str, Value]]:
    yield from (("input", name, value) for name, value in graph.inputs.items())
    yield from (("output", name, value) for name, value in graph.outputs.items())


def _values(graph: Graph) -> list[Value]:
    return [*graph.inputs.values(), *(value for node in graph.nodes for value in node.outputs)]


def _is_valid(graph: Graph) -> bool:
    try:
        for node in graph.nodes:
            _, outputs = validate(node.op, [v.descriptor if v else None for v in node.inputs], True)
            if outputs[0] != node.output:
                return False
    except ValidationError:
        return False
    return True


def change_of(rewrite: Rewrite) -> Change:
    node, reason, kind, words = rewrite
    reason = general_reason(reason, node.label, node.op.name)
    return Change(kind, node.op.name, words, reason, place_of(node))
