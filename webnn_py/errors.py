"""The errors that webnn_py raises, named as in the specification."""


class WebNNError(Exception):
    """Base of every error that webnn_py raises."""


class ValidationError(WebNNError, TypeError):
    """A call broke one of the specification's rules."""


class OperandError(ValidationError):
    """An operator does not take an operand of this type or rank."""


class LimitError(ValidationError):
    """A call is valid WebNN, but outside the limits of a device that refuses such calls."""


class InvalidStateError(WebNNError):
    """The context is lost, the graph is destroyed, or the builder has already built."""


class DestroyedTensorError(InvalidStateError, ValidationError):
    """To read or write one: a TypeError in the specification, an InvalidStateError in WPT."""


class NotSupportedError(WebNNError):
    """The device, or a library that it needs, cannot be had."""


class RefusalError(NotSupportedError):
    """A real engine would not take a valid graph. The message has the engine's own words."""


class OperationError(WebNNError):
    """A valid graph could not be compiled or run, as when memory runs out."""


class DataError(WebNNError):
    """A file cannot be read or does not hold what it should."""


def out_of_memory(error: BaseException) -> str:
    """The message for a failed allocation. Python's own MemoryError has no text."""
    return f"out of memory: {error}".removesuffix(": ")


def printable(text: str) -> str:
    """Escape control and direction-changing characters, so that users' text stays text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
