"""The fused attention, on logits whose exponentials float32 cannot hold."""

import numpy as np

from tests.helpers.graphs import run


def test_rows_of_very_different_sizes(forced):
    def make(builder, q, k, v):
        return builder.matmul(builder.softmax(builder.matmul(q, k), 3), v)

    # The logits of a row are equal, so its result is the mean of the values.
    q = np.float32([1000, 0, -1000]).reshape(1, 1, 3, 1)
    k, v = np.ones((1, 1, 1, 2), np.float32), np.float32([2, 4]).reshape(1, 1, 2, 1)
    assert run(forced, make, q=q, k=k, v=v).ravel().tolist() == [3, 3, 3]
