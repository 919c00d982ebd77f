"""Files as people save and type them: the same result as a clean one, or the cause."""

import json

import pytest

from tests.helpers.tables import case, tensor, write_table
from webnn_py import DataError, ml
from webnn_py.conformance.expectations import Expectations
from webnn_py.conformance.suite import Settings, run_file

NAME = "größe 郸"
CASE = case(tensor([-2, 4]), tensor([-1, 4]), "leakyRelu", {"options": {"alpha": 0.5}}, name=NAME)
FILLED = {"dtype": "float32", "shape": [2], "data": {"kind": "constant", "value": 3}}
KERNEL_CASE = {"name": NAME, "attrs": {"alpha": 1}, "inputs": {"x": FILLED}}
DOCUMENTS = {
    "table": {"tests": [CASE]},
    "manifest": {"cases": [KERNEL_CASE | {"outputs": {"y": FILLED}, "tolerance": 0}]},
    "profile": {"description": NAME, "extends": "npu", "arithmetic": {"float32AsFloat16": True}},
    "dump": {"preferredInputLayout": "nchw", "leakyRelu": {"input": {"dataTypes": ["float32"]}}},
    "expectations": {"xfail": [{"file": "größe.json", "reason": NAME, "subtests": [NAME]}]},
}
TEXTS = {kind: json.dumps(d, indent=1, ensure_ascii=False) for kind, d in DOCUMENTS.items()}
TEXTS["script"] = f"""// META: title={NAME}
const table = {TEXTS["table"]};
webnn_conformance_test(buildAndExecuteGraph, getPrecisionTolerance, table.tests[0]);
"""


@pytest.fixture
def use(tmp_path):
    """Saves a text and uses it as that kind of file. Gives the one case's name and outcome."""

    def run(kind, text, encoding="utf-8", newline="\n"):
        folder = tmp_path / "my files (2) é郸"
        folder.mkdir(exist_ok=True)
        path = folder / {"script": "a b.https.any.js", "manifest": "Elu.json"}.get(kind, "a b.json")
        path.write_text(text, encoding, newline=newline)
        device, settings = "cpu", Settings()
        if kind in ("profile", "dump"):
            device, path = f"npu:{path}", write_table(folder / "table.json", CASE)
        elif kind == "expectations":
            settings = Settings(expectations=Expectations(path))
            wrong = case(tensor([1]), tensor([2]), name=NAME)
            path = write_table(folder / "größe.json", wrong)
        (result,) = run_file(path, {"it": ml.create_context(device_type=device)}, settings)
        return result.name, result.outcome

    return run


def complaint(use, kind, text, **how):
    try:
        _, outcome = use(kind, text, **how)
    except DataError as error:
        return str(error)
    return " ".join([outcome.message if outcome.status == "error" else "", *outcome.notes])


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_file_reads_the_same_however_it_was_saved(use, kind, encoding, newline):
    name, outcome = use(kind, TEXTS[kind], encoding, newline)
    status = "xfail" if kind == "expectations" else "pass"
    assert (name, outcome.status, outcome.fallbacks, outcome.notes) == (NAME, status, 0, ())


def test_an_older_code_page_is_named_with_its_line(use):
    text = TEXTS["table"].replace("郸", "")
    assert "line 4: not UTF-8" in complaint(use, "table", text, encoding="cp1252")


def test_expectations_match_accents_stored_apart_from_their_letters(use):
    assert use("expectations", TEXTS["expectations"].replace("ö", "o\u0308"))[1].status == "xfail"


SLIPS = [
    (lambda text: text[:-2] + ",\n}", "a trailing comma"),
    (lambda text: "// mine\n" + text, "line 1, column 1: not valid JSON: a comment"),
    (lambda text: text.replace("\n", " /* mine */\n", 1), "column 3: not valid JSON: a comment"),
    (lambda text: text.replace('"', "'"), "line 2, column 2: not valid JSON: single quotes"),
    (lambda text: text.replace('"', "\u201c", 1), "curly quotes"),
    (lambda text: text.replace('"', "", 2), "a key without quotes"),
    (lambda text: text.replace(" ", "\u00a0", 1), "no-break space"),
    (lambda text: text.replace('"', '"C:\\Users', 1), "a lone backslash"),
    (lambda text: f"```json\n{text}\n```", "code fence"),
    (lambda text: text[:-1], "ends too early"),
    (lambda text: "", "is empty"),
    (lambda text: f"'{text}'", "wrapped in quotes"),
    (lambda text: f'"{text}"', "wrapped in quotes"),
    (json.dumps, "wrapped in quotes"),
]


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_a_slip_in_the_syntax_is_named(use, kind):
    for change, cause in SLIPS:
        assert cause in complaint(use, kind, change(TEXTS[kind]))


def test_a_trailing_comma_is_pointed_at(use):
    assert "line 1, column 13: " in complaint(use, "table", '{"tests": [1,\n\n]}')


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_a_duplicate_key_is_named_and_the_last_value_counts(use, kind):
    key = next(iter(DOCUMENTS[kind]))
    with pytest.warns(UserWarning, match=f"duplicate key '{key}'"):
        name, outcome = use(kind, f'{{"{key}": 0, {TEXTS[kind][1:]}')
    assert (name, outcome.status) == (NAME, "xfail" if kind == "expectations" else "pass")


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        *((kind, "float32", "Float32") for kind in ("table", "script", "manifest", "dump")),
        *((kind, "alpha", "alpah") for kind in ("table", "script", "manifest")),
        ("table", "tests", "Tests"),
        ("table", "expectedOutputs", "expectedOutput"),
        ("table", "dataType", "data_type"),
        ("table", "tolerance", "tolerence"),
        ("table", "leakyRelu", "leaky_relu"),
        ("table", "ULP", "ulp"),
        ("manifest", "cases", "case"),
        ("manifest", "attrs", "attr"),
        ("profile", "arithmetic", "arithmetics"),
        ("profile", "float32AsFloat16", "float32asfloat16"),
        ("dump", "preferredInputLayout", "preferedInputLayout"),
        ("dump", "dataTypes", "dataType"),
        ("expectations", "subtests", "subTests"),
    ],
)
def test_a_misspelt_word_gets_its_spelling(use, kind, right, wrong):
    message = complaint(use, kind, TEXTS[kind].replace(f'"{right}"', f'"{wrong}"'))
    assert wrong in message
    assert f"did you mean '{right}'?" in message


def test_options_under_another_key(use):
    text = TEXTS["table"].replace('"options"', '"option"')
    assert "must have the key 'options'" in complaint(use, "table", text)
