"""The loopback server that gives a browser its page, and carries large tensors as bytes."""

import base64
import hashlib
import secrets
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from queue import SimpleQueue
from socketserver import ThreadingTCPServer
from typing import Any

from webnn_py.devices.browser.page import Page

_FILES = {"": ("page.html", "text/html"), "page.js": ("page.js", "text/javascript")}
_WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


@dataclass
class Exchange:
    """What the page may fetch from one path, and what it has posted there."""

    path: str
    outgoing: Sequence[memoryview]
    incoming: bytearray = field(default_factory=bytearray)


class Server(ThreadingTCPServer):
    """Every path is random, and all but the page's last for one request."""

    daemon_threads = True
    # So that the next command can have the same port. On Windows it would let two share one.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.port, self.token = self.server_address[1], _random_token()
        self.exchanges: dict[str, Exchange] = {}
        # The pages that wait for work, oldest first.
        self.pages: SimpleQueue[Page] = SimpleQueue()
        threading.Thread(target=self.serve_forever, name="webnn-py server", daemon=True).start()

    def page_url(self, host: str) -> str:
        return f"http://{host}:{self.port}/{self.token}"

    @contextmanager
    def exchange(self, outgoing: Sequence[memoryview]) -> Iterator[Exchange]:
        path = f"/{_random_token()}"
        self.exchanges[path] = Exchange(path, outgoing)
        try:
            yield self.exchanges[path]
        finally:
            del self.exchanges[path]

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that drops a transfer is reported by the call that was waiting for it."""


def _random_token() -> str:
    return secrets.token_hex(12)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        token, _, name = self.path[1:].partition("/")
        has_token = secrets.compare_digest(token.encode(), self.server.token.encode())
        if exchange := self.server.exchanges.get(self.path):
            self._reply(exchange.outgoing)
        elif has_token and (key := self.headers["Sec-WebSocket-Key"]):
            self._hold_page(key)
        elif has_token and name in _FILES:
            file, kind = _FILES[name]
            self._reply([memoryview(Path(__file__).with_name(file).read_bytes())], kind)
        else:
            self.send_error(HTTPStatus.NOT_FOUND, explain="Open the address that was printed last")

    def do_POST(self) -> None:
        if exchange := self.server.exchanges.get(self.path):
            exchange.incoming += self.rfile.read(int(self.headers["Content-Length"]))
            self._reply([])
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _hold_page(self, key: str) -> None:
        digest = hashlib.sha1((key + _WEBSOCKET_SALT).encode(), usedforsecurity=False).digest()
        self.send_response(HTTPStatus.SWITCHING_PROTOCOLS)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest).decode())
        self.end_headers()
        self.close_connection = True
        page = Page(self.connection, self.rfile)
        self.server.pages.put(page)
        page.closed.wait()

    def _reply(self, parts: Sequence[memoryview], kind: str = "application/octet-stream") -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(sum(part.nbytes for part in parts)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        for part in parts:
            self.wfile.write(part)

    def log_message(self, format: str, *args: Any) -> None:
        pass
