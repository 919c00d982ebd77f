"""Plant faults at random nodes of a model, and count those that `compare` blames on that node.

python -m tests.comparison.planting COUNT MODEL INPUTS.npz [NAME=SIZE]... [--seed N]

A fault counts only if it spoils an output. The model must pass on `npu:float16` once its masks are
-10,000, or the faults of float16 are left out.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np

from webnn_py.cli.models import open_model
from webnn_py.comparison.comparing import build_report
from webnn_py.devices import open_device
from webnn_py.devices.cpu import CPU
from webnn_py.devices.local import CPU_ENGINE, Assignment, LocalDevice
from webnn_py.devices.npu.arithmetic import Rounding
from webnn_py.devices.npu.device import npu_with
from webnn_py.devices.npu.engine import engine_with
from webnn_py.evaluation.criterion import Criterion
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.subjects import WideSubject
from webnn_py.formats.target import Target
from webnn_py.graph.nodes import Node, Value, part_of
from webnn_py.operators.activations import Linear
from webnn_py.operators.elementwise import Add

HALF = open_device("npu:float16")
FLUSHING = npu_with("npu", {"extends": "npu:float16", "arithmetic": {"flushSubnormals": True}})
NARROW = engine_with((Rounding("float16", "float16", "float16"),) * 3)


def followed_by(graph, label, *steps):
    """The graph with more nodes after one. A step is an operator and maybe its second operand."""
    nodes = []
    for node in graph.nodes:
        values = [*(Value(node.output) for _ in steps), node.outputs[0]]
        nodes.append(replace(node, outputs=values[:1]) if node.label == label else node)
        for place, (op, *numbers) in enumerate(steps if node.label == label else ()):
            constants = [Value(node.output.with_shape(()), np.array(x, "f")) for x in numbers]
            inputs, outputs = (values[place], *constants), (values[place + 1],)
            nodes.append(Node(op, inputs, outputs, f"planted {place}"))
    return replace(graph, nodes=tuple(replace(n, index=i) for i, n in enumerate(nodes)))


@dataclass(frozen=True, eq=False)
class Miscompiling(LocalDevice):
    """One node is a tenth off; if `when_fused`, only where an operand is computed with it."""

    label: str
    when_fused: bool

    def compile(self, graph):
        made = {value for node in graph.nodes for value in node.outputs}
        is_fused = any(n.label == self.label and made & set(n.inputs) for n in graph.nodes)
        if is_fused or not self.when_fused:
            graph = followed_by(graph, self.label, [Linear(1.1, 0)])
        return super().compile(graph)

    def stepper(self, graph):
        stepper = super().stepper(graph)
        run = stepper.run
        if not self.when_fused:
            stepper.run = lambda node, live: [
                x * np.float32(1.1) if node.label == self.label else x for x in run(node, live)
            ]
        return stepper


@dataclass(frozen=True, eq=False)
class NarrowAtOneNode(LocalDevice):
    label: str

    def assign(self, graph):
        engines = (NARROW if node.label == self.label else CPU_ENGINE for node in graph.nodes)
        return {n.index: Assignment(n, e) for n, e in zip(graph.nodes, engines, strict=True)}


def plant(kind, graph, node, largest):
    """The graph, the device, the label that is to blame, and the bound."""
    if kind in ("tolerance", "fusion"):
        device = Miscompiling("cpu", "", CPU_ENGINE, node.label, kind == "fusion")
        return graph, device, node.label, 0.01
    if kind == "accumulator":  # A few hundred terms in float16 lose less than the default bound.
        return graph, NarrowAtOneNode("cpu", "", CPU_ENGINE, node.label), node.label, 3e-4
    if kind == "cancellation":
        offset = float(np.float16(min(largest * 3000, 30_000)))
        steps = [Add(), offset], [Add(), -offset]
    else:
        wanted = {"overflow": 3e5, "underflow": 1e-7, "flushing": 4e-5}[kind]
        factor = float(2 ** np.round(np.log2(wanted / largest)))
        steps = [Linear(factor, 0)], [Linear(1 / factor, 0)]
    device = FLUSHING if kind == "flushing" else HALF
    return followed_by(graph, node.label, *steps), device, "planted 0", 0.01


def with_tame_masks(graph):
    tame = {
        value: Value(value.descriptor, np.asarray(np.maximum(value.data, np.float32(-1e4))))
        for value in graph.constants
        if value.descriptor.data_type == "float32" and value.data.min() < -1e4
    }
    nodes = (
        replace(n, inputs=tuple(tame.get(v, v) for v in n.inputs), label=f"{n.label} {n.index}")
        for n in graph.nodes
    )
    return replace(graph, nodes=tuple(nodes))


def trials(graph, inputs, seed):
    """For ever: the kind of fault, the node where it is, and the causes that `compare` gives."""
    random, graph = Random(seed), with_tame_masks(graph)
    expected = WideSubject(graph).outputs(inputs)

    def error(device, graph):
        pairs = zip(device.compute(graph, inputs).values(), expected, strict=True)
        errors = [np.linalg.norm(x - y) / np.linalg.norm(y) for x, y in pairs]
        return float(np.nan_to_num(errors, nan=np.inf).max())

    kinds = ["tolerance", "fusion", "accumulator"]
    kinds += ["overflow", "underflow", "cancellation"] * (error(HALF, graph) < 0.005)
    kinds += ["flushing"] * (error(FLUSHING, graph) < 0.005)
    floats = [n for n in graph.nodes if n.output.data_type == "float32" and len(n.outputs) == 1]
    everything = part_of(graph.nodes, [node.outputs[0] for node in floats])
    results = CPU.compute(replace(everything, inputs=graph.inputs), inputs).values()
    sizes = {node: float(np.abs(x).max()) for node, x in zip(floats, results, strict=True)}
    usable = [node for node in floats if 0.05 < sizes[node] < 1000]
    while True:
        for kind in kinds:
            for node in random.sample(usable, len(usable)):
                if kind == "accumulator" and not node.op.sums:
                    continue
                spoiled, device, label, bound = plant(kind, graph, node, sizes[node])
                if error(device, spoiled) > 2 * bound:
                    criterion = Criterion(max_error=bound)
                    evidence = Evidence(InputSets.of(spoiled, inputs), criterion)
                    causes = build_report(evidence, {"it": device})["devices"]["it"]["causes"]
                    yield kind, label, node.label, [(c["label"], c["cause"]) for c in causes]
                    break


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs")
    parser.add_argument("dimensions", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    options, right = parser.parse_args(), 0
    graph = open_model(options.model, options.dimensions, Target(CPU.compute))
    inputs = InputSets.of(graph, dict(np.load(options.inputs)))[0]
    found = trials(graph, inputs, options.seed)
    for _, (kind, label, place, causes) in zip(range(options.count), found, strict=False):
        right += (is_right := [name for name, _ in causes] == [label])
        print("right" if is_right else "WRONG", kind, "at", place, causes, flush=True)
    print(f"{right} of {options.count} are blamed on the right node, and on no other")


if __name__ == "__main__":
    main()
