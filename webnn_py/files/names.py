"""Paths and other words as people read them, on any system."""

import os
import re
import shlex
import sys
from collections.abc import Iterable


def short_names(files: Iterable[str]) -> dict[str, str]:
    """Each file without the folder that all have in common. On several drives there is none."""
    paths = {file: os.path.abspath(file) for file in files}
    try:
        folder = os.path.commonpath(list(map(os.path.dirname, paths.values())))
    except ValueError:
        return paths
    return {file: os.path.relpath(path, folder) for file, path in paths.items()}


def command_line(words: Iterable[str]) -> str:
    """To paste into this system's shell, which on Windows is cmd.exe."""
    return " ".join(map(_for_cmd if sys.platform == "win32" else shlex.quote, words))


def _for_cmd(word: str) -> str:
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Backslashes before a quote are doubled, and so is a quote. Quotes do not stop a variable from
    # being read, but no variable has them in its name.
    pieces = (re.sub(r'(\\+)(?="|$)', r"\1\1", x).replace('"', '""') for x in word.split("%"))
    return "%".join(f'"{piece}"' for piece in pieces)
