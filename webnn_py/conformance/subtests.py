"""Running a script under its checkout's testharness.js, through the binding."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from webnn_py.api import MLContext
from webnn_py.conformance.cases import Outcome, Result, Status
from webnn_py.conformance.checkout import DROPPED, HARNESS, Script, without_device
from webnn_py.conformance.expectations import plain_name
from webnn_py.errors import WebNNError
from webnn_py.javascript.host import Calls, start_host
from webnn_py.javascript.site import url_of
from webnn_py.javascript.worker import ScriptLimits, Stopped

WHOLE_SCRIPT = "(outside the subtests)"
# By testharness.js's numbers, for a subtest and for a whole file.
_SUBTEST: list[tuple[Status, str]] = [
    ("pass", ""),
    ("fail", ""),
    ("error", "it never finished"),
    ("error", "it was not run"),
    ("skip", ""),
]
_FILE: list[tuple[Status, str]] = [_SUBTEST[i] for i in (0, 3, 2, 4)]


@dataclass(frozen=True)
class Subtests:
    """A script that must run through the binding, with the names in its table if it has one."""

    script: Script
    cases: tuple[str, ...] = ()


def run_subtests(
    subtests: Subtests, device: str, context: MLContext, limits: ScriptLimits
) -> Iterator[Result]:
    """A result for each subtest of each variant, and for each case that has none."""
    script, cases = subtests.script, subtests.cases
    file, rows, stop = str(script.path), list[tuple[str, str, Outcome]](), None
    variants = script.variants(device)
    if not variants:
        stop = Outcome("skip", f"the script has no variant for {device}")
    for variant in variants:
        run = _VariantRun(script, variant)
        try:
            run.start(context, limits)
        except WebNNError as error:
            is_named = str(error).startswith(file)
            where = f" (in {variant}; later variants were not run)" if len(variants) > 1 else ""
            stop = Outcome("error", f"{error if is_named else f'{file}: {error}'}{where}")
        rows += [(without_device(variant), *row) for _, row in sorted(run.rows.items())]
        if stop:
            break
    variants_with = Counter(name for _, name in {row[:2] for row in rows})
    for variant, name, outcome in rows:
        full_name = f"{name} ({variant})" if variants_with[name] > 1 else name
        yield Result(file, full_name, device, outcome, is_subtest=True)
    if stop:
        yield Result(file, None, device, stop)
    elif WHOLE_SCRIPT not in variants_with:
        reported = set(map(plain_name, variants_with))
        for name in (name for name in cases if name not in reported):
            yield Result(file, name, device, Outcome("skip", DROPPED), is_subtest=True)
        if not rows and not cases:
            yield Result(file, None, device, Outcome("skip", "the script has no subtests"))


class _VariantRun:
    def __init__(self, script: Script, variant: str) -> None:
        self._script, self._variant = script, variant
        self._is_complete = False
        self.rows: dict[float, tuple[str, Outcome]] = {}

    def start(self, context: MLContext, limits: ScriptLimits) -> None:
        script, site = self._script, self._script.site
        calls: Calls = {
            "print": lambda *_, data: None,
            "uncaught": self._harness_failed,
            "result": self._result,
            "complete": self._complete,
        }
        harness, *helpers = (
            site.source(x, url_of(script.path)) for x in (HARNESS, *script.helpers)
        )
        with start_host(script.path, site, context, limits, calls, self._variant) as self._host:
            self._host.run(*harness)
            title = "".join(script.meta("title")[:1])
            self._host.run_own(Path(__file__).with_name("js") / "harness.js", title)
            for source, url in (*helpers, (script.source, self._host.url)):
                self._host.run(source, url)
            self._host.run_tasks()
        if not self._is_complete:
            self._complete(2, "", b"")

    def _outcome(self, status: Status, default: str, report: str) -> Outcome:
        if status == "pass":
            return Outcome(status)
        has_text = report.partition("\n")[0]
        return Outcome(status, self._host.locate(report if has_text else default + report, HARNESS))

    def _result(self, index: int, name: object, status: int, report: str, data: bytes) -> None:
        self.rows[index] = str(name), self._outcome(*_SUBTEST[status], report)

    def _complete(self, status: int, report: str, data: bytes) -> None:
        self._is_complete = True
        if status:
            self.rows[float("inf")] = WHOLE_SCRIPT, self._outcome(*_FILE[status], report)

    def _harness_failed(self, report: str, data: bytes) -> None:
        raise Stopped(f"testharness.js did not load: {self._host.locate(report)}")
