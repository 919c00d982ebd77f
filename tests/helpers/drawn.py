"""The fuzzer's random graphs, as inputs for tests of what rewrites them."""

from random import Random

import numpy as np

from webnn_py.generation.drafts import main_slot
from webnn_py.generation.rich.chains import Drawer
from webnn_py.operators import OPERATORS
from webnn_py.operators.limits import Limits

# Against the largest finite element. A written-out operator rounds more often than the one did.
_TOLERANCES = {"float32": 2e-5, "float16": 4e-3}


def drawn(seed, operator=None, data_type=None):
    """A graph around the operator, with its inputs and the values that `reference` gives it."""
    random = Random(f"{seed} {operator}")
    while True:
        name = operator or random.choice(list(OPERATORS))
        types = main_slot(name).offered_types()
        chosen = data_type if data_type in types else random.choice(types)
        if solution := Drawer(random, Limits(), random.choice([3, 4, 6])).draw(name, chosen):
            return solution


def assert_same(actual, expected, context="", tolerance=None):
    assert actual.shape == expected.shape, context
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, err_msg=str(context))
        return
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0.05)
    bound = float(size) * (tolerance or _TOLERANCES[expected.dtype.name])
    np.testing.assert_allclose(
        actual.astype(float), expected.astype(float), 0, bound, err_msg=str(context)
    )
