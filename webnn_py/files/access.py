"""Opening files within a limit on their size, and replacing them whole."""

import errno
import io
import json
import os
import select
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from webnn_py.errors import DataError
from webnn_py.files.guard import identity_of, note_reading, note_writing

MAX_TEXT_BYTES = 256 * 2**20
PIPE_WAIT_SECONDS = 5
_PIECE = 2**20


def too_large(path: Path, limit: int) -> DataError:
    size = f"{limit >> 30} GiB" if limit >= 2**30 else f"{limit >> 20} MiB"
    return DataError(f"{path}: larger than the limit of {size}")


def is_closed_pipe(error: OSError) -> bool:
    """Windows says that writing to one is an invalid argument."""
    return error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL)


@contextmanager
def open_binary(path: Path, limit: int, *, or_pipe: bool = False) -> Iterator[BinaryIO]:
    """Open an ordinary file of at most `limit` bytes. Whoever takes a pipe must count its bytes."""
    note_reading(path)
    try:
        is_pipe = path.is_fifo()
        if path.is_char_device() or path.is_block_device() or (is_pipe and not or_pipe):
            raise DataError(f"{path}: is a {'pipe' if is_pipe else 'device'}, not a file")
        if path.stat().st_size > limit:
            raise too_large(path, limit)
        may_block = is_pipe and sys.platform != "win32"  # There a pipe exists only with its writer.
        with open(path, "rb", opener=_open_pipe if may_block else None) as file:
            if may_block:
                _await_writer(file, path)
            yield file
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror or error}") from None


def _open_pipe(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)  # A plain open waits for a writer for ever.


def _await_writer(pipe: io.BufferedReader, path: Path) -> None:
    """A writer that has come may take as long as it needs."""
    select.select([pipe], [], [], PIPE_WAIT_SECONDS)
    os.set_blocking(pipe.fileno(), True)
    if not pipe.peek(1):
        raise DataError(f"{path}: is a pipe that nothing writes to")


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with any kind of line end."""
    with open_binary(path, MAX_TEXT_BYTES, or_pipe=True) as file:
        # One read of the limit would reserve that much memory for the smallest file.
        pieces = list(islice(iter(lambda: file.read(_PIECE), b""), MAX_TEXT_BYTES // _PIECE + 1))
    if sum(map(len, pieces)) > MAX_TEXT_BYTES:
        raise too_large(path, MAX_TEXT_BYTES)
    content = b"".join(pieces)
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeDecodeError as error:
        place = f"line {error.object.count(10, 0, error.start) + 1}"
        raise DataError(f"{path}: {place}: not UTF-8; save the file as UTF-8") from None


def reserve(*outputs: Path | None) -> None:
    """A command names its outputs first, so that a clash with an input ends it before the work."""
    named: dict[Hashable, Path] = {}
    for path in filter(None, outputs):
        if (identity := identity_of(path)) in named:
            raise DataError(f"{path}: two outputs would go to this file; give each its own name")
        named |= {identity: path} if identity else {}
        note_writing(path)


def check_companion(companion: Path, output: Path, marks: Callable[[int], list[str]]) -> None:
    """Nobody named the companion, so an older one is replaced only if it belongs to the older
    output. `marks` gives the texts by which an output refers to a companion of some size."""
    reserve(output, companion)
    old_output, old = (Path(os.path.realpath(path)) for path in (output, companion))
    size = os.path.isfile(old) and os.path.getsize(old)
    if size and not _holds(old_output, marks(size)):
        raise DataError(
            f"{output}: its weights would overwrite {companion}, which does not belong to an "
            f"earlier {output.name}; choose another name"
        )


def _holds(path: Path, marks: list[str]) -> bool:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_TEXT_BYTES:
            content = path.read_bytes()
            return all(os.fsencode(mark) in content for mark in marks)
    return False


def is_stream(path: Path) -> bool:
    """A pipe or /dev/stdout cannot be replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once it is whole. Makes missing folders."""
    note_writing(path)
    try:
        if is_stream(path):
            with path.open("wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.urandom(8).hex()}.part")
        old = target.stat() if target.exists() else None
        try:
            # Whoever opens the draft before its mode is set could read on, so it starts closed.
            with open(draft, "xb", opener=partial(os.open, mode=0o200 if old else 0o666)) as file:
                if old:
                    copy_permissions(old, draft)
                yield file
                length = file.tell()
            if draft.stat().st_size < length:  # numpy writes through C, and misses a failed flush.
                raise OSError("there is no room for all of it")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"{path}: cannot be written: {error.strerror or error}") from None


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"{folder}: cannot be made: {error.strerror}") from None


def copy_permissions(old: os.stat_result, draft: Path) -> None:
    if sys.platform == "win32":  # Its one mode is read-only, and such a draft could not be removed.
        return
    with suppress(OSError):  # Only its members may choose a group, and only root an owner.
        os.chown(draft, -1, old.st_gid)
        os.chown(draft, old.st_uid, -1)
    has_same_group = draft.stat().st_gid == old.st_gid
    with suppress(PermissionError):  # Some file systems have no modes.
        draft.chmod(old.st_mode & (0o777 if has_same_group else 0o707))
