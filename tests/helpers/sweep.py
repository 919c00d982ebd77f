"""Element-wise operators over their whole range. Run as a module, it prints the distances."""

import sys
import warnings
from contextlib import contextmanager
from functools import cache
from unittest import mock

import numpy as np

from tests.helpers.graphs import apply, ulps
from tests.records import RECORD_OF, RECORDS
from tests.records.judging import judge, output_type
from tests.records.record import FLOATS

TARGETS = ("cpu", "cpu, numpy", "gpu", "npu")
DENSE = 2**20
SWEEPS = {record.name: record.sweep for record in RECORDS if record.sweep}


def specials(data_type):
    limits = np.finfo(data_type)
    sizes = [0, limits.smallest_subnormal, limits.smallest_normal, 0.5, 1, 2, 3, limits.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], data_type)


@cache
def samples(data_type, count):
    """Every float16, or `count` float32 bit patterns and the values where formulas go wrong."""
    if data_type == "float16":
        return np.arange(2**16, dtype=np.uint16).view(np.float16)
    stride = 2**32 // count
    bits = np.arange(0, 2**32, stride) + np.random.default_rng(0).integers(stride, size=count)
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((halves[:-1] + halves[1:]) / 2, 65520)[:: -(DENSE // count)]
    steps = np.arange(1, 221)
    # Ties of rounding and of cast, poles and zeros, and the roots of the records' LINES.
    marks = np.concatenate([steps / 2, ties, steps * np.pi / 2, [0.7 / 0.3, 100.1 / 1.7]])
    marks = np.concatenate([marks, -marks, specials(data_type)]).astype(np.float32)
    with np.errstate(all="ignore"):
        around = [np.nextafter(marks, -np.inf), marks, np.nextafter(marks, np.inf)]
    ordinary = np.linspace(-110, 110, count // 8, dtype=np.float32)
    return np.concatenate([bits.astype(np.uint32).view(np.float32), ordinary, *around])


def partners(x):
    """Any bit patterns, ordinary numbers, close neighbours, then each special value."""
    random, bits = np.random.default_rng(1), f"u{x.itemsize}"
    yield np.frombuffer(random.bytes(x.nbytes), x.dtype)
    yield random.uniform(-8, 8, x.size).astype(x.dtype)
    yield (x.view(bits) + random.integers(-4, 5, x.size).astype(bits)).view(x.dtype)
    yield from specials(x.dtype)[:, None]


def calls(operator, data_type, count):
    """The operands and the options of each call in a sweep."""
    x, sweep = samples(data_type, count), SWEEPS[operator]
    first, *others = RECORD_OF[operator].arguments
    for options in sweep.options:
        if others == ["data_type"]:
            yield {first: x}, {"data_type": FLOATS[data_type == "float32"]}
        elif not others:
            yield {first: x}, options
        else:
            for y in partners(x):
                yield {first: x, others[0]: y}, options
                if not sweep.commutes:
                    yield {first: y, others[0]: x}, options


@contextmanager
def _device(target):
    """A target's device, with generated kernels at every size or at none."""
    with mock.patch.dict("os.environ", WEBNN_GENERATE="never" if "numpy" in target else "always"):
        yield target.partition(",")[0]


def distances(actual, expected, metric):
    """WPT's distance from the rounded value, for each element whose bits differ, and its index."""
    bits = f"u{actual.itemsize}"
    places = np.flatnonzero(actual.view(bits) != expected.view(bits))
    actual, expected = actual[places], expected[places]
    if actual.dtype.kind != "f":
        return np.abs(actual.astype(float) - expected), places
    found = ulps(actual, expected)
    if metric == "ATOL":
        gap = np.abs(actual.astype(float) - expected)
        found = np.where((found > 0) & np.isfinite(found), gap, found)
    return found, places


@np.errstate(all="ignore")
def worst(operator, data_type, count=DENSE):
    """For each target, its worst distance and the call that gave it."""
    found = dict.fromkeys(TARGETS, (0, ""))
    for operands, options in calls(operator, data_type, count):
        (exact,) = judge(operator, operands | options)
        expected = exact.astype(output_type(operator, operands | options))
        for target in TARGETS:
            with _device(target) as device:
                actual = apply(device, RECORD_OF[operator].method, *operands.values(), **options)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            gaps, places = distances(actual, expected, SWEEPS[operator].metric)
            if gaps.max(initial=0) > found[target][0]:
                at = places[gaps.argmax()]
                given = [float(x[at % x.size]) for x in operands.values()]
                call = f"{given} {options} gave {float(actual[at])}, not {exact[at]}"
                found[target] = (gaps.max(), call)
    return found


def misses(operator, data_type, found):
    return [
        f"{operator} {data_type} on {target}: {call}"
        for target, (distance, call) in found.items()
        if distance > getattr(SWEEPS[operator], data_type)
    ]


def _cell(pair, metric):
    return " / ".join(
        f"{value:.1e}" if metric == "ATOL" and value else f"{value:g}" for value in pair
    )


def main():
    warnings.filterwarnings("ignore", "no CUDA or MPS device was found")
    print(f"| Operator | Metric | Tolerance | {' | '.join(TARGETS)} |")
    print("|---" * (3 + len(TARGETS)) + "|")
    missed = []
    for operator, sweep in sorted(SWEEPS.items()):
        found = {data_type: worst(operator, data_type) for data_type in FLOATS}
        pairs = [sweep[:2], *([found[kind][target][0] for kind in FLOATS] for target in TARGETS)]
        cells = " | ".join(_cell(pair, sweep.metric) for pair in pairs)
        print(f"| `{operator}` | {sweep.metric} | {cells} |", flush=True)
        missed += [line for kind in FLOATS for line in misses(operator, kind, found[kind])]
    sys.exit("\n".join(missed) or 0)


if __name__ == "__main__":
    main()
