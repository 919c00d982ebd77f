"""The specification's names and ours."""

import re
from functools import cache

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


@cache
def snake_case(name: str) -> str:
    """`convTranspose2d` is `conv_transpose2d`, `gatherND` is `gather_nd`, `isNaN` is `is_nan`."""
    return _WORD_START.sub("_", name.replace("NaN", "Nan")).lower()


def camel_case(name: str) -> str:
    """The specification's name for an operand or an option."""
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
