"""Judge whisper-tiny's encoder by its transcripts, with a metric of one's own.

pip install ".[all]" transformers
python examples/judge_transcripts.py FOLDER SPEECH.wav...
webnn-py compare FOLDER/encoder.onnx --input FOLDER --device npu:float16 \
    --metric examples/judge_transcripts.py:word_error_rate --max-error 0.05

The first command writes the encoder and a set of inputs for each recording. In Python, pass
`metric=word_error_rate` to `compare` or `adapt`.
"""

import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
from scipy.io import wavfile
from scipy.signal import resample_poly

REPOSITORY, RATE = "openai/whisper-tiny", 16_000


def word_error_rate(actual, expected, inputs):
    """The metric. It gets the outputs for one set of inputs, by name."""
    (name,) = expected
    heard, said = transcripts(actual[name]), transcripts(expected[name])
    return sum(map(edit_distance, heard, said)) / max(sum(map(len, said)), 1)


def edit_distance(heard, said):
    """The fewest words to add, drop or replace."""
    costs = range(len(said) + 1)
    for count, word in enumerate(heard, 1):
        above, costs = costs, [count]
        for place, other in enumerate(said):
            costs.append(min(above[place] + (word != other), above[place + 1] + 1, costs[-1] + 1))
    return costs[-1]


@cache
def whisper(repository):
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    model = WhisperForConditionalGeneration.from_pretrained(repository)
    return model, WhisperProcessor.from_pretrained(repository)


def transcripts(states, repository=REPOSITORY):
    """The words that the decoder makes of the encoder's output, for each recording in it."""
    import torch
    from transformers.modeling_outputs import BaseModelOutput

    model, processor = whisper(repository)
    encoded = BaseModelOutput(torch.tensor(states, dtype=torch.float32))
    # A ruined encoder can make the decoder ramble.
    tokens = model.generate(encoder_outputs=encoded, language="en", max_length=128)
    texts = processor.batch_decode(tokens, skip_special_tokens=True)
    return [re.findall(r"[\w']+", text.lower()) for text in texts]


def read_wave(path):
    """As one channel at Whisper's rate, with a peak of 1."""
    rate, samples = wavfile.read(path)
    wave = samples.reshape(len(samples), -1).mean(1)
    wave = resample_poly(wave - wave.mean(), RATE, rate)
    return wave / (np.abs(wave).max() or 1)


def prepare(folder, recordings):
    import torch

    model, processor = whisper(REPOSITORY)
    folder.mkdir(parents=True, exist_ok=True)
    for path in recordings:
        features = processor(
            read_wave(path), sampling_rate=RATE, return_tensors="pt"
        ).input_features
        np.savez(folder / f"{path.stem}.npz", features=features)
    names = {"input_names": ["features"], "output_names": ["states"]}
    torch.onnx.export(model.get_encoder(), features, folder / "encoder.onnx", **names, dynamo=False)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder, *recordings = map(Path, sys.argv[1:])
    prepare(folder, recordings)
