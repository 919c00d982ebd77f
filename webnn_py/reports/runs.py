"""What every report of a run says once, although it holds for several devices or cases."""

from collections import Counter, defaultdict

from webnn_py.conformance.cases import Result, Run


def grouped_problems(run: Run) -> list[tuple[Result, list[str]]]:
    """Each result that is no pass, with all the devices that agree on it."""
    groups = defaultdict(list)
    for result in run.results:
        if (status := result.outcome.status) != "pass":
            groups[status, result.file, result.name, result.outcome.message].append(result)
    return [(alike[0], [result.device for result in alike]) for alike in groups.values()]


def counted_notes(run: Run) -> Counter[str]:
    """How many cases have each note. Notes are about the tables, so one device tells."""
    results = run.on_device(next(iter(run.devices)))
    return Counter(note for result in results for note in set(result.outcome.notes))
