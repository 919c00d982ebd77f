"""A page that a browser has opened: the server's end of its WebSocket (RFC 6455).

The connection is the page's identity. It ends with the page, which shows a crash at once, and no
other tab can answer on it.
"""

import json
import socket
import struct
import threading
from contextlib import suppress
from io import BufferedIOBase
from typing import Any

import numpy as np

_LAST, _TEXT, _CLOSE = 0x80, 0x1, 0x8
_HELLO_SECONDS = 30
# Windows counts a socket's timeout in 31 bits of milliseconds.
_LONGEST_SECONDS = 2_000_000


class Page:
    def __init__(self, connection: socket.socket, reader: BufferedIOBase) -> None:
        self._connection, self._reader = connection, reader
        self.closed = threading.Event()
        hello = self.ask({"hello": True}, _HELLO_SECONDS)
        self.browser, self.system = str(hello["browser"]), str(hello["system"])
        self.has_webnn = bool(hello["hasWebNN"])

    def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        """Raises TimeoutError if the page is silent, and another OSError if it has gone."""
        self._connection.settimeout(min(seconds, _LONGEST_SECONDS))
        self._send(request)
        return dict(json.loads(self._receive()))

    def is_open(self) -> bool:
        """Between requests, a page sends nothing but its end."""
        try:
            self._connection.setblocking(False)
            self._connection.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self, last_words: str | None = None) -> None:
        """The page shows the words and stays. Without any, it reloads itself if it can."""
        with suppress(OSError):
            if last_words:
                self._connection.setblocking(False)
                self._send({"end": last_words})
        self.closed.set()

    def _send(self, message: dict[str, Any]) -> None:
        text = json.dumps(message).encode()
        if len(text) < 126:
            length = struct.pack("!B", len(text))
        elif len(text) < 1 << 16:
            length = struct.pack("!BH", 126, len(text))
        else:
            length = struct.pack("!BQ", 127, len(text))
        self._connection.sendall(bytes([_LAST | _TEXT]) + length + text)

    def _receive(self) -> bytes:
        pieces = []
        while True:
            first, second = self._read(2)
            opcode, length = first & 0x0F, second & 0x7F
            if opcode == _CLOSE:
                raise ConnectionResetError
            if length >= 126:
                length = int.from_bytes(self._read(2 if length == 126 else 8))
            masked = np.frombuffer(self._read(4 + length), np.uint8)
            if opcode < _CLOSE:  # The rest are pings and pongs.
                pieces.append((masked[4:] ^ np.tile(masked[:4], length // 4 + 1)[:length]).data)
                if first & _LAST:
                    return b"".join(pieces)

    def _read(self, length: int) -> bytes:
        with suppress(ValueError):  # Another thread has closed the page.
            if len(data := self._reader.read(length)) == length:
                return data
        raise ConnectionResetError
