"""ONNX's own suite, and real models against ONNX Runtime.

WEBNN_LARGE_MODELS=1 adds ResNet-18 and distilgpt2, which need transformers and onnxscript.
"""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.graphs import DEVICES
from tests.helpers.onnx_models import node_cases, verdict
from tests.judges.libraries import judged_by, onnxruntime
from webnn_py import load, ml
from webnn_py.formats.onnx.handlers import HANDLERS
from webnn_py.onnx_backend import run_model

large = pytest.mark.skipif("WEBNN_LARGE_MODELS" not in os.environ, reason="set WEBNN_LARGE_MODELS")

# Their expected values round to float16 at each step inside softmax, and we round once.
ROUNDED_OTHERWISE = {"test_attention_4d_causal_fp16", "test_attention_4d_causal_fp16_expanded"}


@pytest.mark.parametrize("name", sorted(ROUNDED_OTHERWISE))
@judged_by(onnx="1.24")
def test_where_we_miss_a_node_case_we_are_nearer_the_truth(name):
    (case,) = [case for case in node_cases() if case.name == name]
    ((inputs, (expected,)),) = case.data_sets
    q, k, v = (x.astype(np.float64) for x in inputs)
    weights = np.tril(np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])))
    true = weights / weights.sum(-1, keepdims=True) @ v
    (ours,) = run_model(case.model, inputs)
    assert np.abs(ours - true).max() <= np.abs(expected - true).max()


@judged_by(onnx="1.24")
def test_each_node_case_passes_or_is_refused():
    verdicts = {case.name: verdict(case) for case in node_cases()}
    assert {
        name for name, (status, _) in verdicts.items() if status == "wrong"
    } == ROUNDED_OTHERWISE
    assert Counter(status for status, _ in verdicts.values())["pass"] >= 1480


def test_every_operator_of_onnx_runtimes_provider_has_a_handler(shared):
    handled = {name.rpartition(".")[2] for name in HANDLERS}
    assert set((shared / "onnx-operators.txt").read_text().split()) - handled == set()


def both(path, device, inputs, **dimensions):
    context = ml.create_context(device_type=device)
    ours = context.compute(load(path, context, dimensions), inputs)
    return next(iter(ours.values())), onnxruntime.InferenceSession(path).run(None, inputs)[0]


def relative_error(ours, theirs):
    return np.abs(ours - theirs).max() / np.abs(theirs).max()


def on_sentences(path, device):
    ids = np.random.default_rng(0).integers(1000, 20000, (2, 24))
    mask = (np.arange(24) < [[24], [17]]).astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    return *both(path, device, inputs, batch_size=2, sequence_length=24), mask


@pytest.mark.parametrize("device", DEVICES)
def test_minilm(minilm, device):
    assert relative_error(*on_sentences(minilm("onnx/model.onnx"), device)[:2]) < 1e-4


@pytest.mark.parametrize("device", DEVICES)
def test_quantized_minilm(minilm, device):
    *states, mask = on_sentences(minilm("onnx/model_quantized.onnx"), device)
    a, b = ((x * mask[..., None]).sum(1) for x in states)
    assert ((a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1))).min() > 0.99


def test_the_worked_example(minilm, shared):
    minilm("onnx/model.onnx")
    script = Path(__file__).parents[2] / "examples/embed_sentences.py"
    limits = shared / "limits/chromium-147-cpu.json"
    printed = subprocess.check_output([sys.executable, script, limits], text=True)
    same, near, far = (float(line.split()[0]) for line in printed.splitlines()[:3])
    assert same == 1 and near > 0.5 and far < 0.2
    assert "nodes accepted" in printed and "cpu agrees" in printed
    assert "npu:float16 diverges" in printed


@large
@pytest.mark.parametrize(
    ("name", "dynamo"), [("resnet18", False), ("resnet18", True), ("distilgpt2", True)]
)
def test_models_exported_by_torch(name, dynamo, tmp_path):
    from benchmarks.exports import export

    path, inputs = export(name, tmp_path, dynamo)
    for device in DEVICES:
        error = relative_error(*both(path, device, inputs))
        print(name, device, error)
        assert error < 1e-4
