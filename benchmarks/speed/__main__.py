"""Our devices and their peers, in turns: `python -m benchmarks.speed [WORKLOAD]...`."""

import argparse
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.contenders import CONTENDERS
from benchmarks.speed.pywebnn_calls import write_calls
from benchmarks.speed.workloads import WORKLOADS

PEER = "ONNX Runtime"
# Idle worker threads spin for a while, which would slow the next contender.
PAUSE_SECONDS = 0.15


class Worker:
    def __init__(self, python, name, job):
        command = [python, "-m", "benchmarks.speed.worker", name]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.times = []
        answer = self._ask(pickle.dumps(job))
        self.refusal = answer if isinstance(answer, str) else None
        self.output, self.build_seconds = (None, None) if self.refusal else answer

    def _ask(self, request):
        self.process.stdin.write(request)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def take_turn(self):
        time.sleep(PAUSE_SECONDS)
        seconds, self.peak = self._ask(b"\n")
        self.times.append(seconds)


def race(title, workload, options):
    """Print one row a contender. True if all that are ours gave the right output."""
    job = vars(workload) | {"calls": str(options.folder / "calls.pickle")}
    pythons = dict.fromkeys(CONTENDERS, sys.executable) | {"pywebnn": options.pywebnn}
    chosen = [name for name in workload.only if not options.only or name in options.only]
    pythons = {name: pythons[name] for name in (PEER, *chosen)}
    if pythons.get("pywebnn"):
        write_calls(workload, Path(job["calls"]))
    workers = {name: Worker(python, name, job) for name, python in pythons.items() if python}
    for _ in range(options.turns):
        for worker in workers.values():
            if not worker.refusal:
                worker.take_turn()
    peer, all_right = workers[PEER], True
    print(f"\n{title:18}      ms  ratio   (quartiles)  build s  peak MB  ratio    error")
    for name, worker in workers.items():
        worker.process.communicate()
        if worker.refusal:
            print(f"  {name:14} cannot run it: {worker.refusal[:100]}")
            all_right &= name == "pywebnn"
            continue
        low, ratio, high = np.percentile(np.divide(worker.times, peer.times), [25, 50, 75])
        difference = np.abs(worker.output.ravel() - peer.output.ravel().astype(np.float64))
        error = difference.max() / np.abs(peer.output).max()
        is_right = error <= workload.tolerance
        all_right &= is_right or name == "pywebnn"
        print(
            f"  {name:14} {np.median(worker.times) * 1e3:9.4g} {ratio:6.2f}"
            f" {f'({low:.2f}-{high:.2f})':>13} {worker.build_seconds:8.2f}"
            f" {worker.peak / 1e6:8.0f} {worker.peak / peer.peak:6.2f} {error:8.1e}"
            f"{'' if is_right else '  WRONG'}"
        )
    return all_right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=", ".join(WORKLOADS))
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--only", action="append", choices=CONTENDERS, help="may be repeated")
    parser.add_argument("--pywebnn", metavar="PYTHON", help="a Python that has pywebnn")
    parser.add_argument("--folder", type=Path, default=Path("build/models"), help="for exports")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {unknown.pop()!r}")
    options.folder.mkdir(parents=True, exist_ok=True)
    names = options.workloads or WORKLOADS
    verdicts = [race(name, WORKLOADS[name](options.folder), options) for name in names]
    sys.exit(not all(verdicts))


main()
