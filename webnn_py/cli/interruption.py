"""Ending a command on SIGINT or SIGTERM: promptly, quietly, and with nothing left behind.

A signal unwinds the command, which removes its unfinished files. But a kernel cannot be unwound
before it returns, nor torch's import at all. No file is being written then, so the process
removes its drafts and exits.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from traceback import walk_stack
from types import FrameType
from typing import NoReturn

from webnn_py.files.drafts import remove_drafts
from webnn_py.javascript.worker import stop_workers

_NOT_UNWOUND = ("webnn_py.runtime.", "webnn_py.devices.", "webnn_py.extras")
# Ctrl-Break is how one program asks another to end on Windows.
_ENDING = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGBREAK")]
_PATIENCE_SECONDS = 0.2
_CLEAR_LINE_AND_SHOW_CURSOR = b"\r\x1b[2K\x1b[?25h"


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Within this, a signal ends the process with 128 plus its number, unless it is ignored."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [n for n in _ENDING if signal.getsignal(n) != signal.SIG_IGN]
    received: list[int] = []

    def unwind(number: int, frame: FrameType | None) -> None:
        received.append(number)
        _exit_unless_it_can_unwind(number, frame)
        sys.unraisablehook = lambda _: None
        if not isinstance(sys.exception(), KeyboardInterrupt):  # Let a clean-up finish.
            raise KeyboardInterrupt

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    threading.Thread(
        target=_watch, args=(reader, numbers, threading.get_ident()), daemon=True
    ).start()
    with writer, ExitStack() as restore:
        restore.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno()))
        try:
            for number in numbers:
                restore.callback(signal.signal, number, signal.signal(number, unwind))
            yield
        finally:
            if received:
                _exit(received[0])


def _watch(signals: socket.socket, numbers: list[signal.Signals], main_thread: int) -> None:
    """Python runs handlers only between the main thread's instructions; this needs no turn."""
    with signals:
        while number := int.from_bytes(signals.recv(1)):
            if number in numbers:
                time.sleep(_PATIENCE_SECONDS)
                _exit_unless_it_can_unwind(number, sys._current_frames().get(main_thread))
                if sys.platform != "win32":  # A finalizer or a library may have swallowed it.
                    signal.pthread_kill(main_thread, number)


def _exit_unless_it_can_unwind(number: int, frame: FrameType | None) -> None:
    modules = (caller.f_globals.get("__name__") or "" for caller, _ in walk_stack(frame))
    if any(module.startswith(_NOT_UNWOUND) for module in modules):
        _exit(number)


def _exit(number: int) -> NoReturn:
    try:
        stop_workers()
        remove_drafts()
        if browsers := sys.modules.get("webnn_py.devices.browser.session"):
            browsers.stop_sessions()
        if engines := sys.modules.get("webnn_py.devices.engine.process"):
            engines.stop_engines()
        if os.isatty(2):  # A progress bar may be showing.
            os.write(2, _CLEAR_LINE_AND_SHOW_CURSOR)
    finally:
        os._exit(128 + number)
