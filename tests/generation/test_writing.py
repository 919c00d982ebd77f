"""A table written as a script."""

import pytest

from tests.helpers.tables import case, tensor
from webnn_py.conformance.suite import read_table
from webnn_py.errors import NotSupportedError
from webnn_py.generation.writing import render_script


def test_names_that_look_like_numbers_stay_text(tmp_path):
    x = tensor(["-Infinity"])
    entry = case(x, x, "identity", {"options": {"label": "12"}}, name="NaN")
    path = tmp_path / "t.https.any.js"
    path.write_text(render_script({"tests": [entry]}), encoding="utf-8")
    (read,) = read_table(path).cases
    assert (read.name, read.calls[0].label) == ("NaN", "12")
    assert read.inputs["x"].values.tolist() == [float("-inf")]


@pytest.mark.parametrize("place", ["table", "case"])
def test_an_extended_table_is_not_written_for_wpt(place):
    entry = case(tensor([1]), tensor([1]), "identity")
    table = {"tests": [entry]}
    (table if place == "table" else entry)["extended"] = True
    with pytest.raises(NotSupportedError, match="write it as JSON"):
        render_script(table)
