"""Which browser to start, and with which switches."""

import os
import shlex
from typing import NamedTuple

from webnn_py.errors import ValidationError

_FEATURES = "--enable-features="
WEBNN_SWITCH = f"{_FEATURES}WebMachineLearningNeuralNetwork"
_ALWAYS = (
    WEBNN_SWITCH,
    # Without a window, Chromium would leave the real GPU alone.
    "--enable-gpu",
    # WebNN lives in the GPU process, which Chromium would give up after three crashes.
    "--disable-gpu-process-crash-limit",
)
# Without them, Core ML takes the GPU for an NPU and the reverse, and Windows falls back to the CPU.
_ON_ACCELERATORS = (f"{_FEATURES}WebNNCoreMLExplicitGPUOrNPU", "--webnn-ort-disable-cpu-fallback")


class Invocation(NamedTuple):
    # "" stands for an installed browser.
    program: str
    switches: tuple[str, ...]


def invocation_for(kind: str | None) -> Invocation:
    """For WebNN's `deviceType`, with what the environment says now."""
    switches = [*_ALWAYS, *(_ON_ACCELERATORS if kind in ("gpu", "npu") else ()), *_own_switches()]
    # Chromium heeds only the last list of features.
    features = ",".join(s.removeprefix(_FEATURES) for s in switches if s.startswith(_FEATURES))
    others = (switch for switch in switches if not switch.startswith(_FEATURES))
    return Invocation(os.environ.get("WEBNN_BROWSER", "").strip(), (_FEATURES + features, *others))


def _own_switches() -> list[str]:
    text = os.environ.get("WEBNN_BROWSER_ARGS", "")
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""  # Paths have backslashes.
    try:
        switches = list(words)
    except ValueError:
        raise ValidationError(f"WEBNN_BROWSER_ARGS has a quote that never ends: {text!r}") from None
    if stray := next((word for word in switches if not word.startswith("-")), None):
        raise ValidationError(f"WEBNN_BROWSER_ARGS takes switches like --name=value, not {stray!r}")
    return switches
