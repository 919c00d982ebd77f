"""A constant keeps the values that it was given."""

import numpy as np
import pytest

from webnn_py import MLGraphBuilder, ml


@pytest.mark.parametrize(
    "read_only", [lambda x: np.broadcast_to(x, 2), lambda x: x.data.toreadonly()]
)
def test_a_read_only_view_of_writable_memory_is_copied(read_only):
    context, source = ml.create_context(), np.float32([1, 2])
    builder = MLGraphBuilder(context)
    constant = builder.constant(read_only(source), [2], "float32")
    source[:] = 9
    assert context.compute(builder.build({"y": builder.neg(constant)}), {})["y"].tolist() == [
        -1,
        -2,
    ]
