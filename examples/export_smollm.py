"""Export SmolLM2-135M-Instruct to ONNX, with a key cache and free lengths.

pip install ".[all]" transformers
python examples/export_smollm.py MODEL.onnx
"""

import sys

import torch
import transformers

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


class WithCache(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens, mask, positions, *past):
        cache = transformers.DynamicCache()
        for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(*pair, layer)
        logits = self.model(tokens, mask, positions, cache, use_cache=True).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def export(path):
    options = {"attn_implementation": "eager", "dtype": torch.float32}
    model = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY, **options)
    config = model.config
    parts = [f"{n}.{kind}" for n in range(config.num_hidden_layers) for kind in ("key", "value")]
    cache = torch.zeros(1, config.num_key_value_heads, 4, config.head_dim)
    inputs = {
        "input_ids": (torch.arange(2)[None], {1: "seq"}),
        "attention_mask": (torch.ones(1, 6, dtype=torch.int64), {1: "total"}),
        "position_ids": (torch.arange(4, 6)[None], {1: "seq"}),
        **{f"past.{part}": (cache.clone(), {2: "past"}) for part in parts},
    }
    torch.onnx.export(
        WithCache(model).eval(),
        tuple(example for example, _ in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamic_axes={name: axes for name, (_, axes) in inputs.items()},
        opset_version=18,
        dynamo=False,
    )


if __name__ == "__main__":
    export(sys.argv[1])
