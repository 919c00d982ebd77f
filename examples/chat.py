"""SmolLM2 answers a question, on graphs of fixed shapes as a web page would have to.

pip install ".[all]" transformers
python examples/chat.py ["A question"] [--tokens 20] [--device cpu] [--model MODEL.onnx]

The key cache has a few fixed sizes, and the mask hides the part of it that is not yet filled. One
graph reads the prompt in chunks, and one for each size of the cache makes a token.
"""

import argparse
import time
from functools import cache
from pathlib import Path

import numpy as np
from huggingface_hub import cached_assets_path, hf_hub_download
from tokenizers import Tokenizer

import webnn_py

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
CHUNK, SMALLEST_CACHE = 16, 64


class Conversation:
    def __init__(self, path, device):
        self.model = webnn_py.Model(path)
        self.context = webnn_py.ml.create_context(device_type=device)
        self.graph = cache(self._build)
        self.caches, self.length, self.room = {}, 0, SMALLEST_CACHE

    def _build(self, count, room):
        return self.model.build(self.context, {"seq": count, "past": room, "total": room + count})

    def read(self, tokens, count):
        """Add up to `count` tokens to the cache. Gives the likeliest next one."""
        start, end = self.length, self.length + len(tokens)
        while end > self.room:
            self.room *= 2
        graph = self.graph(count, self.room)
        for name, wanted in graph.inputs.items():
            if name.startswith("past"):
                old = self.caches.setdefault(name, np.zeros(wanted.shape, wanted.data_type))
                if old.shape != wanted.shape:
                    self.caches[name] = np.zeros(wanted.shape, wanted.data_type)
                    self.caches[name][:, :, :start] = old[:, :, :start]
        mask = np.arange(self.room + count)
        inputs = {
            "input_ids": np.pad(tokens, (0, count - len(tokens)))[None],
            "attention_mask": np.int64((mask < start) | (mask >= self.room))[None],
            "position_ids": np.arange(start, start + count)[None],
        }
        outputs = self.context.compute(graph, inputs | self.caches)
        for name, held in self.caches.items():
            new = outputs[name.replace("past", "present")][:, :, self.room :]
            held[:, :, start:end] = new[:, :, : len(tokens)]
        self.length = end
        return int(outputs["logits"][0, len(tokens) - 1].argmax())


def exported_model():
    path = cached_assets_path("webnn_py") / "smollm2.onnx"
    if not path.exists():
        from export_smollm import export

        export(partial := path.with_suffix(".partial"))
        partial.rename(path)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("question", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--tokens", type=int, default=20, help="the most to generate")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--model", type=Path, help="by default it is exported once, and kept")
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    prompt = tokenizer.encode(TEMPLATE.format(options.question)).ids
    conversation = Conversation(options.model or exported_model(), options.device)
    for start in range(0, len(prompt), CHUNK):
        token = conversation.read(prompt[start : start + CHUNK], CHUNK)
    answer, seconds = [token], []
    while len(answer) < options.tokens and answer[-1] != tokenizer.token_to_id("<|im_end|>"):
        start = time.perf_counter()
        answer.append(conversation.read(answer[-1:], 1))
        seconds.append(time.perf_counter() - start)
    print(tokenizer.decode(answer))
    print("tokens:", *answer)
    if seconds:  # The median leaves out the steps that built a graph.
        print(f"{1 / np.median(seconds):.1f} tokens a second ({conversation.context.device})")


if __name__ == "__main__":
    main()
