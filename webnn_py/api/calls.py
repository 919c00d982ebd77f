"""How an error says which call it came from."""

from types import TracebackType

from webnn_py.errors import OperationError, ValidationError, printable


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
        elif isinstance(error, self._failures):
            cause = f"out of memory: {error}" if isinstance(error, MemoryError) else error
            raise OperationError(f"{printable(name)}: {cause}") from error
