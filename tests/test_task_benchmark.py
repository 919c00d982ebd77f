"""The benchmark of verdicts against tasks, on a small model, and the example that judges Whisper.

WEBNN_LARGE_MODELS=1 adds Whisper itself, which needs transformers and piper-tts.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from scipy.io import wavfile

from tests.judges.libraries import skip_without

skip_without("onnxruntime")

from benchmarks.tasks import answers  # noqa: E402
from benchmarks.tasks.trials import BITS, HEALTHY, Trial, rounded, trials  # noqa: E402
from examples import judge_transcripts  # noqa: E402
from tests.helpers.onnx_models import run_peer  # noqa: E402
from webnn_py import Model, compare  # noqa: E402


@pytest.mark.parametrize(
    ("heard", "said", "distance"),
    [("kitten", "sitting", 3), ("", "abc", 3), ("abc", "", 3), ("bcd", "abc", 2), ("ab", "ab", 0)],
)
def test_edit_distance(heard, said, distance):
    assert judge_transcripts.edit_distance(heard, said) == distance


def test_a_span_ends_after_its_start_and_before_the_padding():
    outputs = {"start_logits": np.float32([[0, 2, 1, 9]]), "end_logits": np.float32([[5, 0, 4, 9]])}
    assert answers.spans(outputs, {"attention_mask": np.array([[1, 1, 1, 0]])}) == [[(1, 2)]]


def test_padding_has_no_answer_and_moves_no_sentence():
    inputs = {"attention_mask": np.array([[1, 0]] * 3)}
    x = np.float32([[[1, 0], [0, 99]], [[9, 1], [0, 0]], [[1, 3], [0, 0]]])
    assert answers.token_classes({"logits": x}, inputs) == [[0], [0], [1]]
    assert answers.nearest_sentences({"last_hidden_state": x}, inputs) == [[1], [0], [1]]


@pytest.mark.parametrize(
    ("name", "passes", "changed", "is_miss"),
    [
        ("8 bits", True, 3, True),
        ("8 bits", True, 2, False),
        ("8 bits", False, 0, False),
        (HEALTHY, False, 0, True),
        (HEALTHY, False, 1, False),
    ],
)
def test_what_counts_as_a_miss(name, passes, changed, is_miss):
    assert Trial(name, 0.01, passes, changed, 40).is_miss == is_miss


def save_product(path, weights, call="MatMul"):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]>'
        f"g (float[50, {len(weights)}] x) => (float[50, {weights.shape[1]}] logits)"
        f"{{ logits = {call}(x, w) }}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("MatMul", [[3, 0], [1, -30]]),
        ("Gemm<transB = 1>", [[3, 1], [0, -30]]),
        ("Conv", [[3, 1], [0, -30]]),
    ],
)
def test_each_output_channel_is_rounded_on_its_own_scale(tmp_path, call, expected):
    path = save_product(tmp_path / "model.onnx", np.float32([[3, 1.2], [0.8, -30]]), call)
    (weights,) = rounded(path, 3).graph.initializer
    assert onnx.numpy_helper.to_array(weights).tolist() == expected


def test_trials_have_the_verdicts_of_compare_and_count_changed_classes(tmp_path):
    random = np.random.default_rng(0)
    weights = random.standard_normal((32, 10), np.float32)
    x = random.standard_normal((2, 50, 32), np.float32)
    path, sets = save_product(tmp_path / "model.onnx", weights), [{"x": one} for one in x]
    healthy, *damaged = trials(path, sets, answers.classes)

    report = compare(Model(path), sets, [HEALTHY]).to_dict()["devices"][HEALTHY]
    assert healthy.passes and healthy.error == pytest.approx(report["error"])
    for bits, trial in zip(BITS, damaged, strict=True):
        model = rounded(path, bits)
        report = compare(Model(model), sets, ["cpu"], against=Model(path)).to_dict()["devices"]
        assert trial.error == pytest.approx(report["cpu"]["error"])
        assert trial.passes == (report["cpu"]["verdict"] == "pass")
        coarse = onnx.numpy_helper.to_array(model.graph.initializer[0])
        assert trial.changed == ((x @ coarse).argmax(-1) != (x @ weights).argmax(-1)).sum()
        assert trial.answers == 100
    assert damaged[0].passes and not damaged[-1].passes and damaged[-1].is_harmed


def test_a_recording_is_read_as_one_channel_at_whispers_rate(tmp_path):
    def tone(rate):
        return np.sin(2 * np.pi * 200 * np.arange(rate) / rate)

    wavfile.write(tmp_path / "a.wav", 48_000, np.int16(9000 * np.stack([tone(48_000)] * 2, 1)))
    assert judge_transcripts.read_wave(tmp_path / "a.wav") == pytest.approx(tone(16_000), abs=0.02)


@pytest.mark.skipif("WEBNN_LARGE_MODELS" not in os.environ, reason="set WEBNN_LARGE_MODELS")
def test_whisper_is_judged_by_its_transcripts(cli):
    from benchmarks.tasks.samples import RATE, speech

    wavfile.write("said.wav", RATE, speech()[1])
    judge_transcripts.prepare(Path("heard"), [Path("said.wav")])
    metric = f"{judge_transcripts.__file__}:word_error_rate"
    flags = "--input", "heard", "--metric", metric, "--device", HEALTHY
    assert cli("compare", "heard/encoder.onnx", *flags)[0] == 0

    inputs = dict(np.load("heard/said.npz"))
    (states,) = run_peer(onnx.load("heard/encoder.onnx"), inputs)
    (ruined,) = run_peer(rounded("heard/encoder.onnx", 2), inputs)
    said = "please put the blue folder back on my desk"
    (heard,) = judge_transcripts.transcripts(states)
    assert judge_transcripts.edit_distance(heard, said.split()) <= 1  # It mishears "put".
    assert judge_transcripts.word_error_rate({"y": ruined}, {"y": states}, inputs) > 0.5
