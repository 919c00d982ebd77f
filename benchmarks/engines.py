"""What the child process costs: `python -m benchmarks.engines MODEL.onnx [NAME=SIZE ...]`.

The device `onnxruntime` takes turns with ONNX Runtime in this process, on the user's own file and
on the same ONNX that the device gets.
"""

import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import webnn_py

TURNS, RUNS = 15, 8
# After a run, ONNX Runtime's threads spin for a while, and would slow whoever comes next.
REST_SECONDS = 0.2


def in_process(path, inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return partial(session.run, None, inputs)


def turn(run):
    time.sleep(REST_SECONDS)
    run()
    start = time.perf_counter()
    for _ in range(RUNS):
        run()
    return (time.perf_counter() - start) / RUNS


def main(path, *sizes):
    dims = {name: int(size) for name, size in (text.split("=") for text in sizes)}
    context = webnn_py.ml.create_context(device_type="onnxruntime")
    graph = webnn_py.Model(path).build(context, dims)
    inputs = {name: np.ones(x.shape, x.data_type) for name, x in graph.inputs.items()}
    with tempfile.TemporaryDirectory() as folder:
        graph.export(exported := Path(folder, "model.onnx"))
        runs = {
            "the device": partial(context.compute, graph, inputs),
            "in process, our ONNX": in_process(exported, inputs),
            "in process, the file": in_process(path, inputs),
        }
    turns = [{name: turn(run) for name, run in runs.items()} for _ in range(TURNS)]
    print(context.device)
    for name in runs:
        seconds = statistics.median(times[name] for times in turns)
        ratio = statistics.median(times["the device"] / times[name] for times in turns)
        print(f"{name:22} {1000 * seconds:7.2f} ms; the device takes {ratio:.2f} times that")


if __name__ == "__main__":
    main(*sys.argv[1:])
