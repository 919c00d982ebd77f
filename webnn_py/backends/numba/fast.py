"""The extra `fast`: compiled loops, for tensors large enough to repay loading the compiler."""

from functools import cache
from importlib import import_module
from typing import Any

MIN_ELEMENTS = 1 << 14


def loops(elements: int) -> Any:
    """The module `loops`, or None if it is not worth it or cannot be had."""
    return _load() if elements >= MIN_ELEMENTS else None


@cache
def _load() -> Any:
    try:
        return import_module("webnn_py.backends.numba.loops")
    except (ImportError, RuntimeError):  # numba raises the second if it has nowhere to cache.
        return None
