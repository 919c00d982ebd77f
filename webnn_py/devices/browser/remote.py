"""Pages that the user opens, in any browser that can reach this machine's loopback address."""

import getpass
import shlex
import socket
import sys
from contextlib import suppress
from queue import Empty

from webnn_py.devices.browser.page import Page
from webnn_py.devices.browser.server import Server
from webnn_py.devices.browser.session import Session
from webnn_py.errors import NotSupportedError, printable

_SWITCH_ON = (
    "In Chrome or Edge, enable chrome://flags/#web-machine-learning-neural-network, "
    "restart the browser, and open the address again."
)
# On Windows, Ctrl-C cannot end a wait, and is only noticed between two.
_POLL_SECONDS = 0.2


class RemoteSession(Session):
    """It keeps to the first browser that works, since results are reported under its name."""

    loss = "crashed, or its page was closed or reloaded"

    def __init__(self, port: int) -> None:
        try:
            super().__init__(Server(port))
        except OSError as error:
            raise NotSupportedError(
                f"browser:remote cannot listen on port {port}: {error.strerror}; "
                "choose another with the option port="
            ) from None

    def _next_page(self) -> Page:
        _say(self._invitation())
        while True:
            with suppress(Empty):
                page = self.server.pages.get(timeout=_POLL_SECONDS)
                browser = printable(" on ".join(filter(None, (page.browser, page.system))))
                if not page.is_open():
                    page.close()
                elif objection := self._objection(page, browser):
                    page.close(objection)
                    _say(f"is still waiting. {objection}")
                else:
                    self.browser = browser
                    _say(f"is connected to {browser}.")
                    return page

    def _objection(self, page: Page, browser: str) -> str | None:
        if not page.has_webnn:
            return f"WebNN is off or missing in {browser}. {_SWITCH_ON}"
        if self.browser not in ("", browser):
            return f"This command began in {self.browser}, and cannot go on in {browser}."
        return None

    def _invitation(self) -> str:
        url, port = self.server.page_url("localhost"), self.server.port
        if self.browser:
            return (
                "is waiting for its page to come back. Ctrl-C ends the wait.\n"
                f"If it does not, reload it, or restart the browser and open\n  {url}"
            )
        return (
            "is waiting for a browser to open this address. Ctrl-C ends the wait.\n"
            f"  {url}\n"
            "For an Android phone, first run this where it is plugged in:\n"
            f"  adb reverse tcp:{port} tcp:{port}\n"
            "For another computer, first run this on it:\n"
            f"  ssh -N -L {port}:127.0.0.1:{port} {shlex.quote(_login())}"
        )


def _login() -> str:
    with suppress(OSError, KeyError, ImportError):  # The user may have no name.
        return f"{getpass.getuser()}@{socket.gethostname()}"
    return socket.gethostname()


def _say(text: str) -> None:
    """A progress bar replaces `sys.stderr`, and shows what is written there above itself."""
    print(f"browser:remote {text}", file=sys.stderr, flush=True)
