"""Cases that rest on our own choice count against our devices, and against no other."""

import pytest

from tests import oracle
from tests.helpers.tables import case, outcomes, tensor, write_table


def test_only_our_devices_fail_a_marked_case(tmp_path, whole):
    wrong, right = case(tensor([1]), tensor([2])), case(tensor([1]), tensor([1]))
    mark = {"ownChoice": "ones are doubled"}
    path = write_table(tmp_path / "table.json", wrong | mark, right | mark, wrong)
    assert [outcome.status for outcome in outcomes(path)] == ["fail", "pass", "fail"]
    found = outcomes(path, "whole")
    assert [outcome.status for outcome in found] == ["skip", "pass", "fail"]
    assert "ones are doubled" in found[0].message
    assert "actual 1.0, expected 2.0" in found[0].message


@pytest.mark.parametrize(
    ("family", "name", "choice"),
    [
        ("binary", "div int32 extremes", "a zero divisor gives 0; integer overflow wraps"),
        ("binary", "max int32 extremes", None),
        ("binary", "add float32 broadcast both ways", None),
        ("indexing", "gather float32 int32 indices clamp", "indices clamp"),
        ("indexing", "scatterND float32 extremes", None),
        ("reductions", "argMax int32 first of ties on axis 0", "the first of ties wins"),
        ("conversion", "cast int32 to uint8", None),
        ("conversion", "cast float32 to uint8", "a cast of what is out of range"),
    ],
)
def test_the_oracle_marks_what_is_open(family, name, choice):
    (found,) = (entry for entry in oracle.FAMILIES[family].cases() if entry["name"] == name)
    assert found.get("ownChoice") == choice
