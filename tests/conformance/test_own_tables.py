"""The tables in wpt_cases/, and the oracle that writes them."""

import json
import math
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from tests import oracle
from tests.helpers.tables import outcomes
from tests.oracle.graphs import evaluate, read_tensor
from tests.oracle.scalars import FLOATS

# Their tolerance has changed since the shared tables were published.
CHANGED_TOLERANCE = {"max", "reduceL2", "tanh"}
# Here WPT's own expected values are wrong.
FAULTS_IN_WPT = [
    # It expects 16, which uint4 cannot hold.
    "quantizeLinear float32 tensor with uint4 zeroPoint which has odd size",
    # Its gelu(-2.121315) is 35 ULP from the true value, and it allows 24.
    "batchNormalization options.axis=0 + gelu",
]


def read_cases(folder):
    tables = (path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.json")))
    return [case for text in tables for case in json.loads(text)["tests"]]


def ordinal(value, data_type):
    if data_type not in FLOATS:
        return value
    bits = int.from_bytes(struct.pack(">f" if data_type == "float32" else ">e", abs(value)))
    return -bits if value < 0 else bits


def agrees(actual, expected, data_type, tolerance):
    if math.isnan(actual) or math.isnan(expected):
        return math.isnan(actual) and math.isnan(expected)
    if tolerance["metricType"] == "ULP":
        actual, expected = ordinal(actual, data_type), ordinal(expected, data_type)
    return abs(actual - expected) <= tolerance["value"]


def reproduces(case, operands):
    for name, entry in case["graph"]["expectedOutputs"].items():
        actual, expected = operands[name], read_tensor(entry)
        if (actual.data_type, actual.shape) != (expected.data_type, expected.shape):
            return False
        pairs = zip(actual.data, expected.data, strict=True)
        if not all(agrees(a, b, actual.data_type, case["tolerance"]) for a, b in pairs):
            return False
    return True


def suits_the_oracle(case):
    """Small enough for plain loops, and not in pad's removed mode."""
    graph = case["graph"]
    entries = [*graph["inputs"].values(), *graph["expectedOutputs"].values()]
    small = all(math.prod(entry["descriptor"]["shape"]) <= 1000 for entry in entries)
    return small and "symmetric" not in json.dumps(graph["operators"])


def test_tables_are_what_the_oracle_writes():
    on_disk = {path.name: path.read_text(encoding="utf-8") for path in oracle.FOLDER.glob("*.json")}
    written = oracle.tables()
    stale = [name for name in on_disk | written if on_disk.get(name) != written.get(name)]
    assert not stale, "run `python -m tests.oracle`"


def test_cases_have_distinct_names():
    cases = read_cases(oracle.FOLDER)
    assert len({case["name"] for case in cases}) == len(cases)


def test_oracle_imports_neither_the_product_nor_its_libraries():
    for path in Path(oracle.__file__).parent.glob("*.py"):
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"(import|from) (webnn_py|numpy|scipy|torch|ml_dtypes)", text), path


def test_oracle_reproduces_wpt(shared):
    cases = list(filter(suits_the_oracle, read_cases(shared / "wpt" / "conformance")))
    wrong_values, wrong_tolerances = [], []
    for case in cases:
        text = json.dumps(case["graph"]).replace("roundingType", "outputShapeRounding")
        operands, tolerance = evaluate(json.loads(text))
        if not reproduces(case, operands):
            wrong_values.append(case["name"])
        first, *others = case["graph"]["operators"]
        output = next(iter(case["graph"]["expectedOutputs"]))
        comparable = operands[output].data_type in FLOATS and first["name"] not in CHANGED_TOLERANCE
        if comparable and not others and tolerance != case["tolerance"]:
            wrong_tolerances.append(case["name"])
    assert len(cases) > 1800
    assert wrong_values == FAULTS_IN_WPT
    assert wrong_tolerances == []


@pytest.mark.parametrize("device", ["cpu", "gpu", "npu", "reference"])
def test_every_case_passes(device, tmp_path):
    if device == "gpu":
        pytest.importorskip("torch")
    report = tmp_path / "report.json"
    command = ["-m", "webnn_py", "test", oracle.FOLDER, "--device", device, "--json", report]
    run = subprocess.run([sys.executable, *command], capture_output=True, check=False)
    assert report.exists(), run.stderr
    results = json.loads(report.read_text(encoding="utf-8"))["results"]
    assert [(row["name"], row["message"]) for row in results if row["status"] != "pass"] == []
    assert len(results) == len(read_cases(oracle.FOLDER))
    assert run.returncode == 0


def test_every_case_passes_on_the_fused_kernels(forced):
    found = [outcome for path in oracle.FOLDER.glob("*.json") for outcome in outcomes(path, forced)]
    assert [outcome.message for outcome in found if outcome.status != "pass"] == []
    assert len(found) == len(read_cases(oracle.FOLDER))
