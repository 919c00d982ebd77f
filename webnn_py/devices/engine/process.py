"""An engine's process: starting it, asking it, and telling how it ended."""

import math
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from webnn_py.devices.engine import child
from webnn_py.devices.options import DEFAULT_TIMEOUT
from webnn_py.errors import OperationError, printable

# A thread of the engine's process could not do this while a kernel holds Python's lock.
_GUARD = "import os, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), 9)"
_PIPE_BYTES = 1 << 20
_KEPT_BYTES, _QUOTED_LINES, _QUOTED_CHARACTERS = 4096, 5, 800
_EXIT_SECONDS, _WATCH_SECONDS = 2, 0.1
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class EngineProcess:
    """One life of the child. Whoever calls `ask` holds `turn`."""

    def __init__(self, title: str, turn: threading.Lock) -> None:
        self._title, self._turn = title, turn
        self._is_greeted = self._is_stopped = self._has_hung = False
        self._deadline = math.inf
        self._printed = b""
        self._released = queue.SimpleQueue[int | None]()
        self._process = _start(["-P", "-u", child.__file__], subprocess.PIPE)
        # Where there are groups of processes, it takes those that the engine started too.
        self._target = self._process.pid if sys.platform == "win32" else -self._process.pid
        self._guard = _start(["-I", "-S", "-c", _GUARD, str(self._target)], subprocess.DEVNULL)
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):
                for pipe in (self._process.stdin, self._process.stdout):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        for job in (self._free_released, self._watch_deadline):
            threading.Thread(target=job, daemon=True).start()
        _processes.add(self)

    @property
    def is_alive(self) -> bool:
        return not (self._is_stopped or self._has_hung) and self._process.poll() is None

    def ask(
        self, request: dict[str, Any], seconds: float, arrays: Sequence[Any] = ()
    ) -> child.Message:
        self._deadline = time.monotonic() + seconds
        try:
            while not self._is_greeted and (line := self._process.stdout.readline()):
                self._is_greeted = line == child.GREETING
            child.send(self._process.stdin, request, arrays)
            return child.receive(self._process.stdout)
        except (OSError, EOFError, ValueError):
            self._deadline = math.inf
            self.stop(_EXIT_SECONDS)
        except BaseException:  # Half a message may be left in a pipe.
            self.stop()
            raise
        finally:
            self._deadline = math.inf
        hang = f"hung: it gave no answer in {seconds:.3g} s (the option timeout=)"
        fault = hang if self._has_hung else _ending(self._process.returncode)
        raise OperationError(f"{self._title} {fault}{self.last_words()}")

    def last_words(self) -> str:
        """What a stopped process printed in its last call, as a clause."""
        self._listener.join(_EXIT_SECONDS)
        text = _COLOUR.sub("", self._printed.rpartition(child.NEW_CALL)[2].decode(errors="replace"))
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        tail = " | ".join(lines[-_QUOTED_LINES:])[-_QUOTED_CHARACTERS:]
        return tail and f"; it last printed: {printable(tail)}"

    def release(self, key: int) -> None:
        """A finalizer may call this at any moment, so another thread does the work."""
        self._released.put(key)

    def stop(self, patience: float = 0) -> None:
        if self._is_stopped:
            return
        self._is_stopped = True
        self._released.put(None)
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        self._kill()
        self._guard.kill()
        for process in (self._process, self._guard):
            with suppress(subprocess.TimeoutExpired):  # A driver can keep it from dying.
                process.wait(_EXIT_SECONDS)
        self._process.stdout.close()
        self._guard.stdin.close()

    def disown(self) -> None:
        """In a fork, which must neither use the process nor keep it alive."""
        self._is_stopped = True
        for process in (self._process, self._guard):
            process.returncode = 0
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                pipe.close()

    def _kill(self) -> None:
        with suppress(OSError):
            if sys.platform != "win32":
                os.kill(self._target, signal.SIGKILL)
        self._process.kill()

    def _watch_deadline(self) -> None:
        """A timer for each request would cost more than a small graph does."""
        while not self._is_stopped:
            if time.monotonic() > self._deadline:
                self._has_hung = True
                return self._kill()
            time.sleep(_WATCH_SECONDS)

    def _listen(self) -> None:
        with self._process.stderr as pipe:
            while chunk := pipe.read(1 << 16):
                self._printed = (self._printed + chunk)[-_KEPT_BYTES:]

    def _free_released(self) -> None:
        while (key := self._released.get()) is not None:
            # No call is to blame if this fails, and the next one starts another process.
            with self._turn, suppress(OperationError, RuntimeError):
                if self.is_alive:
                    self.ask({"action": "release", "key": key}, DEFAULT_TIMEOUT)
                else:
                    self.stop()


def _start(arguments: list[str], output: int) -> Any:
    """Out of the terminal's reach: Ctrl-C is for this process to handle."""
    try:
        return subprocess.Popen(
            [sys.executable, *arguments],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    except OSError as error:
        raise OperationError(f"no process could be started for the engine: {error}") from None


def _ending(status: int | None) -> str:
    if status is None:
        return "stopped answering"
    if status < 0:
        names = {number.value: number.name for number in signal.Signals}
        return f"crashed with {names.get(-status, f'signal {-status}')}"
    # Windows gives the code of an unhandled exception.
    return f"crashed with status {status:#x}" if status >> 30 else f"exited with status {status}"


class EngineHost:
    """Keeps an engine loaded, in a new process whenever the last has gone."""

    def __init__(self, title: str, source: str, options: dict[str, str]) -> None:
        self.title = title
        # The answer to the last request to load the engine.
        self.facts: dict[str, Any] = {}
        path = [*map(os.path.abspath, sys.path), os.getcwd()]
        self._load = {"action": "load", "source": source, "path": path, "options": options}
        self._turns: dict[int, threading.Lock] = {}
        self._process: EngineProcess | None = None

    @contextmanager
    def turn(self, timeout: float) -> Iterator[EngineProcess]:
        """The process, for one thread at a time."""
        # A fork may have copied a lock that another thread held.
        with (turn := self._turns.setdefault(os.getpid(), threading.Lock())):
            if not (self._process and self._process.is_alive):
                if self._process:
                    self._process.stop()
                    self._ending.detach()
                self._process = process = EngineProcess(self.title, turn)
                self._ending: Any = weakref.finalize(self, process.stop, _EXIT_SECONDS)
                self.facts, _ = process.ask(self._load, max(timeout, DEFAULT_TIMEOUT))
                if "kind" not in self.facts:
                    process.stop()
                    raise LoadError(self.facts)
            yield self._process


class LoadError(OperationError):
    def __init__(self, answer: dict[str, Any]) -> None:
        self.by_options = bool(answer.get("by_options"))
        place = f" ({answer['place']})" if answer.get("place") else ""
        words = answer.get("broken") or f"loading it raised {answer['raised']}{place}"
        super().__init__(printable(" ".join(words.split())))


_processes = weakref.WeakSet[EngineProcess]()


def stop_engines() -> None:
    """For a process that is about to exit without running its finalizers."""
    for process in list(_processes):
        process.stop()


def _disown_engines() -> None:
    for process in list(_processes):
        process.disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_engines)
