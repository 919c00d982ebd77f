"""The sweep of docs/measurements.md: every float16, and a thinner sample of float32."""

import numpy as np
import pytest

from tests.helpers import sweep


@pytest.mark.parametrize("data_type", sweep.FLOATS)
@pytest.mark.parametrize("operator", sweep.SWEEPS)
def test_within_tolerance_everywhere(operator, data_type):
    assert sweep.misses(operator, data_type, sweep.worst(operator, data_type, 2**15)) == []


@pytest.mark.parametrize(("operator", "wrong"), [("exp", np.exp2), ("sin", np.zeros_like)])
def test_the_sweep_notices_a_wrong_result(operator, wrong, monkeypatch):
    monkeypatch.setattr(sweep, "apply", lambda device, name, x: wrong(x))
    found = sweep.worst(operator, "float16")
    assert len(sweep.misses(operator, "float16", found)) == len(sweep.TARGETS)
