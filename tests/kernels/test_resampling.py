"""Linear resampling of values that are not finite."""

import numpy as np
import pytest

from tests.helpers.graphs import DEVICES, apply


@pytest.mark.parametrize("device", DEVICES)
def test_a_sample_that_falls_on_an_infinity_is_infinite(device):
    x = np.float32([[[[1, np.inf, 3]]]])
    y = apply(device, "resample2d", x, mode="linear", sizes=[1, 1])
    assert y.item() == np.inf
