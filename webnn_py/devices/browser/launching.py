"""Finding a browser that has WebNN, starting it, and ending it."""

import asyncio
import os
import re
import shutil
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, Error, Page, Playwright

from webnn_py.devices.browser.switches import WEBNN_SWITCH, Invocation
from webnn_py.errors import NotSupportedError, printable

_CHANNELS = [
    browser + stage
    for stage in ("", "-beta", "-dev", "-canary")
    for browser in ("chrome", "msedge")
]
_NO_SANDBOX = re.compile("sandboxing failed|No usable sandbox|SUID sandbox|new namespace")
_ADVICE = "install a recent Chrome or Edge, or set WEBNN_BROWSER to the program of one"
_START_SECONDS = 60
_CLOSE_SECONDS = 1


@dataclass
class Running:
    """A browser with a fresh profile, and its one page, which has loaded page.js."""

    browser: Browser
    page: Page
    process_id: int
    sandboxed: bool
    crashed: bool = False

    @property
    def alive(self) -> bool:
        return self.browser.is_connected() and not self.page.is_closed() and not self.crashed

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
        if not await page.evaluate(Path(__file__).with_name("page.js").read_text("utf-8")):
            raise NotSupportedError(
                f"has no WebNN in its version {browser.version}, even with {WEBNN_SWITCH}"
            )
        debugger = await browser.new_browser_cdp_session()
        processes = (await debugger.send("SystemInfo.getProcessInfo"))["processInfo"]
    except BaseException:
        await browser.close()
        raise
    process_id = next(process["id"] for process in processes if process["type"] == "browser")
    running = Running(browser, page, process_id, sandboxed)
    page.on("crash", lambda _: setattr(running, "crashed", True))
    return running
