"""The socket on which the processes and workers of one run of Node reach the binding."""

import hmac
import json
import os
import secrets
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

from webnn_py.javascript.binding import Binding, answer_of
from webnn_py.javascript.declarations import declarations
from webnn_py.javascript.workers import frames

# A socket's path has at most about a hundred bytes.
_MAX_FOLDER = 60
_SECONDS_FOR_TOKEN = 30


@contextmanager
def serving(new_binding: Callable[[], Binding]) -> Iterator[Path]:
    """Gives the file that tells Node the address and the secret. Only this user can read it."""
    token = secrets.token_hex(32)
    with TemporaryDirectory(prefix="webnn-") as folder:
        address: dict[str, Any]
        if sys.platform == "win32" or len(os.fsencode(folder)) > _MAX_FOLDER:
            listener = socket.create_server(("127.0.0.1", 0))
            address = {"host": "127.0.0.1", "port": listener.getsockname()[1]}
        else:
            address = {"path": os.path.join(folder, "socket")}
            listener = socket.create_server(address["path"], family=socket.AF_UNIX)
        run = {"address": address, "token": token, "parent": os.getpid()}
        (file := Path(folder, "run.json")).write_text(
            json.dumps(run | {"declarations": declarations()})
        )
        with listener:
            arguments = listener, token.encode(), new_binding
            threading.Thread(target=_accept, args=arguments, daemon=True).start()
            try:
                yield file
            finally:
                with suppress(OSError):  # Closing alone would not wake `accept`.
                    listener.shutdown(socket.SHUT_RDWR)


def _accept(listener: socket.socket, token: bytes, new_binding: Callable[[], Binding]) -> None:
    with suppress(OSError):
        while True:
            arguments = listener.accept()[0], token, new_binding
            threading.Thread(target=_serve, args=arguments, daemon=True).start()


def _serve(connection: socket.socket, token: bytes, new_binding: Callable[[], Binding]) -> None:
    """Each connection has objects of its own, which are freed when it ends."""
    with suppress(OSError, EOFError), connection, connection.makefile("rwb") as file:
        stream = cast(IO[bytes], file)
        connection.settimeout(_SECONDS_FOR_TOKEN)
        if not hmac.compare_digest(stream.read(len(token)), token):
            return
        connection.settimeout(None)
        if connection.family == socket.AF_INET:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        calls = new_binding().calls
        while True:
            text, data = frames.receive(stream)
            try:
                name, *arguments = json.loads(text)
                answer, data = answer_of(calls[name], arguments, data)
            except Exception as error:  # One bad call must not end the others.
                answer, data = ["OperationError", f"{type(error).__name__}: {error}"], b""
            frames.send(stream, json.dumps(answer).encode(), data)
