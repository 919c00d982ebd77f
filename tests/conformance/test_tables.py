"""JSON tables: the comparison rules, older spellings and bad input."""

import json

import numpy as np
import pytest
from jsonschema import Draft202012Validator

from tests.helpers.tables import case, outcomes, tensor, write_table
from webnn_py.conformance.cases import CaseTensor
from webnn_py.conformance.checking import check_output
from webnn_py.conformance.tables import packaged_schema
from webnn_py.errors import DataError
from webnn_py.files import atomic_write
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.distance import NAN_DISTANCE, ulp_distance
from webnn_py.operators.tolerance import Tolerance

ONE = tensor([1])


@pytest.fixture
def run(tmp_path):
    return lambda *cases: outcomes(write_table(tmp_path / "table.json", *cases))[0]


@pytest.mark.parametrize(
    ("data_type", "a", "b", "distance"),
    [
        ("float32", 1, 1 + 3 * 2**-23, 3),
        ("float32", 0.0, -0.0, 0),
        ("float32", -(2**-149), 2**-149, 2),
        ("float32", -np.inf, np.inf, 2 * 0x7F800000),
        ("float16", 65504, np.inf, 1),
        ("float16", np.nan, -np.nan, 0),
        ("float16", np.nan, np.inf, NAN_DISTANCE),
        ("int4", -8, 7, 15),
        ("uint32", 0, 2**32 - 1, 2**32 - 1),
        ("int64", -(2**63), 2**63 - 1, 2**64 - 1),
        ("uint64", 2**64 - 1, 2**64 - 2, 1),
    ],
)
def test_ulp_distance(data_type, a, b, distance):
    a, b = (np.array(value, DATA_TYPES[data_type].dtype) for value in (a, b))
    assert ulp_distance(a, b, data_type).item() == distance
    assert ulp_distance(b[None], a[None], data_type).tolist() == [distance]


@pytest.mark.parametrize(
    ("data_type", "actual", "expected", "tolerance", "status"),
    [
        ("float32", 1, 1 + 2 * 2**-23, ("ULP", 2), "pass"),
        ("float32", 1, 1 + 3 * 2**-23, ("ULP", 2.5), "fail"),
        ("float16", 1, 1 + 2**-11, ("ULP", 0), "pass"),  # a tie rounds to even
        ("float16", 1, 1 + 2**-11 + 2**-40, ("ULP", 0), "fail"),  # and rounds once
        ("float32", "NaN", "NaN", ("ULP", 0), "pass"),
        ("float32", "NaN", "Infinity", ("ULP", 1e30), "fail"),
        ("float32", 1, "NaN", ("ULP", 1e30), "fail"),
        ("float32", "NaN", "NaN", ("ATOL", 1), "fail"),
        ("float32", "-Infinity", "-Infinity", ("ATOL", 0), "pass"),
        ("float32", 1e30, 0, ("ATOL", 1e31), "pass"),
        ("float16", 1, 1.0004, ("ATOL", 0.0005), "pass"),
        ("float16", 1, 1.0004, ("ATOL", 0.0003), "fail"),  # the expected value is not rounded
        ("int64", str(2**63 - 1), str(2**63 - 1), ("ULP", 0), "pass"),
        ("int64", str(2**63 - 1), str(2**63 - 2), ("ULP", 0), "fail"),
        ("int64", "-9223372036854775807n", 1 - 2**63, ("ULP", 0), "pass"),
        ("int64", 2 - 2**63, "-9223372036854775807n", ("ULP", 0), "fail"),
        ("uint64", 2**64 - 1, 2**64 - 2, ("ATOL", 0.5), "fail"),
        ("uint8", 0, 256, ("ULP", 0), "fail"),
    ],
)
def test_comparison_rules(run, data_type, actual, expected, tolerance, status):
    x, y = (tensor([value], data_type=data_type) for value in (actual, expected))
    assert run(case(x, y, tolerance=tolerance)).status == status


