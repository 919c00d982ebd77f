"""Memory in which every buffer of generated code lies against a page that cannot be touched."""

import ctypes
import math
import mmap
import sys
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from webnn_py.backends.llvm import memory


def forbid(address, length):
    if sys.platform == "win32":
        no_access, before = 1, ctypes.byref(ctypes.c_ulong())
        assert ctypes.windll.kernel32.VirtualProtect(address, length, no_access, before)
    else:
        assert not ctypes.CDLL(None).mprotect(address, length, 0)


@contextmanager
def guarded_memory(at_end):
    """Sizes are not whole pages, so a buffer touches either the guard after it or that before."""

    def empty(shape, data_type):
        size, page = math.prod(shape) * np.dtype(data_type).itemsize, mmap.PAGESIZE
        room = -(-size // page) * page
        raw = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
        raw[:] = 0xFF  # NaN, so that reading what nothing wrote shows.
        for start in (0, page + room):
            forbid(ctypes.c_void_p(raw.ctypes.data + start), ctypes.c_size_t(page))
        return np.ndarray(shape, data_type, raw, page + (room - size if at_end else 0))

    def as_dense(x, data_type):
        copy = empty(np.shape(x), data_type)
        copy[...] = x
        return copy

    class Workspaces:
        def reserve(self, lives):
            return [buffer.size for buffer in lives]

        def borrow(self, sizes):
            buffers = [empty([size], "uint8") for size in sizes]
            return buffers, np.array([x.ctypes.data for x in buffers], np.int64)

        def give_back(self, space):
            pass

    with patch.multiple(memory, empty=empty, as_dense=as_dense, Workspaces=Workspaces):
        yield
