"""Tables and cases as pytest's collectors and items."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from webnn_py.api.context import MLContext, ml
from webnn_py.conformance.cases import AnyCase, Outcome, Result
from webnn_py.conformance.expectations import Expectations
from webnn_py.conformance.running import run_case
from webnn_py.conformance.subtests import Subtests, run_subtests
from webnn_py.conformance.suite import Settings, is_collected, is_helper_folder, read_tests
from webnn_py.errors import WebNNError, printable


class TablePlugin:
    """The hooks that are registered when tables are asked for."""

    def __init__(self, devices: Iterable[str], expectations: Path | None) -> None:
        try:
            self.contexts = {name: ml.create_context(device_type=name) for name in devices}
            self.settings = Settings(expectations=Expectations(expectations))
        except WebNNError as error:
            raise pytest.UsageError(f"webnn: {error}") from None

    def pytest_report_header(self) -> list[str]:
        return [f"webnn {name} = {context.device}" for name, context in self.contexts.items()]

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.File | None:
        if not is_collected(file_path) or is_helper_folder(file_path.parent.name):
            return None
        return TableFile.from_parent(parent, path=file_path, plugin=self)


class TableFile(pytest.File):
    def __init__(self, *, plugin: TablePlugin, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._contexts, self._settings = plugin.contexts, plugin.settings

    def collect(self) -> Iterator[pytest.Item]:
        try:
            table = read_tests(self.path, self._settings)
        except WebNNError as error:
            # A collection error would keep the other files from running.
            bad = Outcome("error", str(error))
            yield CaseItem.from_parent(self, name="table", finish=lambda: bad)
            return
        if isinstance(table, Subtests):
            # Only running a script tells which subtests it has, so that happens here.
            for device, context in self._contexts.items():
                for result in run_subtests(table, device, context, self._settings.limits):
                    yield self._item(result, context, None)
            return
        if table.skip_reason:
            pytest.skip(table.skip_reason, allow_module_level=True)
        for case in table.cases:
            for device, context in self._contexts.items():
                unrun = Result(str(self.path), case.name, device, Outcome("skip"))
                yield self._item(unrun, context, case)

    def _item(self, result: Result, context: MLContext, case: AnyCase | None) -> pytest.Item:
        def finish() -> Outcome:
            ran = replace(result, outcome=run_case(case, context)) if case else result
            return self._settings.expectations.apply(ran).outcome

        name = printable(f"{result.name or 'script'}[{result.device}]")
        return CaseItem.from_parent(self, name=name, finish=finish, device=context.device)


class CaseItem(pytest.Item):
    def __init__(self, *, finish: Callable[[], Outcome], device: str = "", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._finish, self._device = finish, device

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def runtest(self) -> None:
        outcome = self._finish()
        self.user_properties += [("ran on", self._device)] if self._device else []
        self.user_properties += [("note", note) for note in outcome.notes]
        if outcome.status in ("skip", "xfail"):
            getattr(pytest, outcome.status)(printable(outcome.message))
        if outcome.status != "pass":
            pytest.fail(printable(outcome.message), pytrace=False)
