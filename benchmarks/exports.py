"""Real models, exported to ONNX by torch. Needs timm, transformers and onnxscript."""

import numpy as np
import torch

# MobileNetV2 has random weights, which serve as well for timing.
VISION = {"resnet18": "resnet18.a1_in1k", "resnet50": "resnet50.a1_in1k", "mobilenetv2": None}


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return self.model(x, use_cache=False).logits


def module_and_input(name):
    random = np.random.default_rng(0)
    if name == "distilgpt2":
        from transformers import AutoModelForCausalLM

        model = AutoModelForCausalLM.from_pretrained(
            "distilbert/distilgpt2", attn_implementation="eager"
        )
        return Logits(model).eval(), random.integers(0, 50_000, (1, 16))
    import timm

    torch.manual_seed(0)
    x = random.standard_normal((1, 3, 224, 224), np.float32)
    model = timm.create_model(VISION[name] or "mobilenetv2_100", pretrained=bool(VISION[name]))
    if not VISION[name]:  # Without batch statistics its activations would fade to nothing.
        torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], model)
    return model.eval(), x


def export(name, folder, dynamo=False):
    """The path of the model, and inputs for it."""
    module, x = module_and_input(name)
    path = str(folder / f"{name}.onnx")
    torch.onnx.export(module, (torch.from_numpy(x),), path, input_names=["x"], dynamo=dynamo)
    return path, {"x": x}
