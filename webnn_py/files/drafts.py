"""Files that take their places only once they have been read back and found good."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir

from webnn_py.errors import DataError
from webnn_py.files.access import atomic_write, copy_permissions, is_stream

_folders: set[Path] = set()


@contextmanager
def drafted(paths: Sequence[Path]) -> Iterator[Path]:
    """Gives a path in a hidden folder, with the name of the first file. The others are to be
    written beside it. They replace `paths` if the block ends without an error."""
    first = paths[0]
    near = Path(gettempdir(), first.name) if is_stream(first) else Path(os.path.realpath(first))
    folder = next(filter(os.path.exists, near.parents), near) / f".{os.urandom(8).hex()}.part"
    _folders.add(folder)
    try:
        with _writing(first):
            # On Windows, the files would keep the folder's closed access list when they leave it.
            folder.mkdir(0o777 if os.name == "nt" else 0o700)
        try:
            yield folder / first.name
        except DataError as error:
            raise DataError(str(error).replace(str(folder / first.name), str(first))) from None
        for path in reversed(paths):
            with _writing(path):
                _move(folder / path.name, path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _folders.discard(folder)


def remove_drafts() -> None:
    """For a process that is about to exit without leaving its blocks."""
    for folder in list(_folders):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"{path}: cannot be written: {error.strerror or error}") from None


def _move(draft: Path, path: Path) -> None:
    if is_stream(path) or path.is_symlink():  # A link may lead to another disk.
        with draft.open("rb") as source, atomic_write(path) as file:
            shutil.copyfileobj(source, file)
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        copy_permissions(target.stat(), draft)
    draft.replace(target)
