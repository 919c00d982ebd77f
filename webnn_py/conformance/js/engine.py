"""quickjs-ng in a child process, which can be stopped whatever a script does."""

import json
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from webnn_py.errors import DataError, NotSupportedError

_FRAME_LINE = re.compile(r"<input>:(\d+)")


@dataclass(frozen=True)
class Limits:
    """What all the scripts of one file may use together."""

    seconds: float = 10
    mebibytes: int = 512


class ScriptError(DataError):
    """A script threw. `cause` starts with the exception's name, as in `TypeError: ...`."""

    def __init__(self, path: Path, report: str, last_line: int) -> None:
        self.cause, _, stack = report.partition("\n")
        # Frames carry no file name, but the outermost is always in the script being evaluated.
        lines = _FRAME_LINE.findall(stack)
        place = f"line {min(int(lines[-1]), last_line)}: " if lines else ""
        super().__init__(f"{path}: {place}{self.cause[:300]}")


class Engine:
    """One global scope with no access to files or the network."""

    def __init__(self, process: "subprocess.Popen[bytes]", limits: Limits) -> None:
        self._process = process
        self._limits = limits
        self._seconds_left = limits.seconds

    def evaluate(self, source: str, path: Path, *, before: str = "", after: str = "") -> str:
        """Run a script and give its value, if that is a string. Errors blame `path`."""
        if "\0" in source:  # the engine takes C strings
            number = source.partition("\0")[0].count("\n") + 1
            raise DataError(f"{path}: line {number}: a NUL character; write it as \\0")
        started = time.monotonic()
        line = self._exchange(json.dumps(before + source + after).encode() + b"\n")
        self._seconds_left -= time.monotonic() - started
        if self._seconds_left <= 0:
            raise DataError(f"{path}: stopped at the time limit of {self._limits.seconds:g} s")
        if not line.endswith(b"\n"):
            raise DataError(f"{path}: the JavaScript engine died (status {self._process.wait()})")
        answer: dict[str, str] = json.loads(line)
        if "error" not in answer:
            return answer["value"]
        # With no memory left for an error object, the engine throws null.
        if answer["error"].partition("\n")[0] in ("InternalError: out of memory", "null", ""):
            raise DataError(f"{path}: stopped at the memory limit of {self._limits.mebibytes} MiB")
        raise ScriptError(path, answer["error"], source.count("\n") + 1)

    def _exchange(self, request: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        watchdog = threading.Timer(self._seconds_left, self._process.kill)
        watchdog.start()
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
            return self._process.stdout.readline()
        except OSError:
            return b""
        finally:
            watchdog.cancel()


@contextmanager
def start_engine(limits: Limits) -> Iterator[Engine]:
    """A fresh engine, whose process ends with the block."""
    if find_spec("quickjs") is None:
        raise NotSupportedError("reading JavaScript needs the package quickjs-ng")
    # The worker's own, longer limit ends it should this process be killed first.
    arguments = [str(2 * limits.seconds), str(limits.mebibytes << 20)]
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), *arguments]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    try:
        yield Engine(process, limits)
    finally:
        process.kill()
        with suppress(OSError):
            process.communicate()
