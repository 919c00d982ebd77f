"""Finding a browser that has WebNN, starting it, and ending it.

Playwright stays on a thread of its own, so any thread may ask, even from within an asyncio loop.
If this process is killed, Playwright's driver sees its pipe close, and ends the browser.
"""

import asyncio
import os
import re
import shutil
import signal
import sys
import threading
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty
from typing import Any

from playwright.async_api import Browser, Error, Playwright, async_playwright

from webnn_py.devices.browser.page import Page
from webnn_py.devices.browser.server import Server
from webnn_py.devices.browser.session import Session
from webnn_py.devices.browser.switches import WEBNN_SWITCH, Invocation
from webnn_py.errors import NotSupportedError, OperationError, printable

_CHANNELS = [
    browser + stage
    for stage in ("", "-beta", "-dev", "-canary")
    for browser in ("chrome", "msedge")
]
_NO_SANDBOX = re.compile("sandboxing failed|No usable sandbox|SUID sandbox|new namespace")
_ADVICE = "install a recent Chrome or Edge, or set WEBNN_BROWSER to the program of one"
_START_SECONDS = 60
_CLOSE_SECONDS = 1
_STOP_SECONDS = 5


class LaunchedSession(Session):
    """Each page has a new browser, since one that has hung cannot be trusted to reload."""

    def __init__(self, invocation: Invocation) -> None:
        super().__init__(Server())
        self._invocation = invocation
        self._playwright: Playwright | None = None
        self._running: Running | None = None
        if sys.platform == "win32":  # Jupyter's choice of loop cannot start a process.
            self._loop = asyncio.ProactorEventLoop()
        else:
            self._loop = asyncio.SelectorEventLoop()
        threading.Thread(
            target=self._loop.run_forever, name="webnn-py browser", daemon=True
        ).start()

    def stop(self) -> None:
        with suppress(Exception):
            super().stop()
            if self._playwright:
                self._wait_for(self._playwright.stop(), _STOP_SECONDS)

    def _next_page(self) -> Page:
        self._wait_for(self._launch())
        with suppress(Empty):
            # A browser that has been ended may have left its page in the queue.
            while not (page := self.server.pages.get(timeout=_START_SECONDS)).is_open():
                page.close()
            is_sandboxed = self._running and self._running.sandboxed
            self.browser = page.browser + ("" if is_sandboxed else ", without its sandbox")
            return page
        raise OperationError(f"the browser hung: WebNN gave no context in {_START_SECONDS} s")

    def _drop_page(self, last_words: str | None = None) -> None:
        # With last words, it does not reload while its browser is being ended.
        super()._drop_page("The browser is being ended.")
        with suppress(TimeoutError):
            self._wait_for(self._close_browser(), _STOP_SECONDS)

    def _wait_for(self, work: Coroutine[Any, Any, None], seconds: float | None = None) -> None:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            future.result(seconds)
        finally:
            future.cancel()

    async def _launch(self) -> None:
        await self._close_browser()
        url = self.server.page_url("127.0.0.1")
        try:
            self._playwright = self._playwright or await async_playwright().start()
            self._running = await launch(self._playwright, self._invocation, url)
        except NotSupportedError:
            raise
        except Exception as error:
            self._playwright = None
            raise NotSupportedError(f"Playwright did not start: {first_line(error)}") from None

    async def _close_browser(self) -> None:
        running, self._running = self._running, None
        if running:
            await running.close()


@dataclass
class Running:
    """A browser with a fresh profile, which has opened our page."""

    browser: Browser
    process_id: int
    sandboxed: bool

    async def close(self) -> None:
        group = _group_of(self.process_id)
        closing = asyncio.ensure_future(self.browser.close())
        await asyncio.wait([closing], timeout=_CLOSE_SECONDS)
        with suppress(OSError):
            if group and sys.platform != "win32":  # A hung helper outlives an orderly end.
                os.killpg(group, signal.SIGKILL)
            elif not closing.done():
                os.kill(self.process_id, signal.SIGTERM)
        with suppress(Exception):  # Playwright raises a bare one if its driver has gone.
            await asyncio.wait_for(closing, _CLOSE_SECONDS)


def _group_of(process_id: int) -> int | None:
    """Playwright gives the browser a process group, which its helpers share."""
    with suppress(OSError):
        if sys.platform != "win32" and (group := os.getpgid(process_id)) != os.getpgrp():
            return group
    return None


def first_line(error: BaseException) -> str:
    """Playwright's words, without the name of its method and its log."""
    return printable(re.sub(r"^\w+\.\w+: ", "", str(error).partition("\n")[0].strip()))


async def launch(playwright: Playwright, invocation: Invocation, page_url: str) -> Running:
    """Start the program or, if there is none, the first installed browser that has WebNN."""
    program, switches = invocation
    choices: dict[str, dict[str, str]] = {name: {"channel": name} for name in _CHANNELS}
    if program:
        place = f"WEBNN_BROWSER is {program!r}, which"
        if not (path := shutil.which(os.path.expanduser(program))):
            cause = "is a folder" if os.path.isdir(program) else "is not a program"
            raise NotSupportedError(f"{place} {cause}; {_ADVICE}")
        choices = {place: {"executable_path": os.path.abspath(path)}}
    faults = []
    for name, choice in choices.items():
        try:
            return await _start(playwright, {**choice, "args": list(switches)}, page_url)
        except NotSupportedError as error:
            faults.append(f"{name} {error}")
        except Error as error:
            if program or not re.search("is not (found|supported)", first_line(error)):
                faults.append(f"{name} did not start as a Chromium does: {first_line(error)}")
    raise NotSupportedError(f"{'; '.join(faults) or 'no Chrome or Edge was found'}; {_ADVICE}")


async def _start(playwright: Playwright, choice: dict[str, Any], page_url: str) -> Running:
    settings: dict[str, Any] = {
        "timeout": 1000 * _START_SECONDS,
        "handle_sigint": False,  # A notebook or a prompt goes on after Ctrl-C.
        **choice,
    }
    sandboxed = sys.platform != "linux" or os.geteuid() != 0
    # "" is a new, temporary profile. Playwright's usual one is incognito, where Chromium uses
    # neither Core ML nor a file for large weights.
    start = partial(playwright.chromium.launch_persistent_context, "", **settings)
    try:
        profile = await start(chromium_sandbox=sandboxed)
    except Error as error:
        if not sandboxed or not _NO_SANDBOX.search(str(error)):
            raise
        sandboxed = False
        profile = await start(chromium_sandbox=False)
    browser = profile.browser
    assert browser
    try:
        page = profile.pages[0] if profile.pages else await profile.new_page()
        await page.goto(page_url)
        if not await page.evaluate('"ml" in navigator'):
            raise NotSupportedError(
                f"has no WebNN in its version {browser.version}, even with {WEBNN_SWITCH}"
            )
        debugger = await browser.new_browser_cdp_session()
        processes = (await debugger.send("SystemInfo.getProcessInfo"))["processInfo"]
    except BaseException:
        await browser.close()
        raise
    process_id = next(process["id"] for process in processes if process["type"] == "browser")
    return Running(browser, process_id, sandboxed)
