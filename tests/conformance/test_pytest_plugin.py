"""The pytest plugin."""

import pytest

from tests.helpers.tables import case, tensor, write_table


@pytest.fixture
def project(pytester):
    right, wrong = case(tensor([1]), tensor([1])), case(tensor([1]), tensor([2]), name="wrong")
    write_table(pytester.path / "table.json", right, wrong)
    (pytester.path / "bad.json").write_text("{")
    (pytester.path / "script.js").write_text("test(() => {});")
    return pytester


def test_tables_are_collected_when_asked_for(project):
    result = project.runpytest_subprocess(
        "--webnn-tables", "--webnn-device=cpu", "--webnn-device=npu"
    )
    result.assert_outcomes(passed=2, failed=3, skipped=1)
    result.stdout.fnmatch_lines(["webnn npu = *", "*bad.json: line 1*", "*actual 1.0, expected 2*"])


def test_nothing_is_collected_or_imported_otherwise(project):
    project.makepyfile(
        """
        import sys

        def test_imports():
            assert not {"webnn_py.conformance", "jsonschema", "torch"} & set(sys.modules)
        """
    )
    project.runpytest_subprocess().assert_outcomes(passed=1)


def test_a_case_that_cannot_be_built_fails(pytester):
    write_table(pytester.path / "table.json", case(tensor([1]), tensor([1]), "noSuchOperator"))
    result = pytester.runpytest_subprocess("--webnn-tables")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*unknown operator*"])
