"""Running a list of steps in one native call, with any helper threads that come in time.

Each step is a share for each thread, in a few pieces. A thread claims its own pieces and then any
that are left, and waits until all are done. So a slow core gets less work, nothing waits for a
thread that has claimed nothing, and the caller can finish alone: when the helpers are busy with
another run, have no core, or were lost in a fork.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any

from webnn_py.backends.llvm.compiling import Function

# The numbers of a step: its function, its record's address, its tasks, its shares and the pieces
# of each. `progress` has a flag that stops the helpers, and then for each step a count of pieces
# that are done, and for each share a count of those claimed. Each count has its own cache line.
_DRIVER = """
define void @run(ptr %steps, ptr %buffers, ptr %progress, i64 %width, i64 %first, i64 %last,
                 i64 %thread, ptr %yield) nounwind {
entry:
  br label %step
step:
  %number = phi i64 [%first, %entry], [%following, %next]
  %fields = getelementptr [5 x i64], ptr %steps, i64 %number
  %function = load ptr, ptr %fields
  %field1 = getelementptr i64, ptr %fields, i64 1
  %record = load ptr, ptr %field1
  %field2 = getelementptr i64, ptr %fields, i64 2
  %tasks = load i64, ptr %field2
  %field3 = getelementptr i64, ptr %fields, i64 3
  %shares = load i64, ptr %field3
  %field4 = getelementptr i64, ptr %fields, i64 4
  %pieces = load i64, ptr %field4
  %all = mul i64 %shares, %pieces
  %following = add i64 %number, 1
  %place = mul i64 %following, %width
  %done = getelementptr [8 x i64], ptr %progress, i64 %place
  %has_share = icmp ult i64 %thread, %shares
  br i1 %has_share, label %claim, label %wait
claim:
  %turn = phi i64 [0, %step], [%turn, %work], [%next_turn, %claimed]
  %mine = phi i64 [0, %step], [%one_more, %work], [%mine, %claimed]
  %rotated = add i64 %thread, %turn
  %share = urem i64 %rotated, %shares
  %after = add i64 %share, 1
  %counter = getelementptr [8 x i64], ptr %done, i64 %after
  %taken = atomicrmw add ptr %counter, i64 1 monotonic
  %is_mine = icmp ult i64 %taken, %pieces
  br i1 %is_mine, label %work, label %claimed
work:
  %earlier = mul i64 %share, %pieces
  %piece = add i64 %earlier, %taken
  %low = mul i64 %tasks, %piece
  %high = add i64 %low, %tasks
  %start = udiv i64 %low, %all
  %stop = udiv i64 %high, %all
  call void %function(ptr %record, ptr %buffers, i64 %start, i64 %stop, i64 %thread)
  %one_more = add i64 %mine, 1
  br label %claim
claimed:
  %next_turn = add i64 %turn, 1
  %has_more = icmp ult i64 %next_turn, %shares
  br i1 %has_more, label %claim, label %report
report:
  %before = atomicrmw add ptr %done, i64 %mine release
  br label %wait
wait:
  %spins = phi i64 [0, %step], [0, %report], [%more_spins, %spin], [%more_spins, %rest]
  %count = load atomic i64, ptr %done acquire, align 8
  %is_done = icmp eq i64 %count, %all
  br i1 %is_done, label %next, label %spin
spin:
  %more_spins = add i64 %spins, 1
  %is_long = icmp ugt i64 %spins, 20000
  br i1 %is_long, label %rest, label %wait
rest:
  call void %yield()
  %stop_flag = load atomic i64, ptr %progress monotonic, align 8
  %is_stopped = icmp ne i64 %stop_flag, 0
  br i1 %is_stopped, label %end, label %wait
next:
  %is_last = icmp eq i64 %following, %last
  br i1 %is_last, label %end, label %step
end:
  ret void
}
"""


@cache
def driver() -> Callable[..., None]:
    """It takes the parameters of `run`, but for the last."""
    if sys.platform == "win32":
        give_way: Any = ctypes.windll.kernel32.SwitchToThread
    else:
        give_way = ctypes.CDLL(None).sched_yield
    function = Function(_DRIVER)
    native = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 8)(function.address)
    address = ctypes.cast(give_way, ctypes.c_void_p).value
    return lambda *arguments, _held=function: native(*arguments, address)


class _Helpers:
    """They sleep on a queue between runs."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[int], None], int]] = SimpleQueue()
        self._count = 0

    def call(self, job: Callable[[int], None], count: int) -> None:
        with suppress(RuntimeError):  # No thread can be started, so the caller works alone.
            while self._count < count:
                threading.Thread(target=self._serve, name="webnn helper", daemon=True).start()
                self._count += 1
        for thread in range(1, 1 + min(count, self._count - self._jobs.qsize())):
            self._jobs.put((job, thread))

    def _serve(self) -> None:
        while True:
            job, thread = self._jobs.get()
            job(thread)
            del job  # It holds the run's arrays.


HELPERS = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=HELPERS.reset)
