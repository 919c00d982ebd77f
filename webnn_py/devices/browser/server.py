"""The loopback server that gives the browser its page, and carries large tensors as bytes."""

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

_PAGE = b'<!doctype html><title>webnn-py</title><link rel="icon" href="data:,">'


@dataclass
class Exchange:
    """What the page may fetch from one address, and what it has posted there."""

    url: str
    outgoing: Sequence[memoryview]
    incoming: bytearray = field(default_factory=bytearray)


class Server(ThreadingTCPServer):
    """It serves no file. Every path is random, and all but the page's last for one request."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._origin = f"http://127.0.0.1:{self.server_address[1]}"
        self.page_path = _random_path()
        self.page_url = self._origin + self.page_path
        self.exchanges: dict[str, Exchange] = {}
        threading.Thread(target=self.serve_forever, name="webnn-py server", daemon=True).start()

    @contextmanager
    def exchange(self, outgoing: Sequence[memoryview]) -> Iterator[Exchange]:
        path = _random_path()
        self.exchanges[path] = Exchange(self._origin + path, outgoing)
        try:
            yield self.exchanges[path]
        finally:
            del self.exchanges[path]

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that drops a transfer is reported by the call that was waiting for it."""


def _random_path() -> str:
    return f"/{secrets.token_urlsafe(24)}"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if self.path == self.server.page_path:
            self._reply([memoryview(_PAGE)], "text/html")
        elif exchange := self.server.exchanges.get(self.path):
            self._reply(exchange.outgoing)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        if exchange := self.server.exchanges.get(self.path):
            exchange.incoming += self.rfile.read(int(self.headers["Content-Length"]))
            self._reply([])
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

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
