"""Running one case on the device under test, and what its failure says of the cause."""

import re
from typing import NamedTuple

from webnn_py.builder.signatures import signature_of
from webnn_py.devices.device import Device
from webnn_py.errors import NotSupportedError, RefusalError, WebNNError
from webnn_py.generation.fuzzing.narrow import is_rounding
from webnn_py.generation.rich.fairness import mismatch
from webnn_py.generation.sketches import Solution
from webnn_py.graph.data_types import DATA_TYPES
from webnn_py.graph.names import snake_case
from webnn_py.operators import OPERATORS

_OUR_WORDS = re.compile(r"^.*?(refuses it with|failed with|crashed with|the browser failed:) ")
# What a browser says of any fault at all, and what we say when an engine could say nothing.
_MUTE = re.compile(
    r"UnknownError|Context is lost|lost its context|browser crashed|hung: |stopped answering"
    r"|(crashed|exited) with (SIG|signal|status)"
)
MISSHAPEN = "gave the wrong thing"
# The graph never reached the engine.
_UNTRANSLATED = "the graph cannot be expressed in ONNX"
_SPELLINGS = sorted({*OPERATORS, *map(snake_case, OPERATORS), *DATA_TYPES})
_OPTIONS = {snake_case(key) for name in OPERATORS for key in signature_of(name).options}
# Quoted words, words with a digit, our operands' names, operators and types.
_NAMES = re.compile(
    r"""(?<!\w)['"`(][\w.()/:-]+['"`)]|\w*\d\w*|\b[a-z]\w*[A-Z]\b"""
    rf"|\b(?i:{'|'.join(_SPELLINGS)})\b"
)
_LISTS = re.compile(r"[\[({][-#?,.\s]*[\])}]|-?#(?:[-,.\s]*#)*")


class Failure(NamedTuple):
    # "wrong", "crashed" or "refused".
    kind: str
    message: str

    @classmethod
    def of(cls, kind: str, message: str) -> "Failure":
        """A browser whose engine dies in a build may report that as a refusal, and a result of
        another shape reaches us as an error."""
        if MISSHAPEN in message:
            return cls("wrong", message)
        return cls("crashed" if "Context is lost" in message else kind, message)

    @property
    def words(self) -> str:
        """The engine's own, if they tell one fault from another."""
        is_mute = self.kind == "wrong" or _MUTE.search(self.message)
        return "" if is_mute else " ".join(_OUR_WORDS.sub("", self.message).split())

    @property
    def evidence(self) -> str:
        """The words without their numbers and names, which vary from case to case."""
        return _LISTS.sub("#", _LISTS.sub("#", _NAMES.sub(_blanked, self.words)))

    @property
    def is_hang(self) -> bool:
        return self.kind == "crashed" and "hung: " in self.message

    def is_like(self, other: "Failure | None") -> bool:
        if other is None or self.is_hang != other.is_hang:
            return False
        return (self.kind, self.evidence) == (other.kind, other.evidence)


def _blanked(name: re.Match[str]) -> str:
    """An option's name stays, since it is the cause where an engine quotes it."""
    return name[0] if snake_case(name[0][1:-1]) in _OPTIONS else "#"


def failure_of(device: Device, solution: Solution) -> Failure | None:
    try:
        outputs = device.compute(solution.graph, solution.inputs)
    except RefusalError as error:
        return None if _UNTRANSLATED in str(error) else Failure.of("refused", str(error))
    except NotSupportedError:  # The device itself cannot be had any more.
        raise
    except WebNNError as error:
        return Failure.of("crashed", str(error))
    except Exception as error:
        return Failure("crashed", f"{type(error).__name__}: {error}")
    problem = mismatch(solution, outputs)
    return (
        Failure("wrong", problem)
        if problem and not is_rounding(device, solution, outputs)
        else None
    )
