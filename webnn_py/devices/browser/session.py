"""Requests to a browser, which is started when one is needed and replaced when it fails.

Playwright stays on a thread of its own, so any thread may ask, even from within an asyncio loop.
If this process is killed, Playwright's driver sees its pipe close, and ends the browser.
"""

import asyncio
import atexit
import base64
import json
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from playwright.async_api import Playwright, async_playwright

from webnn_py.devices.browser.launching import Running, first_line, launch
from webnn_py.devices.browser.server import Server
from webnn_py.devices.browser.switches import Invocation
from webnn_py.errors import NotSupportedError, OperationError, printable

# Up to this size, bytes go quicker inside the request than by a fetch of their own.
_INLINE_BYTES = 1 << 15
_RELEASE_DELAY_SECONDS = 0.5
_RELEASE_SECONDS = 60
_STOP_SECONDS = 5

# By process, since a fork has none of the threads, and by how the browser is started.
_sessions: dict[tuple[int, Invocation], "Session"] = {}
_sessions_lock = threading.Lock()


class Session:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._server = Server()
        self._playwright: Playwright | None = None
        self._running: Running | None = None
        self._turn = asyncio.Lock()
        self._dropped: list[int] = []
        self._is_stopped = False
        # Of the browser that was started last.
        self.version, self.sandboxed = "", False
        if sys.platform == "win32":  # Jupyter's choice of loop cannot start a process.
            self._loop = asyncio.ProactorEventLoop()
        else:
            self._loop = asyncio.SelectorEventLoop()
        threading.Thread(
            target=self._loop.run_forever, name="webnn-py browser", daemon=True
        ).start()

    def ask(
        self, request: dict[str, Any], seconds: float, parts: Sequence[memoryview] = ()
    ) -> tuple[dict[str, Any], bytearray]:
        """The answer of page.js, with its bytes. The time counts from the request's turn."""
        with self._server.exchange(parts) as exchange:
            source = {"url": exchange.url}
            if sum(part.nbytes for part in parts) <= _INLINE_BYTES:
                source = {"inline": base64.b64encode(b"".join(parts)).decode()}
            request = request | {"bytes": source, "resultsUrl": exchange.url}
            future = asyncio.run_coroutine_threadsafe(self._ask(request, seconds), self._loop)
            try:
                answer = future.result()
            finally:
                future.cancel()
        if "lost" in answer:
            raise OperationError(f"the browser lost its context: {printable(answer['lost'])}")
        if "failed" in answer:
            raise OperationError(f"the browser failed: {printable(answer['failed'])}")
        return answer, exchange.incoming or bytearray(base64.b64decode(answer.get("inline", "")))

    def release(self, graph_id: int) -> None:
        """With the next request, or soon if none comes. It takes no lock: a finalizer calls it."""
        self._dropped.append(graph_id)
        if len(self._dropped) == 1:
            asyncio.run_coroutine_threadsafe(self._release_when_idle(), self._loop)

    def stop(self) -> None:
        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result(_STOP_SECONDS)

    async def _ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        async with self._turn:
            if self._running and not self._running.alive:
                await self._close_browser()
            return await self._evaluate(self._running or await self._launch(), request, seconds)

    async def _launch(self) -> Running:
        if self._is_stopped:
            raise OperationError("the browser has been ended, because this process is exiting")
        try:
            self._playwright = self._playwright or await async_playwright().start()
            running = await launch(self._playwright, self._invocation, self._server.page_url)
        except NotSupportedError:
            raise
        except Exception as error:
            self._playwright = None
            raise NotSupportedError(f"Playwright did not start: {first_line(error)}") from None
        self._running = running
        self.version, self.sandboxed = running.browser.version, running.sandboxed
        return running

    async def _evaluate(
        self, running: Running, request: dict[str, Any], seconds: float
    ) -> dict[str, Any]:
        dropped = [self._dropped.pop() for _ in range(len(self._dropped))]
        text = json.dumps(request | {"release": dropped})
        try:
            async with asyncio.timeout(seconds):
                return dict(json.loads(await running.page.evaluate("text => answer(text)", text)))
        except asyncio.CancelledError:  # The caller was interrupted, and the page is still busy.
            await self._close_browser()
            raise
        except TimeoutError:
            fault = f"hung: it gave no answer in {seconds:.3g} s (WEBNN_BROWSER_TIMEOUT)"
        except Exception as error:  # Playwright raises a bare one if its driver has gone.
            fault = f"crashed: {first_line(error)}"
        await self._close_browser()
        raise OperationError(f"the browser {fault}")

    async def _release_when_idle(self) -> None:
        await asyncio.sleep(_RELEASE_DELAY_SECONDS)
        async with self._turn:
            if self._dropped and self._running:
                with suppress(OperationError):
                    await self._evaluate(self._running, {}, _RELEASE_SECONDS)

    async def _close_browser(self) -> None:
        running, self._running = self._running, None
        if running:
            await running.close()

    async def _stop(self) -> None:
        self._is_stopped = True
        await self._close_browser()
        if self._playwright:
            await self._playwright.stop()


def session_for(invocation: Invocation) -> Session:
    """The one session of this process for it."""
    with _sessions_lock:
        key = os.getpid(), invocation
        if key not in _sessions:
            _sessions[key] = Session(invocation)
        return _sessions[key]


@atexit.register
def stop_sessions() -> None:
    for (process_id, _), session in list(_sessions.items()):
        if process_id == os.getpid():
            session.stop()
