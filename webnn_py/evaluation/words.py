"""How reports write numbers and nodes."""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from webnn_py.graph.nodes import Node

_MAX_NAMED = 6


def number(x: float) -> str:
    """As 3,046, 0.25 or 3.4e38."""
    if 1000 <= abs(x) < 1e7:
        return f"{x:,.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{x:.3g}")


def error_text(error: float, digits: int = 2) -> str:
    return "not finite" if error >= sys.float_info.max else number(float(f"{error:.{digits}g}"))


def for_json(error: float | None) -> float | None:
    """JSON has no infinity. The largest number is past any bound too."""
    return error if error is None or math.isfinite(error) else sys.float_info.max


def name_of(node: Node[Any]) -> str:
    return f"{node.op.name} [{node.label}]" if node.label else f"{node.op.name} #{node.index}"


def identity(node: Node[Any]) -> dict[str, Any]:
    return {"index": node.index, "label": node.label, "operator": node.op.name}


def kind_of(node: Node[Any]) -> tuple[str, str]:
    """What the same node has in common from layer to layer."""
    return node.op.name, re.sub(r"[_.]?\d+", "", node.label)


def narrowing_text(narrowed: Mapping[str, Sequence[str]]) -> str:
    """`narrowed` is a device's. The operators that do most of a model's work are named first."""
    parts = []
    for data_type, operators in narrowed.items():
        names = sorted(operators, key=lambda name: name not in ("matmul", "gemm", "conv2d"))
        if len(names) > _MAX_NAMED + 1:
            names[_MAX_NAMED:] = [f"{len(names) - _MAX_NAMED} more operators"]
        listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        parts.append(f"in {data_type} for {listed}")
    return f"it computes float32 {', and '.join(parts)}; that rounding makes no kernel wrong"
