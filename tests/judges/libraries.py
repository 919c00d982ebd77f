"""Libraries that some systems have no wheel of. A test that comes to need one is skipped there."""

from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec

import pytest
from packaging.version import Version


def is_absent(module):
    """Not installed, as opposed to broken or hidden by a test."""
    return module.partition(".")[0] in _ABSENT


_ABSENT = {
    name
    for name in ("torch", "llvmlite", "onnxruntime", "ai_edge_litert", "playwright", "quickjs")
    if not find_spec(name)
}


def skip_without(module):
    if is_absent(module):
        pytest.skip(f"needs {module}, which is not installed", allow_module_level=True)


class _StandIn:
    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        if name.startswith("_"):  # pytest looks for its marks on all that a test module holds.
            raise AttributeError(name)
        return self

    def __call__(self, *arguments, **options):
        skip_without(self._module)


def optional(module):
    """The module, or something that skips the test which calls any of its functions."""
    return _StandIn(module) if is_absent(module) else import_module(module)


torch, functional, onnxruntime = map(optional, ("torch", "torch.nn.functional", "onnxruntime"))


@cache
def judged_by(**oldest):
    """For a test whose judge lacks what it asks in older versions, with which webnn_py works."""
    is_older = any(
        not is_absent(name) and Version(version(name)) < Version(least)
        for name, least in oldest.items()
    )
    wanted = " and ".join(f"{name} {least}" for name, least in oldest.items())
    return pytest.mark.skipif(is_older, reason=f"needs {wanted} or later as its judge")


def skip_unless_judged_by(**oldest):
    if (mark := judged_by(**oldest)).args[0]:
        pytest.skip(mark.kwargs["reason"])
