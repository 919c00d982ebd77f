"""`fuzz` as a nightly job: one finding for each cause, and only what is new."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.generation.test_fuzz import FAULTS, changed
from tests.helpers.tables import case, tensor
from webnn_py.cli import fuzz as command
from webnn_py.errors import OperationError, RefusalError
from webnn_py.generation.fuzzing import search
from webnn_py.generation.fuzzing.trials import Failure

REDUCTIONS = ("reduceSum", "reduceMax", "reduceMin", "reduceL1", "reduceMean", "reduceProduct")


@pytest.fixture
def fuzz(whole, cli, monkeypatch):
    """Runs the command on a clock of 50 draws a second. Gives the status and the new titles."""
    draws, advance = [], search.Search.advance
    monkeypatch.setattr(search.Search, "advance", lambda self: draws.append(0) or advance(self))
    monkeypatch.setattr(command, "time", SimpleNamespace(monotonic=lambda: len(draws) / 50))

    def run(*arguments, seed=1, seconds=1):
        options = "--device", "whole", "-o", "found", "--seed", seed, "--seconds", seconds
        status, run.out, _ = cli("fuzz", *options, *arguments)
        return status, [line.split(" ", 1)[1] for line in run.out.splitlines() if ".json " in line]

    return run


def refusing(words, error=RefusalError):
    """`words` gives the message for a node of a graph, or nothing."""

    def fault(graph):
        for node in graph.nodes:
            if message := words(node, graph):
                raise error(f"the engine refuses it with {message}")
        return graph

    return fault


def files():
    return {path: path.read_bytes() for path in Path("found").iterdir() if path.suffix != ".html"}


def test_a_second_run_reports_only_what_is_new(whole, fuzz, cli):
    whole.faults.append(FAULTS["greaterOrEqual"])
    assert fuzz("greaterOrEqual") == (1, ["wrong: greaterOrEqual"])
    first = files()
    assert fuzz("greaterOrEqual", seed=2) == (0, []) and files() == first
    whole.faults.append(changed("lesserOrEqual", to="lesser"))
    assert fuzz("greaterOrEqual", "lesserOrEqual", seed=3) == (1, ["wrong: lesserOrEqual"])
    assert first.items() < files().items()
    new, known = Path("found/findings.html").read_text().split("Known: 1")
    assert "wrong: lesserOrEqual" in new and "wrong: greaterOrEqual" in known
    whole.faults.clear()
    assert cli("test", "found", "--device", "whole")[0] == 0


def test_a_mended_finding_hides_no_fault(whole, fuzz):
    def sines(when):
        return refusing(lambda node, _: node.op.name == "sin" and when(node.input.size) and "no")

    whole.faults.append(sines(lambda size: size == 1))
    assert fuzz("sin")[0] == 1
    whole.faults[0] = sines(lambda size: size > 30)
    assert fuzz("sin") == (1, ["refused: sin: no"]) and "1 now passes" in fuzz.out
    assert len(files()) == 4 and "passes now" in Path("found/findings.html").read_text()


def test_a_finding_with_only_a_description_is_known(whole, fuzz):
    """As release c54cbd8 wrote them, here with an option that does not matter."""
    whole.faults.append(FAULTS["triangular"])
    options = {"options": {"diagonal": -1, "upper": True}}
    x, y = tensor([1, 2, 3, 4], [2, 2]), tensor([1, 2, 3, 4], [2, 2])
    entry = case(x, y, "triangular", options) | {"mustBuild": True}
    description = "wrong: triangular\noutput 'y' differs\nShrunk from case 3 of seed 1 on whole"
    Path("found").mkdir()
    Path("found/old.json").write_text(json.dumps({"description": description, "tests": [entry]}))
    for name, text in {"a.json": "{", "b.json": "[1]", "c.json": '{"description": 1}'}.items():
        Path("found", name).write_text(text)
    assert fuzz("triangular") == (0, []) and "1 known" in fuzz.out


def test_the_page_replaces_only_itself_and_shows_words_as_text(whole, fuzz):
    whole.faults.append(refusing(lambda node, _: node.op.name == "sin" and "<script>x</script>"))
    Path("found").mkdir()
    Path("found/findings.html").write_text("mine")
    for _ in range(2):
        fuzz("sin")
    assert Path("found/findings.html").read_text() == "mine"
    assert len(list(Path("found").glob("*.html"))) == 2
    page = Path("found/findings-2.html").read_text()
    assert "Known: 1" in page and "&lt;script&gt;x" in page and "<script>" not in page


def test_one_message_from_six_operators_is_one_finding(whole, fuzz):
    def words(node, _):
        is_refused = node.op.name in REDUCTIONS and node.op.keep_dimensions
        return is_refused and f"{node.op.name}_{node.index} keeps no {list(node.input.shape)}"

    whole.faults.append(refusing(words))
    (title,) = fuzz(*REDUCTIONS)[1]
    assert " with keepDimensions: " in title


def test_a_fault_at_rank_7_says_so(whole, fuzz):
    whole.faults.append(refusing(lambda n, _: n.output.rank >= 7 and "UnknownError: failed"))
    assert fuzz("relu", "sin", seconds=3)[1] == ["refused: rank 7, even in neg"]


def test_a_misjudged_shape_is_not_named_after_the_next_node(whole, fuzz):
    def words(node, graph):
        sums = [n.outputs[0] for n in graph.nodes if n.op.name in REDUCTIONS and n.op.axes == ()]
        return any(x in sums for x in node.inputs) and f"{node.op.name[::-1]} got a scalar"

    whole.faults.append(refusing(words))
    (title,) = fuzz("reduceSum", "reduceMax", seconds=3)[1]
    assert title.startswith("refused: the result of reduce") and " with axes=[]: " in title


def test_what_the_engine_lacks_is_one_finding_and_is_drawn_no_more(whole, fuzz):
    refused = []

    def words(node, _):
        types = {value.descriptor.data_type for value in [*node.given_inputs, *node.outputs]}
        if "float16" in types or node.op.name == "tile":
            refused.append(len(whole.compiled))
            return f"UnknownError: {node.op.name}"

    whole.faults.append(refusing(words))
    titles = fuzz("tile", "add", "sin", "concat", seconds=3)[1]
    assert titles == ["refused: every use of float16", "refused: every use of tile"]
    assert max(refused) < len(whole.compiled) / 2
    assert fuzz("tile", "add", seed=2) == (0, []) and "lacks float16, tile" in fuzz.out


def test_wrong_values_are_listed_before_refusals(whole, fuzz):
    whole.faults.append(refusing(lambda node, _: node.op.name == "gelu" and "no"))
    whole.faults.append(FAULTS["greaterOrEqual"])
    titles = fuzz("gelu", "greaterOrEqual")[1]
    assert titles == ["wrong: greaterOrEqual", "refused: every use of gelu: no"]


def test_refusals_wait_once_they_have_had_their_share_of_the_runs(whole, monkeypatch):
    def words(node, _):  # Each rank has words of its own.
        return node.output.rank > 1 and f"no {'x' * node.output.rank}"

    whole.faults.append(refusing(words))
    monkeypatch.setattr(search, "_RUNS_FOR_REFUSALS", 0)
    searching = search.Search(whole, 1, ["gelu"])
    early = [found for _ in range(12) for found in searching.advance()]
    late = list(searching.finish())
    assert early and late and all(found.is_shrunk for found in late)


def test_limits_narrow_what_is_drawn(whole, fuzz):
    whole.faults.extend([FAULTS["roundEven"], FAULTS["transpose"]])
    row = {"dataTypes": ["float32"], "rankRange": {"min": 0, "max": 4}}
    Path("l.json").write_text(json.dumps({"roundEven": {"*": row}, "transpose": {"*": row}}))
    assert fuzz("--limits", "l.json", seconds=1) == (0, [])
    assert fuzz("--limits", "l.json", "relu")[0] == 2
    assert len(fuzz("roundEven", "transpose")[1]) == 2


def test_a_finding_that_the_clock_cut_short_is_marked(whole, fuzz, monkeypatch):
    whole.faults.append(changed("sin", to="cos"))
    with monkeypatch.context() as patch:
        patch.setattr(command, "_GRACE_SECONDS", -1)
        titles = fuzz("sin", seconds=1)[1]
    assert set(titles) == {"wrong: cause not isolated, as the time ran out"}
    assert not any(b"Shrunk" in content for content in files().values())
    assert fuzz("sin", seed=2) == (0, [])


def test_a_hang_is_shrunk_with_a_short_timeout_and_not_drawn_again(whole, fuzz, monkeypatch):
    waits = []

    def hanging(wait):
        def fault(graph):
            if any(node.op.name == "erf" for node in graph.nodes):
                waits.append(wait)
                raise OperationError("the engine hung: it gave no answer")
            return graph

        return fault

    whole.faults.append(hanging("long"))
    hasty = replace(whole, faults=[hanging("short")])
    monkeypatch.setattr(type(whole), "with_timeout", lambda *_: hasty)
    assert fuzz("erf", "sin")[1] == ["crashed: erf: hung"]
    assert waits.count("long") == 2 and "short" in waits


def test_a_cap_on_the_rank_in_several_operators_is_one_finding(whole, fuzz):
    def words(node, _):
        return node.op.name in ("sin", "reverse") and node.input.rank > 4 and "UnknownError: failed"

    whole.faults.append(refusing(words))
    (title,) = fuzz("sin", "reverse")[1]
    assert title.endswith("(rank 5)")


@pytest.mark.parametrize(
    ("a", "b", "is_alike"),
    [
        (
            "'tensor(uint32)' of indicesA in Gather",
            "'tensor(int8)' of (x_2) in Max",
            True,
        ),
        ("input [] != output [2, 3]", "input [1, 4] != output [-1]", True),
        ("no keyword 'output_sizes'", "no keyword 'dilations'", False),
        ("Strides are too large", "Dilations are too large", False),
    ],
)
def test_messages_are_alike_but_for_numbers_and_names(a, b, is_alike):
    assert Failure("refused", a).is_like(Failure("refused", b)) == is_alike
