"""Rewrite wpt_cases/."""

from . import FOLDER, tables

for name, text in tables().items():
    (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
