"""A slow, obvious WebNN that writes the tables in wpt_cases/: `python -m tests.oracle`.

It shares no code with the product and uses no array library. Each operator is computed with
plain loops over integers, fractions or 320-bit floats, and rounded once. A family's module holds
its operators, their WPT tolerances and its cases.
"""

import json
from pathlib import Path

from . import (
    activations,
    binary,
    conversion,
    convolution,
    indexing,
    logical,
    matrices,
    movement,
    normalization,
    pooling,
    recurrent,
    reductions,
    resampling,
    subgraphs,
    unary,
)

FOLDER = Path(__file__).resolve().parents[2] / "wpt_cases"
FAMILIES = (
    activations,
    binary,
    conversion,
    convolution,
    indexing,
    logical,
    matrices,
    movement,
    normalization,
    pooling,
    recurrent,
    reductions,
    resampling,
    subgraphs,
    unary,
)


def tables():
    """The text of every table by file name, one case a line."""
    return {f"{family.__name__.rpartition('.')[2]}.json": _text(family) for family in FAMILIES}


def _text(family):
    lines = (json.dumps(case, separators=(",", ":"), allow_nan=False) for case in family.cases())
    return '{"source": "python -m tests.oracle", "tests": [\n' + ",\n".join(lines) + "\n]}\n"
