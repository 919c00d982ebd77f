"""Reading and writing users' files, with errors that name the file, the place and the cause."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from webnn_py.errors import DataError

MAX_TEXT_LENGTH = 256 * 2**20
_MAX_CAUSE_LENGTH = 240


def data_error(path: Path, place: Iterable[str | int], cause: str) -> DataError:
    """An error at a place in a document, written as in `tests[2].graph.inputs`."""
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    if len(cause) > _MAX_CAUSE_LENGTH:
        cause = f"{cause[: _MAX_CAUSE_LENGTH // 3]} ... {cause[-2 * _MAX_CAUSE_LENGTH // 3 :]}"
    return DataError(f"{path}: {steps.removeprefix('.') or 'top level'}: {cause}")


def read_text(path: Path) -> str:
    """The text of a UTF-8 file."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            # One read of the limit would reserve that much memory for the smallest file.
            pieces = islice(iter(lambda: file.read(2**20), ""), (MAX_TEXT_LENGTH >> 20) + 1)
            text = "".join(pieces)
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: byte {error.start}: not UTF-8; save the file as UTF-8") from None
    if len(text) > MAX_TEXT_LENGTH:
        raise DataError(f"{path}: larger than the limit of {MAX_TEXT_LENGTH >> 20} MiB")
    return text


def read_json(path: Path) -> Any:
    """The document in a JSON file."""
    text = read_text(path)
    try:
        return json.loads(text, parse_int=_parse_integer)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise DataError(f"{path}: {place}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise DataError(f"{path}: its arrays or objects are nested too deeply") from None
    except ValueError:
        raise DataError(f"{path}: an integer in it has too many digits") from None


def _parse_integer(text: str) -> float:
    return -0.0 if text == "-0" else int(text)


def check_schema(document: Any, schema: Mapping[str, Any], path: Path) -> None:
    """Raise a DataError for the first place where a document breaks a JSON Schema."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    try:
        first = next(Draft202012Validator(schema).iter_errors(document), None)
    except RecursionError:
        raise DataError(f"{path}: its arrays or objects are nested too deeply") from None
    if first is not None:
        error = best_match([first])
        raise data_error(path, error.absolute_path, error.message)


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once it is whole. Makes missing folders."""
    try:
        if path.exists() and not path.is_file():  # a pipe or /dev/stdout cannot be replaced
            with path.open("wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.urandom(8).hex()}.part")
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"{path}: cannot be written: {error.strerror}") from None
