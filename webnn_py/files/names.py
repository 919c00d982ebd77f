"""Paths and other words as people read them, on any system."""

import os
import re
import shlex
import subprocess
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
    # The space makes it quote every word.
    quoted = subprocess.list2cmdline([f" {word}"]).replace('" ', '"', 1)
    # Quotes do not keep cmd.exe from reading a variable, and carets work only outside them.
    return re.sub(r'[%"&|<>^()]', r"^\g<0>", quoted) if re.search('[%"]', word) else quoted
