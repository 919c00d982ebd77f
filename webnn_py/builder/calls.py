"""How an error says which call it came from."""

import re
from traceback import clear_frames
from types import TracebackType

from webnn_py.errors import OperationError, ValidationError, out_of_memory, printable

# How numpy and torch refuse an allocation without raising MemoryError.
_NO_MEMORY = re.compile(
    "array is too big|can't allocate memory|bad_alloc|Storage size calculation overflowed"
)


class Call:
    """Within this, a broken rule names the call, and a failing back end is an OperationError."""

    __slots__ = ("_failures", "_label", "_name")

    def __init__(
        self, name: str, label: str = "", failures: tuple[type[Exception], ...] = (MemoryError,)
    ) -> None:
        self._name, self._label, self._failures = name, label, failures

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            return
        name = f"{self._name} [{self._label}]" if self._label else self._name
        if isinstance(error, ValidationError):
            error.args = (printable(f"{name}: {error}"),)
            return
        is_memory = isinstance(error, MemoryError) or (
            isinstance(error, ValueError | RuntimeError) and _NO_MEMORY.search(str(error))
        )
        if is_memory or isinstance(error, self._failures):
            clear_frames(traceback)  # Or whoever handles the error still holds the run's arrays.
            cause = out_of_memory(error) if is_memory else error
            raise OperationError(f"{printable(name)}: {cause}") from error
