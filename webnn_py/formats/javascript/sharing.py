"""Pieces of source code that differ only in their numbers, written once."""

import re
from collections.abc import Sequence
from typing import NamedTuple

# A string is matched too, so that the digits in users' names stay as they are.
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![\w.])(?P<number>-?\d[\w.+-]*)')


class Source(NamedTuple):
    """`around` has the text before, between and after the numbers."""

    around: tuple[str, ...]
    numbers: tuple[str, ...]


def split_at_numbers(code: str) -> Source:
    found = [match for match in _TOKEN.finditer(code) if match["number"]]
    starts = [0, *(match.end() for match in found)]
    ends = [*(match.start() for match in found), len(code)]
    around = tuple(code[start:end] for start, end in zip(starts, ends, strict=True))
    return Source(around, tuple(match[0] for match in found))


def shared_code(
    around: Sequence[str], rows: Sequence[Sequence[str]]
) -> tuple[str, list[list[str]]]:
    """The code, with `n[i]` where the rows of numbers differ, and the `n` of each row."""
    places: dict[tuple[str, ...], int] = {}
    code = [around[0]]
    for column, after in zip(zip(*rows, strict=True), around[1:], strict=True):
        differs = len(set(column)) > 1
        code += [f"n[{places.setdefault(column, len(places))}]" if differs else column[0], after]
    return "".join(code), [[column[row] for column in places] for row in range(len(rows))]
