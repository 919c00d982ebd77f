"""Feeding mutants to a reader under limits on memory and time, and sorting what comes of them."""

import faulthandler
import math
import random
import re
import resource
import signal
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.fuzzing.mutations import mutate_bytes
from webnn_py import WebNNError
from webnn_py.graph.descriptors import MAX_DIMENSION

_SPARE_BYTES = 96 * 2**20
_CPU_SECONDS = 3
_STUCK_SECONDS = 120
# How run_case reports an exception that is not ours.
_STRAY = re.compile(r"\w*(Error|Exception|Iteration|Unsupported|error): ")
_ALLOCATION = re.compile(r"Unable to allocate .* with shape \(([\d, ]+)\)")


class Hang(BaseException):
    """Not an Exception, so that no reader catches it."""


def _ring(*_):
    raise Hang


@contextmanager
def _limited():
    before = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + _SPARE_BYTES, before[1]))
    signal.signal(signal.SIGPROF, _ring)
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)


def _judge_message(message):
    """A file may ask for a tensor within the limits that the cap has no room for."""
    if _STRAY.match(message) or not message.strip():
        return f"fault: {message:.200}"
    if "out of memory" not in message and "Unable to allocate" not in message:
        return "refused"
    asked = _ALLOCATION.search(message)
    if asked and math.prod(map(int, re.findall(r"\d+", asked[1]))) <= MAX_DIMENSION:
        return "out of memory"
    return f"fault: a huge allocation: {message[-200:]}"


def verdict(use, path, rng):
    """ "result", "refused", "out of memory", or "fault: " and what went wrong."""
    try:
        with _limited():
            use(path, rng)
    except WebNNError as error:
        return _judge_message(str(error))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception either.
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if "webnn_py" in frame.filename][-1:] or frames[-1:]
        place = f"{Path(last[0].filename).name}:{last[0].lineno}"
        return f"fault: {type(error).__name__} at {place}: {error!s:.150}"
    return "result"


def _write(folder, seed, content):
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    for name, data in {**seed.beside, seed.name: content}.items():
        (folder / name).write_bytes(data)
    return folder / seed.name


def run(reader, count, seed, folder):
    """Counts the verdicts. The first mutant with each kind of fault is printed, and is kept."""
    seeds, counts, kinds = reader.seeds(), Counter(), set()
    for original in seeds:  # Libraries load on first use, and need more room than a mutant gets.
        with suppress(WebNNError):
            reader.use(_write(folder / "current", original, original.content), random.Random(0))
    for index in range(count):
        if index % 100 == 0:  # This ends a loop in native code, which no signal handler can.
            faulthandler.dump_traceback_later(_STUCK_SECONDS, exit=True)
        rng = random.Random(f"{seed} {index}")
        original, donor = rng.choice(seeds), rng.choice(seeds)
        mutant = original.content
        while mutant == original.content:
            is_blind = rng.random() < 0.15
            mutant = (
                mutate_bytes(rng, mutant) if is_blind else reader.mutate(rng, mutant, donor.content)
            )
        found = verdict(reader.use, _write(folder / "current", original, mutant), rng)
        counts[found.partition(":")[0]] += 1
        if found.startswith("fault") and (kind := re.sub(r"\d", "", found)[:70]) not in kinds:
            kinds.add(kind)
            print(f"{_write(folder / str(index), original, mutant)}: {found!a}", flush=True)
    faulthandler.cancel_dump_traceback_later()
    return counts
