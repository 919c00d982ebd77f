"""JSON documents: reading one, checking it against a schema, and naming a place in it."""

import json
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from webnn_py.errors import DataError, printable
from webnn_py.files import near_misses
from webnn_py.files.access import read_text

MAX_NESTING = 100
_TOO_DEEP = f"its arrays or objects are nested too deeply; the limit is {MAX_NESTING} levels"
_MAX_CAUSE_LENGTH = 280


def data_error(path: Path, place: Iterable[str | int], cause: str) -> DataError:
    """An error at a place in a document, written as in `tests[2].graph.inputs`."""
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step:.100}" for step in place)
    if len(cause) > _MAX_CAUSE_LENGTH:
        cause = f"{cause[: _MAX_CAUSE_LENGTH // 3]} ... {cause[-2 * _MAX_CAUSE_LENGTH // 3 :]}"
    return DataError(f"{path}: {steps.removeprefix('.') or 'top level'}: {cause}")


def read_json(path: Path) -> Any:
    """The document in a JSON file. A key that an object repeats gives a warning."""
    text, repeated = read_text(path), list[str]()
    if near_misses.IN_QUOTES.match(text):
        raise DataError(f"{path}: {near_misses.REMOVE_QUOTES}")

    def make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            repeated.extend(key for key, n in Counter(key for key, _ in pairs).items() if n > 1)
        return members

    try:
        document = json.loads(text, parse_int=_parse_integer, object_pairs_hook=make_object)
    except json.JSONDecodeError as error:
        slip = near_misses.explain_syntax(error)
        place = f"line {slip.lineno}, column {slip.colno}"
        raise DataError(f"{path}: {place}: not valid JSON: {slip.msg}") from None
    except RecursionError:
        raise DataError(f"{path}: {_TOO_DEEP}") from None
    except ValueError:
        raise DataError(f"{path}: an integer in it has too many digits") from None
    if repeated:
        keys = ", ".join(map(repr, dict.fromkeys(repeated)))
        message = f"{path}: duplicate key {keys:.200} in one object; only the last value counts"
        warnings.warn(printable(message), stacklevel=2)
    return document


def _parse_integer(text: str) -> float:
    return -0.0 if text == "-0" else int(text)


def check_schema(document: Any, schema: Mapping[str, Any], path: Path) -> None:
    """Raise a DataError if a document nests too deeply, or where it first breaks a JSON Schema."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    if _is_too_deep(document):
        raise DataError(f"{path}: {_TOO_DEEP}")
    if (first := next(Draft202012Validator(schema).iter_errors(document), None)) is not None:
        error = best_match([first])
        raise data_error(path, error.absolute_path, near_misses.explain_breach(error))


def _is_too_deep(document: Any) -> bool:
    level: list[Iterable[Any]] = [[document]]
    for _ in range(MAX_NESTING + 1):
        inner = [item for items in level for item in items if type(item) in (dict, list)]
        if not inner:
            return False
        level = [item.values() if type(item) is dict else item for item in inner]
    return True
