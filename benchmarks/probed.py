"""How well a learnt profile predicts a device's error on whole models.

python -m benchmarks.probed DEVICE MODEL INPUTS.npz [MODEL INPUTS.npz ...]

Each figure is `compare`'s default `rms` error, against `reference`.
"""

import sys
import time
from pathlib import Path

import numpy as np

from webnn_py import Model
from webnn_py.devices import open_device
from webnn_py.devices.npu.device import npu_with
from webnn_py.evaluation.criterion import DEFAULT_METRIC, Criterion, error_of
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import InputSets, sizing_for
from webnn_py.evaluation.subjects import Subject
from webnn_py.probing import probe


def errors(path, inputs, devices):
    sets = InputSets.of(sizing_for("model", Model(path)), [dict(np.load(inputs))])
    evidence = Evidence(sets, Criterion.of(DEFAULT_METRIC, None, None, None, False))
    expected = evidence.observe(0)
    for device in devices:
        actual = Subject(device.name, device, sets.graphs[0]).outputs(sets[0])
        yield error_of(evidence.score(actual, expected))


def main(name, *files):
    device, start = open_device(name), time.perf_counter()
    profile = npu_with("the profile", probe(device).profile)
    print(f"{device.description}; probed in {time.perf_counter() - start:.0f} s")
    print(f"{'model':24} {'device':>9} {'profile':>9} {'factor':>7}")
    for path, inputs in zip(files[::2], files[1::2], strict=True):
        real, predicted = errors(path, inputs, (device, profile))
        low, high = sorted([real, predicted])
        factor = high / low if low else np.inf if high else 1
        print(f"{Path(path).stem:24} {real:9.2e} {predicted:9.2e} {factor:7.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
