"""From what each operator showed to the fewest entries of a profile that fit them all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from webnn_py.devices.npu.arithmetic import Rounding, family_of
from webnn_py.graph.names import camel_case
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import ANY
from webnn_py.probing.fitting import Fit, all_roundings


class Entry(NamedTuple):
    # "*", a family or an operator.
    key: str
    rounding: Rounding
    # What it adds to the more general entries.
    changes: dict[str, Any]
    # The operators that showed it, and the settings that they left open.
    operators: list[str]
    open: list[str]


def entries_for(fits: Mapping[str, Fit], data_type: str) -> list[Entry]:
    order = all_roundings(data_type)
    fitting = {name: set(fit.roundings) for name, fit in fits.items() if fit.roundings}

    def best(names: Iterable[str], general: Rounding) -> Rounding:
        """The one that fits most of them, and of those the nearest to the general one."""
        votes = Counter(rounding for name in names for rounding in fitting[name])
        return min(order, key=lambda one: (-votes[one], len(one.changes_from(general))))

    def entry(key: str, rounding: Rounding, general: Rounding) -> Entry:
        names = shown[key]
        alike = set(order).intersection(*(fitting[name] for name in names))
        changes = rounding.changes_from(general)
        return Entry(key, rounding, changes, names, _open(alike, rounding, names))

    families: dict[str, list[str]] = defaultdict(list)
    for name in fitting:
        families[family_of(OPERATORS[name])].append(name)
    chosen = {ANY: (usual := best(fitting, order[0]), order[0])}
    shown: dict[str, list[str]] = defaultdict(list)
    for family, names in families.items():
        common = best(names, usual)
        # One odd operator says nothing of its kin, of which some may not have run.
        gain = sum((common in fitting[name]) - (usual in fitting[name]) for name in names)
        if gain < min(2, len(names)):
            common = usual
        if common != usual:
            chosen[family] = common, usual
        for name in names:
            if common not in fitting[name]:
                chosen[name] = best([name], common), common
            shown[name if name in chosen else family if family in chosen else ANY].append(name)
    return [entry(key, *pair) for key, pair in chosen.items()]


def _open(alike: set[Rounding], chosen: Rounding, names: list[str]) -> list[str]:
    """The settings that fit either way, unless they could change nothing for these operators."""
    operators = [OPERATORS[name] for name in names]
    keys = set(Rounding.__match_args__)
    if not any(operator.sums for operator in operators):
        keys.remove("accumulator")
    if all(operator.selects for operator in operators):  # One rounding is as good as the other.
        keys -= {"operands", "results"}
    if chosen.narrowest == "float32":
        keys.remove("rounding")
    differing = (
        key for key in Rounding.__match_args__ if len({getattr(r, key) for r in alike}) > 1
    )
    return [camel_case(key) for key in differing if key in keys]
