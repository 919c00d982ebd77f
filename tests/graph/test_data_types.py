"""Casting a number to a data type."""

import pytest

from webnn_py.graph.data_types import cast_number


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("above", "rounded"), [(2**36, 0), (2**36 + 1, 2**37), (3 * 2**36 - 1, 2**37)]
)
def test_a_long_integer_is_rounded_once(sign, above, rounded):
    """float32 has steps of 2**37 here, and float64 would make a tie of each of these."""
    assert cast_number(sign * (2**60 + above), "float32") == sign * (2**60 + rounded)
