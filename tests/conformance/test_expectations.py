"""An expectation excuses what it names and nothing more."""

import json

import pytest

from webnn_py.conformance.cases import Outcome, Result
from webnn_py.conformance.expectations import Expectations


@pytest.mark.parametrize(
    ("file", "status", "reported"),
    [
        ("webnn/validation/add.js", "fail", "xfail"),
        ("webnn/validation/add.js", "error", "xfail"),
        ("webnn/validation/add.js", "skip", "skip"),
        ("webnn/conformance/add.js", "fail", "fail"),
        ("webnn/old_validation/add.js", "fail", "fail"),
    ],
)
def test_what_an_entry_covers(tmp_path, file, status, reported):
    path = tmp_path / "expected.json"
    entry = {"file": "validation/add.js", "subtests": ["case"], "reason": "why"}
    path.write_text(json.dumps({"xfail": [entry]}))
    result = Expectations(path).apply(Result(file, "case", "cpu", Outcome(status)))
    assert result.outcome.status == reported
