"""The models, each with its inputs and its task. None was used in developing the default metric."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import transformers

from benchmarks.exports import resnet
from benchmarks.tasks import answers, samples
from benchmarks.tasks.texts import NEWS, PASSAGES, REVIEWS
from examples.judge_transcripts import transcripts

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
NER = "dslim/bert-base-NER"
E5 = "intfloat/e5-small-v2"
GPT2 = "openai-community/gpt2"
WAV2VEC2 = "facebook/wav2vec2-base-960h"
WHISPER = "openai/whisper-base"


class Task(NamedTuple):
    # What its answers are.
    unit: str
    module: Callable[[], torch.nn.Module]
    inputs: Callable[[], dict[str, np.ndarray]]
    read_answers: Callable[..., list[list]]
    outputs: tuple[str, ...] = ("logits",)
    # The examples in each set of inputs.
    batch: int = 8


def pretrained(kind, repository, **options):
    load = getattr(transformers, f"AutoModel{kind}").from_pretrained
    return partial(load, repository, attn_implementation="eager", **options)


def tokens(repository, *texts):
    """Padded to one length, as a graph of fixed shapes needs."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    encoded = tokenizer(*texts, padding=True, return_tensors="np")
    return {name: encoded[name] for name in ("input_ids", "attention_mask")}


def questions():
    asked = [question for some in PASSAGES.values() for question in some]
    return tokens(SQUAD, asked, [passage for passage, some in PASSAGES.items() for _ in some])


def pixels():
    return {"pixel_values": samples.pictures()}


def waves():
    """Padded with silence to one length."""
    extract = transformers.AutoFeatureExtractor.from_pretrained(WAV2VEC2)
    return extract(samples.speech(), sampling_rate=samples.RATE, padding=True, return_tensors="np")


def spectrograms():
    """Whisper always hears 30 seconds, so each half of the sentences is one recording."""
    clips = samples.speech()
    halves = clips[: len(clips) // 2], clips[len(clips) // 2 :]
    extract = transformers.AutoFeatureExtractor.from_pretrained(WHISPER)
    recordings = [np.concatenate(half) for half in halves]
    return extract(recordings, sampling_rate=samples.RATE, return_tensors="np")


def spelt_words(outputs, inputs):
    tokenizer = transformers.AutoTokenizer.from_pretrained(WAV2VEC2)
    return [text.split() for text in tokenizer.batch_decode(outputs["logits"].argmax(-1))]


def decoded_words(outputs, inputs):
    return transcripts(outputs["last_hidden_state"], WHISPER)


STATES = ("last_hidden_state",)
TASKS = {
    "distilbert-sst2": Task(
        "classes",
        pretrained("ForSequenceClassification", SST2),
        partial(tokens, SST2, REVIEWS),
        answers.classes,
    ),
    "distilbert-squad": Task(
        "spans",
        pretrained("ForQuestionAnswering", SQUAD),
        questions,
        answers.spans,
        ("start_logits", "end_logits"),
    ),
    "bert-ner": Task(
        "tags",
        pretrained("ForTokenClassification", NER),
        partial(tokens, NER, NEWS),
        answers.token_classes,
    ),
    "e5-small": Task(
        "neighbours",
        pretrained("", E5),
        partial(tokens, E5, [f"query: {text}" for text in REVIEWS]),
        answers.nearest_sentences,
        STATES,
    ),
    "gpt2": Task(
        "tokens",
        pretrained("ForCausalLM", GPT2, use_cache=False),
        partial(tokens, GPT2, NEWS),
        answers.token_classes,
    ),
    "resnet18": Task("classes", partial(resnet, "resnet18"), pixels, answers.classes),
    "resnet50": Task("classes", partial(resnet, "resnet50"), pixels, answers.classes),
    "dinov2-small": Task(
        "neighbours",
        pretrained("", "facebook/dinov2-small"),
        pixels,
        answers.nearest_pictures,
        STATES,
    ),
    "wav2vec2-base": Task("words", pretrained("ForCTC", WAV2VEC2), waves, spelt_words, batch=1),
    "whisper-base": Task(
        "words", lambda: pretrained("", WHISPER)().encoder, spectrograms, decoded_words, STATES, 1
    ),
}


class _Positional(torch.nn.Module):
    def __init__(self, model, inputs, outputs):
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors):
        results = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(results[name] for name in self.outputs)


def export(task, example, path):
    torch.onnx.export(
        _Positional(task.module(), list(example), task.outputs).eval(),
        tuple(map(torch.tensor, example.values())),
        path,
        input_names=list(example),
        output_names=list(task.outputs),
        dynamo=False,
    )
