"""Real models, exported to ONNX by torch. Needs transformers and onnxscript."""

import re

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

# From timm's names for a ResNet's weights to those of transformers.
RENAMINGS = [
    (r"^conv1", "resnet.embedder.embedder.convolution"),
    (r"^bn1", "resnet.embedder.embedder.normalization"),
    (r"^fc", "classifier.1"),
    (r"^layer(\d)", lambda m: f"resnet.encoder.stages.{int(m[1]) - 1}.layers"),
    (r"conv(\d)", lambda m: f"layer.{int(m[1]) - 1}.convolution"),
    (r"bn(\d)", lambda m: f"layer.{int(m[1]) - 1}.normalization"),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
]


class Logits(torch.nn.Module):
    def __init__(self, model, **options):
        super().__init__()
        self.model, self.options = model, options

    def forward(self, x):
        return self.model(x, **self.options).logits


def resnet(name):
    small = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "layer_type": "basic"}
    config = transformers.ResNetConfig(num_labels=1000, **(small if name == "resnet18" else {}))
    weights = load_file(hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors"))
    for pattern, replacement in RENAMINGS:
        weights = {re.sub(pattern, replacement, key): value for key, value in weights.items()}
    model = transformers.ResNetForImageClassification(config)
    model.load_state_dict(weights)
    return model


def mobilenet():
    """With random weights, which serve as well for timing."""
    torch.manual_seed(0)
    config = transformers.MobileNetV2Config(num_labels=1000, tf_padding=False)
    model = transformers.MobileNetV2ForImageClassification(config)
    # Without batch statistics its activations would fade to nothing.
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], model)
    return model


def module_and_input(name):
    random = np.random.default_rng(0)
    if name == "distilgpt2":
        model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
        return Logits(model, use_cache=False).eval(), random.integers(0, 50_000, (1, 16))
    model = mobilenet() if name == "mobilenetv2" else resnet(name)
    return Logits(model).eval(), random.standard_normal((1, 3, 224, 224), np.float32)


def export(name, folder, dynamo=False):
    """The path of the model, and inputs for it."""
    module, x = module_and_input(name)
    path = str(folder / f"{name}.onnx")
    torch.onnx.export(module, (torch.from_numpy(x),), path, input_names=["x"], dynamo=dynamo)
    return path, {"x": x}
