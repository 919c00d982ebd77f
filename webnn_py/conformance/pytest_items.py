"""Tables and cases as pytest's collectors and items."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pytest

from webnn_py.api.context import MLContext, ml
from webnn_py.conformance.cases import AnyCase
from webnn_py.conformance.running import run_case
from webnn_py.conformance.suite import is_collected, is_helper_folder, read_table
from webnn_py.errors import WebNNError, printable


class TablePlugin:
    """The hooks that are registered when tables are asked for."""

    def __init__(self, devices: Iterable[str]) -> None:
        try:
            self._contexts = {name: ml.create_context(device_type=name) for name in devices}
        except WebNNError as error:
            raise pytest.UsageError(f"--webnn-device: {error}") from None

    def pytest_report_header(self) -> list[str]:
        return [f"webnn {name} = {context.device}" for name, context in self._contexts.items()]

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.File | None:
        if not is_collected(file_path) or is_helper_folder(file_path.parent.name):
            return None
        return TableFile.from_parent(parent, path=file_path, contexts=self._contexts)


class TableFile(pytest.File):
    def __init__(self, *, contexts: Mapping[str, MLContext], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._contexts = contexts

    def collect(self) -> Iterator[pytest.Item]:
        try:
            table = read_table(self.path)
        except WebNNError as error:
            # A collection error would keep the other files from running.
            yield BadFileItem.from_parent(self, name="table", message=str(error))
            return
        if table.skip_reason:
            pytest.skip(table.skip_reason, allow_module_level=True)
        for case in table.cases:
            for device, context in self._contexts.items():
                name = printable(f"{case.name}[{device}]")
                yield CaseItem.from_parent(self, name=name, case=case, context=context)


class _TableItem(pytest.Item):
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class BadFileItem(_TableItem):
    def __init__(self, *, message: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._message = message

    def runtest(self) -> None:
        pytest.fail(printable(self._message), pytrace=False)


class CaseItem(_TableItem):
    def __init__(self, *, case: AnyCase, context: MLContext, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._case, self._context = case, context
        if case.skip_reason:
            self.add_marker(pytest.mark.skip(reason=case.skip_reason))

    def runtest(self) -> None:
        outcome = run_case(self._case, self._context)
        self.user_properties += [("ran on", self._context.device)]
        self.user_properties += [("note", note) for note in outcome.notes]
        if outcome.status != "pass":
            pytest.fail(printable(outcome.message), pytrace=False)
