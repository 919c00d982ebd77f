"""What a command reads and what it writes, which must never be the same file."""

import os
import stat
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path


class OverwriteRefusal(Exception):
    """It ends the command. So it is no `WebNNError`, which may cost only one case or one call."""

    def __init__(self, output: Path, source: Path, role: str) -> None:
        alias = "" if output == source else f", {source}"
        super().__init__(f"{output}: would overwrite {role}{alias}; choose another name")


@dataclass
class _Ledger:
    read: dict[Hashable, tuple[Path, str]] = field(default_factory=dict)
    reserved: dict[Hashable, Path] = field(default_factory=dict)


_ledgers: list[_Ledger] = []


@contextmanager
def guarded_files() -> Iterator[None]:
    """Within this, no file is both read and written, whichever comes first."""
    _ledgers.append(_Ledger())
    try:
        yield
    finally:
        _ledgers.pop()


def identity_of(path: Path) -> Hashable | None:
    """The same for all names of one file. A pipe or a device has none, as it holds nothing."""
    # A write makes the missing folder of `new/../x`, and so reaches x.
    name = os.path.normcase(os.path.realpath(path))
    try:
        status = os.stat(path if os.path.exists(path) else name)
    except OSError:
        return name
    if not stat.S_ISREG(status.st_mode):
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else name


def note_reading(path: Path, role: str = "a file that this command reads") -> None:
    if _ledgers and os.path.isfile(path):
        ledger, identity = _ledgers[-1], identity_of(path)
        ledger.read.setdefault(identity, (path, role))
        if identity in ledger.reserved:
            raise OverwriteRefusal(ledger.reserved[identity], path, role)


def note_writing(path: Path) -> None:
    if _ledgers and (identity := identity_of(path)):
        ledger = _ledgers[-1]
        if identity in ledger.read:
            raise OverwriteRefusal(path, *ledger.read[identity])
        ledger.reserved[identity] = path
