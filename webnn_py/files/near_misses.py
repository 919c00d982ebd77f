"""Naming the cause when a typed or pasted document is almost right."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from json import JSONDecodeError
from typing import Any

IN_QUOTES = re.compile(r"""\s*["'`]\s*\{""")
REMOVE_QUOTES = (
    "the JSON is wrapped in quotes, as a console prints a string; remove them and any "
    "backslashes before inner quotes, or take it from the console with copy(JSON.stringify(...))"
)
# By what the parser stopped at.
_SLIPS = {
    r"//|/\*|#": "a comment; JSON has none",
    r"```": "a Markdown code fence; remove that line",
    r"'": 'single quotes; JSON needs straight double quotes (")',
    r"[\u2018-\u201f]": 'curly quotes; JSON needs straight double quotes (")',
    r"[A-Za-z_]\w*\s*:": "a key without quotes",
    r"True|False|None|undefined|nan|inf": "a word that JSON lacks; it has true, false and null",
    r"\.\.\.|\u2026": "an ellipsis, as if it was copied from a shortened display",
}


def suggestion(name: object, known: Iterable[object], cutoff: float = 0.6) -> str:
    """The end of a message with the known name nearest to `name`, in any letter case, or ""."""
    spellings = {word.lower(): word for word in known if isinstance(word, str)}
    typed = unicodedata.normalize("NFKC", name[:100]).lower() if isinstance(name, str) else ""
    close = difflib.get_close_matches(typed, spellings, 1, cutoff)
    return f"; did you mean {spellings[close[0]]!r}?" if close else ""


def explain_syntax(error: JSONDecodeError) -> JSONDecodeError:
    """The parser's error in the words of whoever typed the text."""
    text, at = error.doc, error.pos
    before, rest = text[:at].rstrip(), text[at : at + 200]
    # Python 3.13 points at a trailing comma, and earlier ones at the bracket after it.
    if "trailing comma" in error.msg or (before.endswith(",") and rest.startswith(("]", "}"))):
        return JSONDecodeError("a trailing comma; remove it", text, text.rindex(",", 0, at + 1))
    slips = [cause for pattern, cause in _SLIPS.items() if re.match(pattern, rest)]
    if not rest:
        cause = "the file ends too early" if before else "the file is empty"
    elif slips:
        cause = slips[0]
    elif error.msg.startswith("Invalid \\"):
        cause = "a lone backslash; write it twice, or use / in a path"
    elif not rest[0].isascii():
        name = unicodedata.name(rest[0], "without a name").lower()
        cause = f"the character U+{ord(rest[0]):04X} ({name})"
    else:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
    return JSONDecodeError(cause, text, at)


def explain_breach(error: Any) -> str:
    """The message of jsonschema's error, with the likely spelling of a wrong word."""
    found, wanted, hints = error.instance, error.validator_value, []
    if error.validator == "enum":
        hints = [suggestion(found, wanted)]
    elif error.validator in ("required", "additionalProperties"):
        known = error.schema.get("properties", {})
        absent = [key for key in (wanted or known) if key not in found]
        near = {key: suggestion(key, absent, 0.7) for key in list(found)[:50] if key not in known}
        hints = [f"; it has {key!r:.100}{hint}" for key, hint in near.items() if hint]
    return str(error.message) + "".join(hints[:1])
