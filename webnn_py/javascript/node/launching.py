"""Starting the user's Node with WebNN in place."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from webnn_py.api import MLContext, MLGraph
from webnn_py.errors import NotSupportedError
from webnn_py.javascript.binding import Binding
from webnn_py.javascript.node.server import serving

OLDEST_NODE = 20
_ADVICE = f"install Node {OLDEST_NODE} or later, from nodejs.org, and put it on the PATH"
_SIGNALS = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK"

# It hears of each graph that is built, from the thread that built it.
Listener = Callable[[MLContext, MLGraph], None]


def find_node() -> str:
    if not (program := shutil.which("node")):
        raise NotSupportedError(f"Node was not found; {_ADVICE}")
    try:
        answer = subprocess.run([program, "--version"], capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NotSupportedError(f"{program} does not start ({error}); {_ADVICE}") from None
    if not (version := re.match(rb"v(\d+)[\d.]*", answer)):
        raise NotSupportedError(f"{program} does not give a version of Node; {_ADVICE}")
    if int(version[1]) < OLDEST_NODE:
        raise NotSupportedError(f"{program} is Node {version[0].decode()}; {_ADVICE}")
    return program


def run_node(
    arguments: Sequence[str], context: MLContext | None, on_build: Listener, **streams: Any
) -> int:
    """Gives Node's exit status, which is negative if a signal ended it."""
    program = find_node()
    preload = str(Path(__file__).with_name("preload.cjs")).replace("\\", "\\\\").replace('"', '\\"')
    options = f'--require "{preload}" {os.environ.get("NODE_OPTIONS", "")}'
    with serving(lambda: Binding(context, on_build)) as file:
        environment = os.environ | {"NODE_OPTIONS": options, "WEBNN_NODE_RUN": str(file)}
        started: list[subprocess.Popen[bytes]] = []
        with _passing_signals(started):
            command = [program, *arguments]
            started.append(subprocess.Popen(command, env=environment, close_fds=False, **streams))
            return started[0].wait()


@contextmanager
def _passing_signals(started: list["subprocess.Popen[bytes]"]) -> Iterator[None]:
    """Node decides what a signal does, and this process serves it until it has ended."""

    def pass_on(number: int, _: object) -> None:
        if not started:
            sys.exit(128 + number)
        if not _comes_from_the_terminal(number):
            started[0].send_signal(number)

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(-1))
            for number in filter(None, (getattr(signal, name, None) for name in _SIGNALS)):
                if signal.getsignal(number) != signal.SIG_IGN:
                    restore.callback(signal.signal, number, signal.signal(number, pass_on))
        yield


def _comes_from_the_terminal(number: int) -> bool:
    """Then Node has had it too."""
    if sys.platform == "win32":
        return number in (signal.SIGINT, signal.SIGBREAK)
    with suppress(OSError), open("/dev/tty", "rb") as terminal:
        is_in_front = os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
        return is_in_front and number in (signal.SIGINT, signal.SIGQUIT)
    return False
