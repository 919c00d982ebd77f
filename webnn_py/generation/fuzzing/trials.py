"""Running one case on the device under test."""

from typing import Literal, NamedTuple

from webnn_py.devices.device import Device
from webnn_py.errors import NotSupportedError, RefusalError, WebNNError
from webnn_py.generation.rich.fairness import mismatch
from webnn_py.generation.sketches import Solution


class Failure(NamedTuple):
    kind: Literal["wrong", "refused", "crashed"]
    message: str


def failure_of(device: Device, solution: Solution) -> Failure | None:
    try:
        outputs = device.compute(solution.graph, solution.inputs)
    except RefusalError as error:
        return Failure("refused", str(error))
    except NotSupportedError:  # The device itself cannot be had any more.
        raise
    except WebNNError as error:
        return Failure("crashed", str(error))
    except Exception as error:
        return Failure("crashed", f"{type(error).__name__}: {error}")
    problem = mismatch(solution, outputs)
    return Failure("wrong", problem) if problem else None


def fails_again(device: Device, solution: Solution, failure: Failure) -> Failure | None:
    """The failure of this case, if it is of the same kind as the given one."""
    other = failure_of(device, solution)
    return other if other and other.kind == failure.kind else None
