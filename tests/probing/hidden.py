"""Random profiles behind an engine, and whether `probe` recovers them.

python -m tests.probing.hidden COUNT
"""

import json
import sys
import tempfile
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from safetensors.numpy import save

from webnn_py import load, ml
from webnn_py.devices import open_device
from webnn_py.devices.npu.arithmetic import family_of
from webnn_py.generation.rich.chains import Drawer
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import Limits
from webnn_py.probing import probe
from webnn_py.probing.probes import float_operators

FAMILIES = sorted({family_of(operator) for operator in OPERATORS.values()})
SCALES = (1, 3000, 1e-5, 1e37, 1e-38)


@cache
def context_of(profile):
    return ml.create_context(device_type=f"npu:{profile}")


def build(graph, constants, profile):
    """The engine, which shows nothing of its profile but results."""
    context, document = context_of(profile), json.dumps(graph)
    built = load(save(dict(constants), {"webnn_graph": document}), context)
    return lambda inputs: context.compute(built, inputs)


def random_arithmetic(random):
    def rounding(types):
        choices = {
            "operands": types,
            "results": types,
            "accumulator": ["float32", "float16", "bfloat16"],
            "rounding": ["nearestEven", "towardZero"],
            "overflow": ["infinity", "saturate"],
            "flushSubnormals": [False, True],
        }
        return {key: random.choice(some) for key, some in choices.items() if random.random() < 0.6}

    def table(*types):
        keys = ["*", *random.sample(FAMILIES, 2), *random.sample(float_operators(), 2)]
        fusion = random.choice(["nothing", "elementWise", "everything"])
        return {key: rounding(types) for key in keys} | {"fuses": fusion}

    return {
        "float32": table("float32", "float16", "bfloat16"),
        "float16": table("float16", "float16", "bfloat16"),
    }


@cache
def unseen_calls():
    """For each operator and type, one with other shapes and options, on data of several sizes."""
    calls, random = [], np.random.default_rng(7)

    def scaled(x, scale):
        factors = random.uniform(0.5, 1.5, x.shape) * scale if x.dtype.kind == "f" else 1
        return np.asarray(x * factors).astype(x.dtype)

    for name in float_operators():
        for data_type in ("float32", "float16"):
            drawer = Drawer(Random(f"{name} {data_type}"), Limits(), 4)
            main_type = "int8" if name == "dequantizeLinear" else data_type
            case = next(filter(None, (drawer.draw_plain(name, main_type) for _ in range(20))))
            for scale in SCALES if data_type == "float32" else SCALES[:3]:
                inputs = {key: scaled(x, scale) for key, x in case.inputs.items()}
                calls.append((f"{name} {data_type} at {scale:g}", case.graph, inputs))
    return calls


def differences(seed, folder):
    """The calls on which the learnt profile gives other bits than the hidden one."""
    hidden, learnt = folder / f"hidden-{seed}.json", folder / f"learnt-{seed}.json"
    hidden.write_text(json.dumps({"arithmetic": random_arithmetic(Random(seed))}))
    probed = probe(open_device(f"engine:{__file__},profile={hidden}"))
    learnt.write_text(json.dumps(probed.profile))
    devices, found = [open_device(f"npu:{path}") for path in (hidden, learnt)], []
    with np.errstate(all="ignore"):
        for title, graph, inputs in unseen_calls():
            results = (device.compute(graph, inputs).values() for device in devices)
            if not all(map(have_the_same_bits, *results)):
                found.append(title)
    return found + [f"the check {c.graph}" for c in probed.checks if c.same_bits < 1]


def have_the_same_bits(a, b):
    return np.array_equal(a, b, equal_nan=True) and (np.signbit(a) == np.signbit(b))[a == a].all()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for seed in range(*map(int, sys.argv[1:])):
            found = differences(seed, Path(name))
            print(f"{seed}: {len(found)} of {len(unseen_calls())} calls differ", *found, sep="; ")