def test_failure_shows_the_worst_element(run):
    x, y = tensor([0, 1, 2, 4], [2, 2]), tensor([0, 1 + 2**-22, 2 + 3 * 2**-22, 4], [2, 2])
    outcome = run(case(x, y, tolerance=("ULP", 1)))
    assert outcome.distance == 3
    assert outcome.message == (
        "output 'y' at index 2 [1, 0]: actual 2.0, expected 2.0000007152557373, "
        "distance 3 ULP, tolerance 1 ULP; 2 of 4 elements out of tolerance"
    )


def test_every_element_of_a_fill_is_checked():
    actual = np.ones(1_000_000, np.float32)
    actual[-1] = 2
    expected = CaseTensor(Descriptor("float32", actual.shape), np.ones(1))
    assert "index 999999" in check_output("y", actual, expected, Tolerance("ULP", 0)).problem


@pytest.mark.parametrize("y", [tensor([1], [1, 1]), tensor([1], data_type="float16")])
def test_type_and_shape_are_checked(run, y):
    outcome = run(case(ONE, y))
    assert outcome.status == "fail"
    assert "is float32 [1], expected" in outcome.message


def test_built_in_tolerance_applies_without_one(run):
    outcome = run(case(tensor(0, [3]), tensor(0.5, [3]), "sigmoid", tolerance=None))
    assert (outcome.status, outcome.tolerance) == ("pass", Tolerance("ULP", 34))


def test_numbers_in_options_may_be_strings_but_labels_stay_text(run):
    x, y = (tensor([n], data_type="int64") for n in (2**62, 2**53 + 1))
    options = {"options": {"minValue": "0n", "maxValue": str(2**53 + 1), "label": "12"}}
    assert run(case(x, y, "clamp", options)).status == "pass"


def test_negative_zero_keeps_its_sign(tmp_path):
    path = write_table(tmp_path / "t.json", case(tensor([77]), tensor(["-Infinity"]), "reciprocal"))
    path.write_text(path.read_text().replace("77", "-0"))
    assert outcomes(path)[0].status == "pass"


def dequantize_case(constant):
    return case(
        tensor([1, 2, 3, 4], [2, 2], "int4"),
        tensor([0, 8, 4, 16], [2, 2]),
        "dequantizeLinear",
        {"scale": "s"},
        {"zeroPoint": "z"},
        s=tensor([2, 4], constant=constant),
        z=tensor([1, 0], data_type="int4", constant=constant),
    )


POOL = {"options": {"windowDimensions": [1, 2], "strides": [1, 2], "roundingType": "ceil"}}


@pytest.mark.parametrize(
    ("entry", "note"),
    [
        (case(tensor(1, [1, 2]), tensor(0.5, [1, 2]), "softmax"), "softmax without an axis"),
        (case(tensor(1, [1, 1, 1, 3]), tensor(1, [1, 1, 1, 2]), "maxPool2d", POOL), "roundingType"),
        (dequantize_case(constant=True), "input's rank"),
        (dequantize_case(constant=False), "input's rank"),
        (case(ONE, ONE, "relu", None), "hole"),
        ({**case(ONE, ONE), "tolerence": {}}, "unknown key 'tolerence'"),
        (case(tensor([255], [1], "int8"), tensor([-1], [1], "int8")), "wrapped"),
    ],
)
def test_older_spellings_pass_with_a_note(run, entry, note):
    outcome = run(entry)
    assert outcome.status == "pass"
    assert [note in text for text in outcome.notes] == [True]


def test_symmetric_padding_is_skipped(run):
    arguments = [{"beginningPadding": [0]}, {"endingPadding": [0]}]
    outcome = run(case(ONE, ONE, "pad", *arguments, {"options": {"mode": "symmetric"}}))
    assert outcome.status == "skip"
    assert "symmetric" in outcome.message


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (case(ONE, ONE, "rellu"), "unknown operator 'rellu'; did you mean 'relu'?"),
        (case(ONE, ONE, "build"), "unknown operator 'build'"),
        (case(ONE, ONE, "elu", {"options": {"alpah": 1}}), "option 'alpah'; did you mean 'alpha'?"),
        (case(ONE, ONE, "add"), "add [y]: takes the arguments (a, b), but has 1"),
        (case(ONE, ONE, "add", {"b": "xx"}), "b 'xx' is no input or earlier output"),
        (case(ONE, ONE, "add", {"b": 3}), "b must be the name of an operand, not 3"),
        (case(ONE, ONE, "reshape", {"newShape": [2]}), "reshape [y]"),
        (case(tensor(1, [2**31 - 1] * 3, constant=True), ONE), "at most"),
    ],
)
def test_a_wrong_case_names_the_cause_and_the_next_still_runs(tmp_path, entry, cause):
    wrong, right = outcomes(write_table(tmp_path / "t.json", entry, case(ONE, ONE)))
    assert (wrong.status, right.status) == ("error", "pass")
    assert cause in wrong.message


