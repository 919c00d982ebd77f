"""numba is optional, even where it is installed and cannot start."""

import numpy as np
import pytest

from tests.helpers.graphs import apply
from webnn_py.backends.numba import fast


@pytest.mark.parametrize("error", [ImportError, RuntimeError])
def test_numpy_takes_over(monkeypatch, error):
    attempts = []

    def fail(name):
        attempts.append(name)
        raise error

    monkeypatch.setattr(fast, "import_module", fail)
    monkeypatch.setattr(fast, "_load", fast._load.__wrapped__)
    assert (apply("cpu", "gelu", np.full(fast.MIN_ELEMENTS, 20, np.float32)) == 20).all()
    assert attempts
