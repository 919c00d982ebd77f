"""Compare the native and fused kernels with `reference`, and count the uses of each.

MALLOC_PERTURB_=165 python -m tests.backends COUNT [KIND]... [--seed N]
"""

import argparse
import json
import os
import sys
from collections import Counter
from unittest.mock import patch

import numpy as np

from tests.backends.cases import KINDS
from tests.backends.guards import guarded_memory
from tests.helpers.graphs import build, run
from tests.judges.libraries import is_absent
from webnn_py.api.graph import executable_of
from webnn_py.devices import open_device
from webnn_py.runtime.fused import Region

DEVICES = ["cpu"] if is_absent("torch") else ["cpu", "gpu:cpu"]


def kernel_name(operator, kernel):
    return f"{operator.__name__} by {kernel.run.__module__}.{kernel.run.__name__}"


def check(case, device, expected):
    """Gives the names of the kernels that ran."""
    context, graph = build(device, case.make, x=case.x)
    y = context.compute(graph, {"x": case.x})["y"]
    np.testing.assert_allclose(y, expected, case.tolerance, case.tolerance, err_msg=device)
    engine, steps = open_device(device).engine, executable_of(graph).steps
    nodes = [step.node for step in steps]
    return [
        "generated" if isinstance(n.op, Region) else kernel_name(type(n.op), engine.kernel(n))
        for n in nodes
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="cases of each kind")
    parser.add_argument("kinds", nargs="*", default=KINDS, help=", ".join(KINDS))
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    options, uses = parser.parse_args(), Counter()
    os.environ["WEBNN_GENERATE"] = "never"
    for kind in options.kinds:
        for seed in range(options.seed, options.seed + options.count):
            case = KINDS[kind](np.random.default_rng(seed))
            # First, so that the last line names the case that crashed.
            print(kind, seed, case.x.shape, case.description, file=sys.stderr, flush=True)
            expected = run("reference", case.make, x=case.x)
            for device in DEVICES:
                uses.update(check(case, device, expected))
            with guarded_memory(at_end=seed % 2), patch.dict(os.environ, WEBNN_GENERATE="always"):
                uses.update(check(case, "cpu", expected))
    print(json.dumps(uses, indent=1, sort_keys=True))


if __name__ == "__main__":
    main()