def document(entry):
    return json.dumps({"tests": [entry]}).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1, column 1: not valid JSON"),
        (b'{"tests": [\n,]}', "line 2, column 1: not valid JSON"),
        ('"é"'.encode("cp1252"), "not UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
        (b"1" * 5000, "too many digits"),
        (b"{}", "top level: 'tests' is a required property"),
        (json.dumps([0] * 9999).encode(), "is not of type 'object'"),
        (document(case(ONE, ONE, tolerance=("ULP", np.nan))), "tolerance.value: must be finite"),
        (document(case(tensor([1], [1], "float"), ONE)), "inputs.x.descriptor.dataType: 'float'"),
        (document(case(tensor([1], [2]), ONE)), "x.data: has 1 values, but float32 [2] needs 2"),
        (document(case(tensor([1, "1,5"]), ONE)), "tests[0].graph.inputs.x.data[1]: must be"),
        (document(case(tensor([True]), ONE)), "not True"),
        (document(case(ONE, tensor([None]))), "expectedOutputs.y.data[0]"),
        (document(case(ONE, tensor([1.5], [1], "int32"))), "1.5 is not an integer"),
        (document(case(ONE, tensor([-1], [1], "uint64"))), "outside the range of uint64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gives_one_short_message(tmp_path, content, cause):
    path = tmp_path / "bad.json"
    path.write_bytes(content)
    (outcome,) = outcomes(path)
    assert outcome.status == "error"
    assert outcome.message.startswith(f"{path}: ")
    assert cause in outcome.message
    assert len(outcome.message) < len(str(path)) + 350


def test_a_table_as_windows_saves_it(tmp_path):
    path = tmp_path / "größe 1.JSON"
    text = json.dumps({"tests": [case(ONE, ONE, name="größe")]}, indent=1, ensure_ascii=False)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert outcomes(path)[0].status == "pass"


def test_the_schema_is_valid_and_lists_every_data_type():
    Draft202012Validator.check_schema(packaged_schema("table.schema.json"))
    descriptor = packaged_schema("table.schema.json")["$defs"]["tensor"]["properties"]["descriptor"]
    assert descriptor["properties"]["dataType"]["enum"] == list(DATA_TYPES)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "report"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [p.read_bytes() for p in tmp_path.iterdir()] == [b"old"]
    with pytest.raises(DataError, match="cannot be written"), atomic_write(path / "below"):
        pass


@pytest.mark.parametrize(
    ("data_type", "given", "right", "wrong"),
    [
        ("bool", [True, 0], [1, False], [1, 1]),
        ("complex64", [[1, "NaN"], [2, 3]], [[1, "NaN"], [2, 3]], [[1, "NaN"], [2, 4]]),
        ("bfloat16", [1 + 2**-8 + 2**-40], [1 + 2**-7], [1]),
        ("uint16", [65535], [65535], [65534]),
        ("int2", [-2, 1], [-2, 1], [-2, 0]),
        ("float32", [], [], [0]),
    ],
)
def test_extended_tables(tmp_path, data_type, given, right, wrong):
    x = tensor(given, data_type=data_type)
    good, bad = (case(x, tensor(y, data_type=data_type)) for y in (right, wrong))
    path = tmp_path / "table.json"
    path.write_text(
        json.dumps({"extended": True, "tests": [good, bad, good | {"extended": False}]})
    )
    results = outcomes(path)
    assert [outcome.status for outcome in results] == ["pass", "fail", "error"]
    assert '"extended": true' in results[2].message
