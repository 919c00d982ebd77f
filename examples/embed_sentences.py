"""Embed sentences with MiniLM, check it against a browser's limits, and compare devices.

pip install ".[all]" huggingface_hub "tokenizers<1"
python examples/embed_sentences.py [LIMITS.json]
"""

import subprocess
import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import webnn_py

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["A cat sleeps on the sofa.", "The kitten naps on a couch.", "Rates rose in March."]

model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
tokenizer.enable_padding(length=16)
tokens = tokenizer.encode_batch(SENTENCES)
inputs = {
    "input_ids": np.array([t.ids for t in tokens], np.int64),
    "attention_mask": np.array([t.attention_mask for t in tokens], np.int64),
    "token_type_ids": np.array([t.type_ids for t in tokens], np.int64),
}

context = webnn_py.ml.create_context()
graph = webnn_py.load(model, context, dimensions={"batch_size": 3, "sequence_length": 16})
states = context.compute(graph, inputs)["last_hidden_state"]
embeddings = (states * inputs["attention_mask"][..., None]).sum(axis=1)
embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
for sentence, cosine in zip(SENTENCES, embeddings @ embeddings[0], strict=True):
    print(f"{cosine:5.2f}  {sentence}", flush=True)

for limits in sys.argv[1:]:
    sizes = ["--dim", "batch_size=3", "--dim", "sequence_length=16"]
    subprocess.run([sys.executable, "-m", "webnn_py", "check", model, "--limits", limits, *sizes])

for name, device in webnn_py.compare(graph, inputs).to_dict()["devices"].items():
    first = device["first_divergence"]
    print(name, f"diverges at {first['label']}: {first['message']}" if first else "agrees")
