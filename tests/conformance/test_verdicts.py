"""A verdict covers every output of a case, and every element of an output."""

import numpy as np
import pytest

from tests.helpers.tables import case, outcomes, tensor, write_table
from webnn_py.conformance.cases import CaseTensor
from webnn_py.conformance.checking import check_output
from webnn_py.graph.descriptors import Descriptor
from webnn_py.operators.tolerance import Tolerance


def with_second_output(entry, expected, operator, *arguments):
    call = {"name": operator, "arguments": [{"input": "x"}, *arguments], "outputs": "z"}
    entry["graph"]["operators"].append(call)
    entry["graph"]["expectedOutputs"]["z"] = expected
    return entry


@pytest.mark.parametrize("wrong", ["y", "z"])
def test_one_wrong_output_fails_the_case_and_gives_its_distance(tmp_path, wrong):
    y, z = (tensor([1 + 3 * 2**-23 * (name == wrong)]) for name in "yz")
    entry = with_second_output(case(tensor([1]), y), z, "abs")
    (outcome,) = outcomes(write_table(tmp_path / "t.json", entry))
    assert (outcome.status, outcome.distance) == ("fail", 3)
    assert outcome.message.startswith(f"output '{wrong}'")


def test_the_type_of_the_first_output_chooses_the_tolerance(tmp_path):
    entry = case(tensor([0]), tensor([0.5]), "sigmoid", tolerance=None)
    with_second_output(entry, tensor([0], data_type="float16"), "cast", {"type": "float16"})
    (outcome,) = outcomes(write_table(tmp_path / "t.json", entry))
    assert (outcome.status, outcome.tolerance) == ("pass", ("ULP", 34 + 1))


@pytest.mark.parametrize("wrong", [[0], [500_000], [0, 500_000, 999_999]])
def test_wrong_elements_count_anywhere_in_a_large_output(wrong):
    actual = np.full(1_000_000, 1 + 2**-23, np.float32)
    actual[wrong] = 2
    expected = CaseTensor(Descriptor("float32", actual.shape), np.ones(1))
    problem = check_output("y", actual, expected, Tolerance("ULP", 1)).problem
    assert f"index {wrong[0]} " in problem
    assert f"; {len(wrong)} of 1000000 elements" in problem
