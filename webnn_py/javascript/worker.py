"""quickjs-ng in a child process, which can be stopped whatever a script does."""

import json
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from webnn_py.errors import DataError
from webnn_py.extras import require
from webnn_py.javascript.workers import frames

OUT_OF_MEMORY = "InternalError: out of memory"
_FRAME_LINE = re.compile(r"<input>:(\d+)")

# From a script's call (name, arguments, bytes) to the answer and its bytes.
Server = Callable[[str, list[Any], bytes], tuple[Any, Any]]

_processes: set["subprocess.Popen[bytes]"] = set()


@dataclass(frozen=True)
class ScriptLimits:
    """What all the scripts of one file may use together."""

    seconds: float = 30
    mebibytes: int = 1024


class ScriptError(DataError):
    """A script threw. `cause` starts with the exception's name, as in `TypeError: ...`."""

    def __init__(self, path: Path, report: str, last_line: int) -> None:
        self.cause, _, stack = report.partition("\n")
        # Frames carry no file name, but the outermost is always in the script being evaluated.
        lines = _FRAME_LINE.findall(stack)
        place = f"line {min(int(lines[-1]), last_line)}: " if lines else ""
        super().__init__(f"{path}: {place}{self.cause[:300]}")


class Stopped(DataError):
    """The host has ended the script, which cannot catch this."""


def memory_error(path: Path, limits: ScriptLimits) -> Stopped:
    return Stopped(
        f"{path}: stopped at the memory limit of {limits.mebibytes} MiB (--memory-limit)"
    )


class Worker:
    """One global scope with no access of its own to files or the network."""

    def __init__(self, process: "subprocess.Popen[bytes]", limits: ScriptLimits) -> None:
        self._process = process
        self.limits = limits
        self._seconds_left = limits.seconds

    def evaluate(self, source: str, path: Path, *, before: str = "", after: str = "") -> str:
        """Run a script on a plain worker, and give its value if that is a string."""
        if "\0" in source:  # quickjs takes C strings
            number = source.partition("\0")[0].count("\n") + 1
            raise DataError(f"{path}: line {number}: a NUL character; write it as \\0")
        kind, text = self.ask([before + source + after, ""], path)
        if kind == "error":
            raise ScriptError(path, text, source.count("\n") + 1)
        return text

    def ask(self, request: list[Any], path: Path, serve: Server | None = None) -> tuple[str, str]:
        """A "value" or an "error", after serving the script's calls. Limits blame `path`."""
        started = time.monotonic()
        watchdog = threading.Timer(self._seconds_left, self._process.kill)
        try:
            watchdog.start()
            answer = self._converse(request, serve)
        finally:
            watchdog.cancel()
        self._seconds_left -= time.monotonic() - started
        if self._seconds_left <= 0:
            seconds = self.limits.seconds
            raise Stopped(f"{path}: stopped at the time limit of {seconds:g} s (--time-limit)")
        if answer is None:
            self._process.kill()
            raise DataError(f"{path}: the JavaScript engine died (status {self._process.wait()})")
        # With no memory left for an error object, quickjs throws null.
        if answer[0] == "error" and answer[1].partition("\n")[0] in (OUT_OF_MEMORY, "null", ""):
            raise memory_error(path, self.limits)
        return answer

    def _converse(self, message: Any, serve: Server | None) -> tuple[str, str] | None:
        """None if the worker has gone."""
        assert self._process.stdin and self._process.stdout
        data = b""
        while True:
            try:
                frames.send(self._process.stdin, json.dumps(message).encode(), data)
                text, data = frames.receive(self._process.stdout)
            except (OSError, EOFError):
                return None
            kind, *arguments = json.loads(text)
            if serve is None or kind in ("value", "error"):
                return kind, arguments[0]
            message, data = serve(kind, arguments, data)


def has_c_interface() -> bool:
    """Modules and unhandled rejections need it. quickjs-ng's wheel for Windows exports none."""
    return sys.platform != "win32" and sys.maxsize > 2**32


@contextmanager
def start_worker(kind: Literal["plain", "hosted"], limits: ScriptLimits) -> Iterator[Worker]:
    """A fresh worker, whose process ends with the block."""
    require("quickjs", "js")
    script = "portable" if kind == "hosted" and not has_c_interface() else kind
    # The worker's own, longer limit ends it should this process be killed first.
    arguments = [str(2 * limits.seconds), str(limits.mebibytes << 20)]
    command = [sys.executable, str(Path(frames.__file__).with_name(f"{script}.py")), *arguments]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    try:
        _processes.add(process)
        yield Worker(process, limits)
    finally:
        process.kill()
        with suppress(OSError):
            process.communicate()
        _processes.discard(process)


def stop_workers() -> None:
    """For a process that is about to exit without leaving its blocks."""
    for process in list(_processes):
        process.kill()
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
