"""Requests to a browser's page, one at a time, from any thread. A page that fails is replaced."""

import atexit
import base64
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from webnn_py.devices.browser.page import Page
from webnn_py.devices.browser.server import Server
from webnn_py.errors import OperationError, printable

# Up to this size, bytes go quicker inside the request than by a fetch of their own.
_INLINE_BYTES = 1 << 15
_RELEASE_DELAY_SECONDS = 0.5
_RELEASE_SECONDS = 60

# By process, since a fork has none of the threads, and by where the pages come from.
_sessions: dict[tuple[int, Hashable], "Session"] = {}
_sessions_lock = threading.Lock()


class Session(ABC):
    # What it means when a page goes away in the middle of a request.
    loss = "crashed"

    def __init__(self, server: Server) -> None:
        self.server = server
        # The browser that answers, in words. It is known after the first request.
        self.browser = ""
        self._page: Page | None = None
        self._turn = threading.Lock()
        self._dropped: list[int] = []
        self._has_dropped: SimpleQueue[None] = SimpleQueue()
        self._is_stopped = False
        threading.Thread(target=self._release_when_idle, name="webnn-py idle", daemon=True).start()

    @abstractmethod
    def _next_page(self) -> Page:
        """Wait for a page that has WebNN, and set `browser`."""

    def ask(
        self, request: dict[str, Any], seconds: float, parts: Sequence[memoryview] = ()
    ) -> tuple[dict[str, Any], bytearray]:
        """The answer of page.js, with its bytes. The time counts from when a page is asked."""
        with self._turn, self.server.exchange(parts) as exchange:
            if self._is_stopped:
                raise OperationError("the browser has been ended, because this process is exiting")
            if self._page and not self._page.is_open():
                self._drop_page()
            self._page = self._page or self._next_page()
            source = {"url": exchange.path}
            if sum(part.nbytes for part in parts) <= _INLINE_BYTES:
                source = {"inline": base64.b64encode(b"".join(parts)).decode()}
            request = request | {"bytes": source, "resultsUrl": exchange.path}
            answer = self._ask(self._page, request, seconds)
        if "lost" in answer:
            raise OperationError(f"the browser lost its context: {printable(answer['lost'])}")
        if "failed" in answer:
            raise OperationError(f"the browser failed: {printable(answer['failed'])}")
        return answer, exchange.incoming or bytearray(base64.b64decode(answer.get("inline", "")))

    def release(self, graph_id: int) -> None:
        """With the next request, or soon if none comes. It takes no lock: a finalizer calls it."""
        self._dropped.append(graph_id)
        if len(self._dropped) == 1:
            self._has_dropped.put(None)

    def stop(self) -> None:
        """It does not wait for its turn: a signal's handler calls it."""
        self._is_stopped = True
        words = "The command has ended. You can close this page."
        self._drop_page(words)
        with suppress(Empty):
            while True:
                self.server.pages.get_nowait().close(words)

    def _ask(self, page: Page, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        dropped = [self._dropped.pop() for _ in range(len(self._dropped))]
        try:
            return page.ask(request | {"release": dropped}, seconds)
        except TimeoutError:
            fault = f"hung: it gave no answer in {seconds:.3g} s (see the option timeout=)"
        except OSError:
            fault = self.loss
        except BaseException:  # The caller was interrupted, and the page is still busy.
            self._drop_page()
            raise
        self._drop_page()
        raise OperationError(f"the browser {fault}")

    def _drop_page(self, last_words: str | None = None) -> None:
        page, self._page = self._page, None
        if page:
            page.close(last_words)

    def _release_when_idle(self) -> None:
        while True:
            self._has_dropped.get()
            time.sleep(_RELEASE_DELAY_SECONDS)
            with self._turn, suppress(OperationError):
                while not self._has_dropped.empty():
                    self._has_dropped.get()
                if self._dropped and (page := self._page):
                    self._ask(page, {}, _RELEASE_SECONDS)


def session_for(source: Hashable, create: Callable[[], Session]) -> Session:
    """The one session of this process for that source of pages."""
    with _sessions_lock:
        key = os.getpid(), source
        if key not in _sessions:
            _sessions[key] = create()
        return _sessions[key]


@atexit.register
def stop_sessions() -> None:
    for (process_id, _), session in list(_sessions.items()):
        if process_id == os.getpid():
            session.stop()
