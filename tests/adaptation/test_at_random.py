"""Random graphs under random limits are adapted rightly, or refused clearly."""

import json
import os
import re
from collections import Counter
from random import Random

import pytest

from tests.helpers.drawn import assert_same, drawn
from webnn_py import NotSupportedError, adapt, check, ml
from webnn_py.api.context import build_on

GRAPHS = int(os.environ.get("WEBNN_TEST_GRAPHS", 150))
ROLES = "input", "constant", "output"


def random_limits(random, used):
    """Without some operators, types and ranks, above all those that the graph has."""
    limits = ml.create_context().op_support_limits()
    types = limits["input"]["dataTypes"]
    missing = {name for name in types if name != "float32" and random.random() < 0.12}
    highest = random.choice([4, 5, 8])
    for name in [name for name, entry in limits.items() if isinstance(entry, dict)]:
        if name not in ROLES and random.random() < (0.25 if name in used else 0.04):
            del limits[name]
            continue
        own = {t for t in types if name in used and random.random() < 0.2}
        rank = random.choice([highest, 3]) if name in used and name != "reshape" else highest
        rank = 8 if name in (*ROLES, "reshape") else rank
        for row in [limits[name]] if name in ROLES else limits[name].values():
            row["dataTypes"] = [t for t in row["dataTypes"] if t not in missing | own]
            ranks = row["rankRange"]
            ranks["max"] = max(min(ranks["max"], rank), ranks["min"])
    return limits


def outcome(seed, path):
    solution, cpu = drawn(seed), ml.create_context()
    used = {node.op.name for node in solution.graph.nodes}
    path.write_text(json.dumps(random_limits(Random(seed), used)))
    context, graph = ml.create_context(device_type=f"npu:{path}"), build_on(cpu, solution.graph)
    try:
        result = adapt(graph, context, solution.inputs)
    except NotSupportedError as error:
        assert check(graph, context), error
        assert re.match(r"no change .*\n  \w+.*: ", str(error))
        return "refused"
    assert check(result.graph, context) == []
    assert bool(result.to_dict()["changes"]) >= bool(check(graph, context))
    types = {name: x.data_type for name, x in result.graph.inputs.items()}
    inputs = {name: x.astype(types[name]) for name, x in solution.inputs.items()}
    outputs = context.compute(result.graph, inputs)
    is_half = any(x.dtype == "float16" for x in (*solution.arrays.values(), *outputs.values()))
    is_half |= any(change["kind"] == "float16" for change in result.to_dict()["changes"])
    for name, y in solution.expected.items():
        assert_same(outputs[name], y, tolerance=0.01 if is_half else None)
    return "adapted" if result.to_dict()["changes"] else "unchanged"


@pytest.mark.parametrize("part", range(2))
def test_random_graphs_under_random_limits(part, tmp_path):
    counts = Counter()
    for seed in range(part, GRAPHS, 2):
        try:
            counts[outcome(seed, tmp_path / f"{seed}.json")] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    print(dict(counts))
    assert counts["adapted"] > counts["refused"]
