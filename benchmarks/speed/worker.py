"""One contender in a process of its own, so that no two share threads or memory."""

import os
import pickle
import statistics
import sys
import time

from benchmarks.memory import PeakMemory
from benchmarks.speed.contenders import CONTENDERS

TURN_SECONDS = 0.25


def turn(run):
    """The median time of one run."""
    run()
    times, end = [], time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end or len(times) < 3:
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def serve(name):
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not mix with the answers.

    def answer(value):
        pickle.dump(value, answers)
        answers.flush()

    job = pickle.load(sys.stdin.buffer)
    build = CONTENDERS[name]()
    memory, start = PeakMemory(), time.perf_counter()
    try:
        run = build(job)
        output = run()
    except Exception as error:
        return answer(f"{type(error).__name__}: {error}")
    answer((output, time.perf_counter() - start))
    while sys.stdin.buffer.readline():
        answer((turn(run), memory.since_start()))


if __name__ == "__main__":
    serve(sys.argv[1])
