"""`gpu` beside the same model in eager torch, in turns: `python -m benchmarks.eager [DEVICE]`.

The weights are random, so nothing is downloaded. Both start and end on the device, without TF32.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers

import webnn_py
from benchmarks.exports import Logits, mobilenet


def models():
    image = torch.randn(1, 3, 224, 224)
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    bert = transformers.BertConfig(**sizes, attn_implementation="eager")
    yield "minilm", transformers.BertForTokenClassification(bert), torch.randint(30_000, (1, 128))
    resnet = transformers.ResNetConfig(num_labels=1000)
    yield "resnet50", transformers.ResNetForImageClassification(resnet), image
    yield "mobilenetv2", mobilenet(), image


def seconds(run, device, count=10):
    start = time.perf_counter()
    for _ in range(count):
        run()
    if device != "cpu":
        torch.accelerator.synchronize()
    return (time.perf_counter() - start) / count


@torch.no_grad()
def race(name, module, x, device):
    context = webnn_py.ml.create_context(device_type=f"gpu:{device}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        torch.onnx.export(module, (x,), path, input_names=["x"], output_names=["y"], dynamo=False)
        graph = webnn_py.load(path, context)
    source = context.create_tensor(x.shape, graph.inputs["x"].data_type, writable=True)
    target = context.create_tensor(graph.outputs["y"].shape, "float32", readable=True)
    context.write_tensor(source, x.numpy())
    module, x = module.to(device), x.to(device)
    runs = lambda: context.dispatch(graph, {"x": source}, {"y": target}), lambda: module(x)
    times = [[seconds(run, device) for run in runs] for _ in range(10)][1:]
    expected = module(x).cpu().numpy()
    error = np.abs(context.read_tensor(target) - expected).max() / np.abs(expected).max()
    low, ratio, high = statistics.quantiles(ours / eager for ours, eager in times)
    ours, eager = np.median(times, axis=0) * 1e3
    print(
        f"{name:12} {ours:6.2f} ms, eager {eager:6.2f} ms: {ratio:.2f} ({low:.2f}-{high:.2f}),"
        f" error {error:.1e} ({context.device})"
    )


if __name__ == "__main__":
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    for name, model, x in models():
        race(name, Logits(model).eval(), x, sys.argv[1] if sys.argv[1:] else "cuda")
