"""An engine of three operators, as a user would write it. `fault=` says what neg does."""

import faulthandler
import os
import sys
import time
import weakref

import numpy as np

OPERATORS = {"abs": np.abs, "neg": np.negative, "add": np.add}
ALIVE = weakref.WeakSet()


class Panic(BaseException):
    pass


def misbehave(fault):
    if fault == "segfault":
        print("about to fall")
        faulthandler._sigsegv()
    elif fault == "hang":
        time.sleep(600)
    elif fault == "exit":
        sys.exit(3)
    elif fault == "raise":
        raise ValueError("no neg today")
    elif fault == "panic":
        raise Panic("index out of bounds")
    elif fault == "print":
        assert sys.stdin.read() == ""
        print("noise")
        for descriptor in (1, 2):
            os.write(descriptor, b"noise\xff\n" * 20_000)


def limits(**options):
    row = {"dataTypes": ["float32", "int32"]}
    return {name: {"*": row} for name in OPERATORS} | dict.fromkeys(("input", "constant"), row)


def describe(**options):
    return f"numpy in process {os.getpid()} with {options}"


def build(graph, constants, fault="", at="run"):
    has_neg = any(node["operator"] == "neg" for node in graph["nodes"])
    if has_neg and at == "build":
        misbehave(fault)

    def run(inputs):
        if has_neg and at == "run":
            misbehave(fault)
        values = constants | {x["id"]: inputs[x["name"]] for x in graph["inputs"]}
        for node in graph["nodes"]:
            operands = [values[name] for name in node["operands"].values()]
            values[node["outputs"][0]] = OPERATORS[node["operator"]](*operands)
        results = {y["name"]: values[y["id"]] for y in graph["outputs"]}
        probes = {"pid": os.getpid(), "alive": len(ALIVE)}
        return results | {name: np.int32([probes[name]]) for name in results.keys() & probes}

    ALIVE.add(run)
    return run
