"""Time and peak memory of `compare` or `adapt` on `npu:float16`, as whole commands.

    python -m benchmarks.verdicts [--adapt] MODEL FOLDER_OF_NPZ [FLAG_OF_THE_COMMAND]...
    python -m benchmarks.verdicts [--adapt] --nodes

The first sets the command against one run of the model on `reference`, without its loading. The
second runs it on 2,000 and 20,000 nodes.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import webnn_py
from webnn_py import MLGraphBuilder, ml
from webnn_py.api.context import build_on
from webnn_py.evaluation.inputs import InputSets, sizing_for


def measure(job, model, folder, flags):
    """The verdict, seconds and MiB."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "webnn_py", job, model, "--input", folder, *flags]
        if job == "adapt":
            command += ["-o", Path(scratch, f"adapted{Path(model).suffix}")]
        started = time.perf_counter()
        child = subprocess.Popen([*command, "--device", "npu:float16"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
    if (code := os.waitstatus_to_exitcode(status)) not in (0, 1):
        sys.exit(f"{job} did not run")
    return "fails" if code else "passes", seconds, usage.ru_maxrss / 1024


def reference_seconds(model, path):
    """The median of three runs."""
    sets = InputSets.of(sizing_for("model", webnn_py.Model(model)), dict(np.load(path)))
    context, inputs = ml.create_context(device_type="reference"), sets[0]
    graph = build_on(context, sets.graphs[0])
    times = []
    for _ in range(3):
        started = time.perf_counter()
        context.compute(graph, inputs)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def against_reference(job, model, folder, flags):
    sets = sorted(Path(folder).glob("*.npz"))
    with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts at its parent's.
        run = pool.submit(reference_seconds, model, sets[0]).result()
    verdict, seconds, memory = measure(job, model, folder, flags)
    print(
        f"{Path(model).name}: {job} {verdict} in {seconds:.1f} s and {memory:.0f} MiB; reference "
        f"takes {run:.2f} s; {seconds / len(sets) / run:.1f} times that for each set, or "
        f"{(seconds - 2) / len(sets) / run:.1f} times plus two seconds"
    )


def write_chain(folder, count):
    """Small layers that neither grow nor forget their input."""
    builder, random = MLGraphBuilder(ml.create_context()), np.random.default_rng(0)
    y = x = builder.input("x", [16, 16], "float32")
    for _ in range(count // 4):
        weights = builder.constant(random.normal(0, 0.1, (16, 16)).astype(np.float32))
        y = builder.transpose(builder.tanh(builder.add(builder.matmul(y, weights), x)))
    builder.build({"y": y}).save(path := Path(folder, f"{count}.safetensors"))
    np.savez(Path(folder, "0.npz"), x=random.normal(size=(16, 16)).astype(np.float32))
    return path


def against_nodes(job, flags):
    found = []
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
        for count in (2_000, 20_000):
            model = pool.submit(write_chain, folder, count).result()
            verdict, seconds, memory = measure(job, model, folder, flags)
            print(f"{count:,} nodes: {job} {verdict} in {seconds:.1f} s and {memory:.0f} MiB")
            found.append((seconds, memory))
    print("time grows {:.1f} times, and memory {:.1f}".format(*np.divide(found[1], found[0])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("--adapt", dest="job", action="store_const", const="adapt")
    parser.add_argument("--nodes", action="store_true")
    options, rest = parser.parse_known_args()
    if options.nodes:
        against_nodes(options.job or "compare", rest)
    else:
        against_reference(options.job or "compare", rest[0], rest[1], rest[2:])
