"""How outputs are judged: the metric, its bound, and what is left out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

import numpy as np

from webnn_py.errors import ValidationError
from webnn_py.evaluation.expectations import Expectation, likely_padding, sorted_out
from webnn_py.evaluation.functions import UserMetric
from webnn_py.evaluation.kinds import kind_of
from webnn_py.evaluation.makeup import LEFT_OUT, Tracer
from webnn_py.evaluation.metrics import (
    ALONG_ROWS,
    DEFAULT_MAX_ERROR,
    METRICS,
    Tally,
    guarded_rms,
    total,
)
from webnn_py.evaluation.rms import Scale
from webnn_py.files import suggestion
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.nodes import Graph
from webnn_py.operators.arguments import refuse, to_bool, to_double, to_sequence, to_string

DEFAULT_METRIC = "rms"

MetricChoice: TypeAlias = str | Callable[..., float]
# One set's error at each output. A user's function has one for them all.
Score: TypeAlias = Mapping[str, Tally]


def to_bound(name: str, bound: float | None) -> float | None:
    if bound is not None and to_double(name, bound) < 0:
        raise ValidationError(f"{name} must not be negative, but is {bound}")
    return None if bound is None else float(bound)


def error_of(*scores: Score) -> float:
    """The error over some sets: that of the worst output."""
    names = {name for score in scores for name in score}
    return max((total(s[name] for s in scores if name in s) for name in names), default=0.0)


def error_title(metric: str) -> str:
    """How a sentence names the error."""
    return "error" if metric == DEFAULT_METRIC else f"error by {metric}"


@dataclass(frozen=True)
class Criterion:
    metric: str | UserMetric = DEFAULT_METRIC
    # The bound that the user set, if any.
    max_error: float | None = None
    only: Sequence[str] = ()
    mask: str | None = None
    # Whether a node that misses WPT's tolerance fails a device, even if it spoils nothing.
    strict: bool = False

    @classmethod
    def of(
        cls, metric: Any, max_error: Any, only: Any, mask: Any, strict: Any = False
    ) -> "Criterion":
        """From the arguments of a command or a function."""
        patterns = [only] if isinstance(only, str) else () if only is None else only
        return cls(
            _to_metric(DEFAULT_METRIC if metric is None else metric),
            to_bound("max_error", max_error),
            to_sequence("only", patterns, to_string),
            None if mask is None else to_string("mask", mask),
            to_bool("strict", strict),
        )

    @property
    def name(self) -> str:
        return self.metric if isinstance(self.metric, str) else self.metric.name

    @property
    def title(self) -> str:
        return error_title(self.name)

    @property
    def bound(self) -> float:
        return DEFAULT_MAX_ERROR if self.max_error is None else self.max_error

    @property
    def is_smooth(self) -> bool:
        """Whether a search can follow it. Nothing is known of a user's function."""
        return self.metric in METRICS and self.metric != "top1"

    @property
    def is_mean(self) -> bool:
        """Otherwise the worst set counts."""
        return self.metric in ALONG_ROWS or isinstance(self.metric, UserMetric)

    def smoothed(self, max_error: float | None = None) -> "Criterion":
        return replace(self, metric=DEFAULT_METRIC, max_error=max_error)

    def judged(self, names: Iterable[str]) -> list[str]:
        """An output's own name always matches, although it may have brackets in it."""
        names = list(names)
        chosen = {p: [n for n in names if n == p or fnmatchcase(n, p)] for p in self.only}
        for pattern in (pattern for pattern, matches in chosen.items() if not matches):
            hint = suggestion(pattern, names) or f"; the outputs are {names}"
            raise ValidationError(f"no output matches {pattern!r}{hint}")
        return [name for name in names if not chosen or any(name in x for x in chosen.values())]

    def expectation(
        self, graph: Graph, tracer: Tracer, arrays: Sequence[NDArray], given: Mapping[str, NDArray]
    ) -> Expectation:
        """From a run of the graph that the tracer watched."""
        named = dict(zip(graph.outputs, arrays, strict=True))
        judged, kept = self.judged(named), self._kept(given)
        masked = [
            n for n in judged if kept is not None and named[n].shape[: kept.ndim] == kept.shape
        ]
        if kept is not None and not masked:
            shapes = ", ".join(f"{name!r} has {list(named[name].shape)}" for name in judged[:4])
            raise ValidationError(
                f"the mask {self.mask!r} has the shape {list(kept.shape)}, with which no judged "
                f"output begins: {shapes}"
            )
        outputs = {
            n: sorted_out(named[n], tracer.of(graph.outputs[n]), kept if n in masked else None)
            for n in judged
        }
        outputs = {
            n: replace(
                e,
                kind=kind_of(graph, graph.outputs[n], e),
                padding=likely_padding(e.values.shape, given),
            )
            for n, e in outputs.items()
        }
        if self.metric in ALONG_ROWS:
            outputs = {n: e for n, e in outputs.items() if e.is_exact or e.values.shape[-1:] > (1,)}
        if not outputs:
            raise ValidationError(
                f"{self.name} compares the elements along an output's last axis, but that has only "
                f"one in {', '.join(map(repr, judged))}; use rms, absolute or a function of yours"
            )
        return Expectation(outputs, list(named), given)

    def _kept(self, given: Mapping[str, NDArray]) -> NDArray | None:
        if self.mask is not None and self.mask not in given:
            hint = suggestion(self.mask, given) or f"; the inputs are {list(given)}"
            raise ValidationError(f"the mask {self.mask!r} is no input{hint}")
        return None if self.mask is None else np.asarray(given[self.mask] != 0)

    def score(
        self,
        arrays: Sequence[NDArray],
        expectation: Expectation,
        scales: Mapping[str, Scale] | None = None,
    ) -> Score:
        """Without `scales`, the set is its own measure."""
        pairs = expectation.paired(arrays)
        if isinstance(self.metric, UserMetric):
            expected = {name: e.values for name, (_, e) in pairs.items()}
            actual = {
                name: np.where(e.marks == LEFT_OUT, e.values, x.astype(e.values.dtype))
                for name, (x, e) in pairs.items()
            }
            return {"": Tally(self.metric(actual, expected, expectation.inputs), 1)}
        is_default = self.metric == DEFAULT_METRIC and self.max_error is None
        measure = guarded_rms if is_default else METRICS[self.metric]
        return {
            name: measure(x, e, scales[name] if scales else Scale().add(e))
            for name, (x, e) in pairs.items()
        }


def _to_metric(metric: Any) -> str | UserMetric:
    if callable(metric):
        return UserMetric(getattr(metric, "__name__", type(metric).__name__), metric)
    if not isinstance(metric, str):
        raise refuse("metric", "a name or a function", metric)
    if metric in METRICS:
        return metric
    if metric.rpartition(":")[0].lower().endswith(".py"):
        return UserMetric.read(metric)
    choices = f"; use one of {', '.join(METRICS)}, or FILE.py:FUNCTION"
    raise ValidationError(f"there is no metric {metric!r}{suggestion(metric, METRICS) or choices}")
