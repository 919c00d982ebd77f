"""Messages between an interpreter and its parent: JSON text, then raw bytes."""

import struct
from typing import IO, Any

_LENGTHS = struct.Struct("<QQ")


def send(stream: IO[bytes], text: bytes, data: Any = b"") -> None:
    stream.write(_LENGTHS.pack(len(text), len(data)) + text)
    stream.write(data)
    stream.flush()


def receive(stream: IO[bytes]) -> tuple[bytes, bytes]:
    text_length, data_length = _LENGTHS.unpack(_read(stream, _LENGTHS.size))
    return _read(stream, text_length), _read(stream, data_length)


def _read(stream: IO[bytes], length: int) -> bytes:
    data = stream.read(length)
    if len(data) < length:
        raise EOFError
    return data
