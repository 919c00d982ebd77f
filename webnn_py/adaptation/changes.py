"""What `adapt` did to one place of a graph, and why."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from webnn_py.devices.device import Device
from webnn_py.errors import printable
from webnn_py.graph.nodes import Node

_MAX_NAMED = 3


class Change(NamedTuple):
    kind: str
    # An operator, "input" or "output", or nothing if the change is alike for all.
    subject: str
    words: str
    reason: str
    place: str
    # Set on a change of another kind that rests on measured ranges all the same.
    is_measured: bool = False


def place_of(node: Node[Any]) -> str:
    return node.label or f"{node.op.name} #{node.origin.place}"


def title_of(device: Device) -> str:
    """As the user named it. Every profile's own name is just "npu"."""
    return printable(device.description.partition(": ")[0])


def some_of(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f", and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def grouped_changes(changes: Iterable[Change]) -> list[dict[str, Any]]:
    places = defaultdict(list)
    for *cause, place, _ in changes:
        places[tuple(cause)].append(place)
    kinds = list(dict.fromkeys(kind for kind, *_ in places))
    return [
        {
            "kind": kind,
            "change": f"{subject}: {words}" if subject else words,
            "reason": reason,
            "count": len(names),
            "places": names,
        }
        for (kind, subject, words, reason), names in sorted(
            places.items(), key=lambda group: kinds.index(group[0][0])
        )
    ]
