"""Every pass keeps the meaning of random graphs, and their state, labels and origins."""

from collections import Counter
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from tests.helpers.drawn import assert_same, drawn
from tests.helpers.motifs import MOTIFS, motif_graph, named
from webnn_py.adaptation.epsilons import with_epsilons
from webnn_py.adaptation.halving import halved as with_halves
from webnn_py.adaptation.integer_sums import with_float_sums
from webnn_py.adaptation.logarithms import with_stable_logarithms
from webnn_py.adaptation.masks import with_masks
from webnn_py.adaptation.rescaling import rescaled
from webnn_py.adaptation.scaling import equations_of
from webnn_py.devices.cpu import REFERENCE
from webnn_py.devices.local import CPU_ENGINE
from webnn_py.evaluation.intervals import Interval
from webnn_py.evaluation.program import Program
from webnn_py.evaluation.ranges import Ranges
from webnn_py.evaluation.subjects import folded
from webnn_py.graph.nodes import NO_ORIGIN
from webnn_py.legalization.fitting import Fitter
from webnn_py.legalization.retyping import with_edge_types, with_types
from webnn_py.legalization.tidying import tidied
from webnn_py.operators import OPERATORS
from webnn_py.runtime.rewrites import NUMPY_PASSES, TORCH_PASSES, after_passes
from webnn_py.runtime.rewrites.joining import with_patterns_joined

SEEDS = range(3 * len(MOTIFS))
# The rules of one pass find what those before it have made.
PASSES = {
    "simplifying": NUMPY_PASSES[:1],
    "recognizing": NUMPY_PASSES[:2],
    "numpy": NUMPY_PASSES,
    "torch": TORCH_PASSES,
}


def arrays_of(graph, inputs):
    """Every value on `reference`, which lacks only the fused operators."""
    live = {v: inputs[name].astype(v.descriptor.type.dtype) for name, v in graph.inputs.items()}
    live |= {value: value.data for value in graph.constants}
    for node in graph.nodes:
        operands = [x if x is None else x.copy() for x in node.arrays(live)]  # Chains overwrite.
        if node.op.name == "dense":  # Only torch has a kernel for it.
            results = [operands[0] @ operands[1] + operands[2]]
        else:
            engine = REFERENCE.engine if node.op.name in OPERATORS else CPU_ENGINE
            results = engine.compute(node, operands)
        live.update(zip(node.outputs, results, strict=True))
    return live


def assert_kept(old, new, inputs, tolerance=None, inner_values=True):
    """Gives the number of nodes that the pass took away, added or changed."""
    expected, actual = arrays_of(old, inputs), arrays_of(new, inputs)
    assert (list(new.inputs), list(new.outputs)) == (list(old.inputs), list(old.outputs))
    for name, value in old.outputs.items():
        assert_same(actual[new.outputs[name]], expected[value], name, tolerance)
    tensors = {value.origin: x for value, x in expected.items()}
    for value, x in actual.items():
        if value.origin and inner_values:
            assert_same(x, tensors[value.origin], value.origin, tolerance)
    assert all(value.origin for value in new.outputs.values())
    assert all(new.inputs[name].origin == value.origin for name, value in old.inputs.items())

    assert (new.absent, new.state.keys()) == (old.absent, old.state.keys())
    for name, x in old.state.items():
        wanted = x.astype(new.inputs[name].descriptor.data_type)
        np.testing.assert_array_equal(new.state[name], wanted, strict=True)

    for place, node in enumerate(new.nodes):
        assert node.index == place
        if node.origin == NO_ORIGIN:
            assert node.label.partition("/")[0] in (*old.inputs, *old.outputs)
            continue
        own = old.nodes[node.origin.place]
        assert node.origin.in_file == own.origin.in_file
        # A mask's nodes have the label of the last node on its way.
        assert node.label.partition("/")[0] == own.label or (node.label and not inner_values)
    before, after = (Counter((n.label, n.op, n.output) for n in g.nodes) for g in (old, new))
    return (before - after).total() + (after - before).total()


def changed_graphs(transform, cases=None, **options):
    """How many of the random graphs the pass changes."""
    count = 0
    for seed, (graph, inputs) in enumerate(cases or map(motif_graph, SEEDS)):
        try:
            new = transform(graph, Random(seed))
            count += bool(assert_kept(graph, new, inputs, **options))
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    return count


def some_nodes(graph, random):
    return {node.index for node in graph.nodes if random.random() < 0.6}


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize("share", ["all", "some"])
def test_the_runtime_s_passes(name, share):
    def transform(graph, random):
        own = set(range(len(graph.nodes))) if share == "all" else some_nodes(graph, random)
        return after_passes(graph, PASSES[name], own)

    assert changed_graphs(transform) >= 10


def test_joining_patterns():
    def transform(graph, random):
        joined = with_patterns_joined(graph, lambda node: True)
        origins = (o for node in joined.nodes for o in (node.origin, *node.origin.joined))
        assert {origin.place for origin in origins} == set(range(len(graph.nodes)))
        return joined

    assert changed_graphs(transform) >= 10


def fitted(graph, random):
    lacking = {node.op.name for node in graph.nodes if random.random() < 0.4} - {"reshape"}
    highest = random.choice([3, 4, 8])

    def refusal(node):
        if node.op.name in lacking:
            return "it is missing"
        is_high = node.output.rank > highest and node.op.name != "reshape"
        return "its rank is too high" if is_high else None

    return Fitter(refusal, folded).fitted(graph)[0]


