"""What the lower bounds in pyproject.toml are there for. scripts/check-lower-bounds runs these."""

import numpy as np
import pytest

from webnn_py import MLGraphBuilder, ml


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_ml_dtypes_rounds_an_integer_to_bfloat16_once(device):
    """2^24 + 2^16 + 1 is just past a tie, and would become that tie in float32."""
    context = ml.create_context(device_type=device, extended=True)
    builder = MLGraphBuilder(context)
    graph = builder.build({"y": builder.cast(builder.input("x", [1], "int32"), "bfloat16")})
    assert float(context.compute(graph, {"x": np.int32([16842753])})["y"][0]) == 16908288


@pytest.mark.parametrize("arguments", [["run"], ["test"], ["check"]])
def test_typer_names_a_missing_argument(cli, arguments):
    status, _, errors = cli(*arguments)
    assert status == 2
    assert "Missing" in errors
