"""Photographs that come with scikit-image and scikit-learn, and speech from Piper's voices."""

import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from scipy.signal import resample_poly
from skimage import color, data, transform
from sklearn.datasets import load_sample_images

from benchmarks.tasks.texts import SPOKEN

RATE = 16_000
VOICES = "en/en_US/ljspeech/medium/en_US-ljspeech-medium", "en/en_US/john/medium/en_US-john-medium"
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def crops(photograph):
    """A square in the middle and one in each corner."""
    height, width, _ = photograph.shape
    side = min(height, width) * 3 // 4
    bottom, right = height - side, width - side
    for y, x in (bottom // 2, right // 2), (0, 0), (0, right), (bottom, 0), (bottom, right):
        yield transform.resize(photograph[y : y + side, x : x + side], (224, 224))


def pictures():
    photographs = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]
    photographs += [data.stereo_motorcycle()[0], color.gray2rgb(data.camera())]
    photographs += load_sample_images().images
    pixels = np.stack([crop for photograph in photographs for crop in crops(photograph)])
    return np.float32((pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION).transpose(0, 3, 1, 2)


def speech():
    """A clip for each sentence. Each voice reads half, without its noise, so that runs repeat."""
    steady, clips = SynthesisConfig(noise_scale=0, noise_w_scale=0), []
    for name, sentences in zip(VOICES, np.array_split(SPOKEN, len(VOICES)), strict=True):
        files = (hf_hub_download("rhasspy/piper-voices", name + x) for x in (".onnx", ".onnx.json"))
        voice = PiperVoice.load(*files)
        for sentence in sentences:
            (chunk,) = voice.synthesize(str(sentence), steady)
            clips.append(resample_poly(chunk.audio_float_array, RATE, chunk.sample_rate))
    return clips
