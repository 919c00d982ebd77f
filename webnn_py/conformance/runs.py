"""A whole run of the harness, as every report sees it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from webnn_py.conformance.cases import Result, Status


@dataclass(frozen=True)
class Run:
    """`devices` maps each name that was asked for to what really ran."""

    devices: Mapping[str, str]
    results: Sequence[Result]

    @property
    def has_cases(self) -> bool:
        return any(result.name is not None for result in self.results)

    @property
    def has_bad_files(self) -> bool:
        return any(result.is_bad_file for result in self.results)

    @property
    def has_failures(self) -> bool:
        return any(result.outcome.status in ("fail", "error") for result in self.results)

    def on_device(self, device: str) -> list[Result]:
        return [result for result in self.results if result.device == device]

    def by_file_and_device(self) -> dict[tuple[str, str], list[Result]]:
        groups = defaultdict(list)
        for result in self.results:
            groups[result.file, result.device].append(result)
        return dict(groups)


def count_statuses(results: Iterable[Result]) -> Counter[Status]:
    return Counter(result.outcome.status for result in results)
