"""A slow, obvious WebNN that writes the tables in wpt_cases/: `python -m tests.oracle`.

It shares no code with the product and uses no array library. Each operator is computed with
plain loops over integers, fractions or 320-bit floats, and rounded once. A family's module holds
its operators, their WPT tolerances and its cases.
"""

import importlib
import json
import pkgutil
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "wpt_cases"
# Importing a family registers its operators.
_MODULES = {
    module.name: importlib.import_module(f".{module.name}", __name__)
    for module in pkgutil.iter_modules(__path__)
    if module.name != "__main__"
}
FAMILIES = {name: module for name, module in _MODULES.items() if hasattr(module, "cases")}


def tables():
    """The text of every table by file name, one case a line."""
    return {f"{name}.json": _text(family) for name, family in FAMILIES.items()}


def _text(family):
    lines = (json.dumps(case, separators=(",", ":"), allow_nan=False) for case in family.cases())
    return '{"source": "python -m tests.oracle", "tests": [\n' + ",\n".join(lines) + "\n]}\n"