def test_fitting():
    assert changed_graphs(fitted) >= 20


def test_fitting_the_fuzzer_s_graphs():
    solutions = (drawn(seed, data_type="float32") for seed in range(40))
    assert changed_graphs(fitted, [(named(s.graph), s.inputs) for s in solutions]) >= 10


def test_tidying():
    assert changed_graphs(lambda graph, _: tidied(graph, (), lambda node: None)) >= 10


def test_tidying_leaves_untouched_nodes_apart():
    assert changed_graphs(lambda graph, _: tidied(graph, graph.nodes, lambda node: None)) == 0


def test_retyping():
    def transform(graph, random):
        return with_types(graph, {"float32": "float16", "int64": "int32"})

    def is_bounded(graph):
        return all(np.abs(v.data.astype(float)).max() < 1e4 for v in graph.constants)

    cases = [case for case in map(motif_graph, SEEDS) if is_bounded(case[0])]
    assert changed_graphs(transform, cases, tolerance=0.02) == len(cases) >= 20


def test_retyping_the_edges():
    def transform(graph, random):
        other = {"float32": "float16", "int32": "uint8"}
        return with_edge_types(graph, lambda role, name, value: other[value.descriptor.data_type])

    assert changed_graphs(transform, tolerance=0.02) == len(SEEDS)


def test_halving():
    def transform(graph, random):
        arrays = arrays_of(graph, motif_graph(0)[1])
        small = {
            node.index
            for node in graph.nodes
            if all(np.abs(arrays[v].astype(float)).max() < 1e4 for v in node.given_inputs)
        }
        half = small & some_nodes(graph, random)
        edges = {
            (role, name): random.choice(["float16", "float32"])
            for role in ("input", "output")
            for name in ("x", "h", "keep", "y")
        }
        halved = with_halves(graph, edges, half)
        types = {n.label: n.output.data_type for n in halved.nodes if n.output.type.is_float}
        floats = {node.index for node in graph.nodes if node.output.type.is_float}
        assert {place for place in floats if types[f"n{place}"] == "float16"} == half & floats
        assert halved.inputs["h"].descriptor.data_type == edges["input", "h"]
        assert halved.outputs["y"].descriptor.data_type == edges["output", "y"]
        return halved

    assert changed_graphs(transform, tolerance=0.02) == len(SEEDS)


def random_exponents(graph, random):
    """They meet each node's equations, and are otherwise near random numbers."""
    program = Program()
    for value in graph.inputs.values():
        program.require([(value, 1)])
    for node in graph.nodes:
        for equation in equations_of(node):
            program.require(equation)
            for site, _ in equation:
                wanted = random.randint(-4, 4)
                program.charge([(site, 1)], wanted, 1)
                program.charge([(site, -1)], -wanted, 1)
    return program.solve(-8, 8)


def test_rescaling():
    for seed in SEEDS:
        graph, inputs = motif_graph(seed)
        exponents = random_exponents(graph, Random(seed))
        scaled = rescaled(graph, exponents)
        assert assert_kept(graph, scaled, inputs, inner_values=False)
        tensors = {value.origin: x for value, x in arrays_of(graph, inputs).items()}
        arrays = arrays_of(scaled, inputs)
        for value in (value for node in scaled.nodes for value in node.outputs):
            if not value.origin:  # A logarithm, before its constant is added.
                continue
            x, original = arrays[value].astype(float), tensors[value.origin].astype(float)
            ratio = np.abs(x).max() / np.abs(original).max() if original.any() else 1
            assert_same(np.float32(x / 2.0 ** round(np.log2(ratio))), np.float32(original), seed)


def test_masks():
    count = 0
    for seed in SEEDS:
        graph, inputs = motif_graph(seed)
        ranges = Ranges()
        for value, x in arrays_of(graph, inputs).items():
            ranges.note(value, x)
        everything = set(range(len(graph.nodes)))
        masked = with_masks(graph, everything, ranges, {"keep": Interval(0, 1, True)}).graph
        assert all(np.abs(v.data.astype(float)).max() < 2**16 for v in masked.constants)
        count += bool(assert_kept(graph, masked, inputs, inner_values=False))
    assert count >= 5


@pytest.mark.parametrize("is_thorough", [False, True])
def test_stable_logarithms(is_thorough):
    def transform(graph, random):
        return with_stable_logarithms(graph, some_nodes(graph, random), is_thorough)[0]

    assert changed_graphs(transform) >= 5


def test_float_sums():
    def transform(graph, random):
        return with_float_sums(graph, some_nodes(graph, random))[0]

    assert changed_graphs(transform) >= 5


def test_epsilons():
    """Those of 0.25 become 0.5, in the chosen nodes alone."""

    def raised(node):
        if hasattr(node.op, "epsilon"):
            return replace(node, op=replace(node.op, epsilon=0.5))
        if node.op.name == "add" and (last := node.inputs[1]).descriptor.shape == ():
            at_least = replace(last, data=np.asarray(np.maximum(last.data, np.float32(0.5))))
            return replace(node, inputs=(node.inputs[0], at_least))
        return node

    count = 0
    for seed in SEEDS:
        graph, inputs = motif_graph(seed)
        half = some_nodes(graph, Random(seed))
        guarded, changes = with_epsilons(graph, half, 0.5)
        nodes = tuple(raised(node) if node.index in half else node for node in graph.nodes)
        assert assert_kept(replace(graph, nodes=nodes), guarded, inputs) == 0
        count += len(changes)
    assert count >= 10
