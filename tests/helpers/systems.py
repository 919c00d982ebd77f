"""What tests need of the system, with the reason to skip them where it is missing."""

import os
import sys
from contextlib import suppress

import pytest

from webnn_py.javascript.worker import has_c_interface


def skip_without_the_js_command():
    if not has_c_interface():
        pytest.skip("`js` needs quickjs's C interface, which its wheel here does not export")


def symlink(target, link):
    """Windows lets only some users make one, and wine makes none without saying so."""
    with suppress(OSError):
        os.symlink(target, link)
    if not os.path.islink(link):
        pytest.skip("needs symbolic links, which cannot be made here")


def _can_cap_memory():
    """qemu takes the call, and does nothing."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    cap = 2**60 if before[1] == resource.RLIM_INFINITY else before[1], before[1]
    resource.setrlimit(resource.RLIMIT_AS, cap)
    is_capped = resource.getrlimit(resource.RLIMIT_AS) == cap
    resource.setrlimit(resource.RLIMIT_AS, before)
    return is_capped


IS_UNDER_QEMU = sys.platform == "linux" and not _can_cap_memory()
needs_fork = pytest.mark.skipif(
    not hasattr(os, "fork") or IS_UNDER_QEMU,
    reason="needs fork, and qemu aborts if a forked child starts a thread",
)
needs_memory_cap = pytest.mark.skipif(
    sys.platform != "linux" or IS_UNDER_QEMU, reason="needs Linux's RLIMIT_AS, which qemu ignores"
)
# Time limits count a worker's start, and emulation is that much slower.
SLOWDOWN = 15 if IS_UNDER_QEMU else 1


def skip_where_litert_crashes(what):
    if sys.platform == "win32":
        pytest.skip(f"LiteRT's build for Windows crashes as it opens {what}")
