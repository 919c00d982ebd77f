"""A run on the terminal: a table of files by devices, what needs attention, and the totals."""

from collections import Counter
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from webnn_py.conformance.cases import STATUSES, Result, Run, Status, count_statuses
from webnn_py.errors import printable
from webnn_py.files import short_names
from webnn_py.reports.runs import counted_notes, grouped_problems

_STYLES = {"pass": "green", "fail": "red", "error": "red", "skip": "yellow", "xfail": "yellow"}
_WORDS = {
    "pass": "passed",
    "fail": "failed",
    "error": "in error",
    "skip": "skipped",
    "xfail": "failed as expected",
}


def plain(text: str, style: str = "") -> Text:
    """Text in which neither markup nor control characters take effect."""
    return Text(printable(text), style)


def print_line(console: Console, heading: str, style: str, text: str) -> None:
    """One line that is never wrapped, so that it can be searched for."""
    console.print(Text.assemble(plain(heading, style), " ", plain(text)), soft_wrap=True)


def print_run(run: Run, console: Console) -> None:
    """Everything but the bad files, which the command reports as it meets them."""
    console.print(_matrix(run))
    _print_notes(run, console)
    _print_cases(run, console)
    for device, description in run.devices.items():
        results = run.on_device(device)
        counts = count_statuses(results)
        totals = ", ".join(f"{counts[s]} {_WORDS[s]}" for s in STATUSES if counts[s] or s == "pass")
        if fell_back := sum(bool(result.outcome.fallbacks) for result in results):
            totals += f"; nodes fell back in {fell_back}"
        print_line(console, f"{device}:", _style(counts), f"{totals} ({description})")


def _matrix(run: Run) -> Table:
    groups = run.by_file_and_device()
    columns = [Column(plain(name), justify="right", overflow="fold") for name in run.devices]
    table = Table(Column("File", overflow="fold"), *columns, box=box.SIMPLE_HEAD)
    for file, name in short_names(file for file, _ in groups).items():
        table.add_row(plain(name), *(_cell(groups[file, device]) for device in run.devices))
    return table


def _cell(results: Sequence[Result]) -> Text:
    counts = count_statuses(results)
    if results[0].name is None:
        return Text("bad file" if counts["error"] else "skipped", _style(counts))
    return Text(f"{counts['pass']}/{len(results)}", _style(counts))


def _style(counts: Counter[Status]) -> str:
    if counts["fail"] or counts["error"]:
        return "red"
    return "green" if counts["pass"] == counts.total() else "yellow"


def _print_notes(run: Run, console: Console) -> None:
    for note, count in sorted(counted_notes(run).items()):
        print_line(console, "note:", "cyan", note + (f" ({count} cases)" if count > 1 else ""))


def _print_cases(run: Run, console: Console) -> None:
    """A line for each case that did not pass; devices that agree share it."""
    for result, devices in grouped_problems(run):
        if not result.is_bad_file:
            file, status = result.file, result.outcome.status
            case = "" if result.name is None else f": {result.name} [{', '.join(devices)}]"
            cause = result.outcome.message.removeprefix(f"{file}: ")
            print_line(console, status.upper(), _STYLES[status], f"{file}{case}: {cause}")
