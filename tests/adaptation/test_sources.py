"""A failure names the user's nodes, and none that `adapt` added."""

import re

import numpy as np
import pytest

from tests.adaptation.test_float16 import adapted
from webnn_py import NotSupportedError


@pytest.mark.parametrize("label", ["", "last"])
@pytest.mark.parametrize("last", ["sin", "identity"])
def test_an_overflow_where_a_scale_is_taken_off(last, label):
    def make(b, x):
        return getattr(b, last)(b.mul(x, x), label=label)

    with pytest.raises(NotSupportedError) as caught:
        adapted(make, sets=[{"x": np.float32([100, 400, 2000, 9000])}])
    blamed = re.findall(r"^  (\w+ [^\s,:]+)", str(caught.value), re.MULTILINE)
    assert set(blamed) - {"mul #0"} == {f"{last} [last]" if label else f"{last} #1"}
