"""The files that a script may read: those under one folder, as if a server offered it."""

import os
import re
import sys
from pathlib import Path
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

from webnn_py.errors import DataError, ValidationError
from webnn_py.files import read_text

_FRAME = re.compile(r"(file://\S+?):(\d+)")


class Site:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))

    def path(self, reference: str, base: str) -> Path:
        """The file for a URL. A leading slash stands for the folder."""
        if re.match("/[^/]", reference):
            reference, base = f".{reference}", f"{self.root.as_uri()}/"
        try:
            url = urlsplit(urljoin(base, reference))
            if url.scheme != "file" or url.netloc != urlsplit(self.root.as_uri()).netloc:
                raise ValidationError(f"{reference}: a script reaches no network, only files")
            # Following links on another drive could already reach another computer.
            if (path := _path_of(url)).drive.lower() == self.root.drive.lower():
                path = Path(os.path.realpath(path))
        except ValueError as error:
            raise ValidationError(f"{reference!r} is not a valid URL: {error}") from None
        if not path.is_relative_to(self.root):
            raise ValidationError(f"{reference}: a script reads no file outside {self.root}")
        return path

    def source(self, reference: str, base: str) -> tuple[str, str]:
        """A script's text, and its URL."""
        path = self.path(reference, base)
        if not os.path.isfile(path):
            raise DataError(f"{reference}: there is no such file as {path}")
        return read_text(path), path.as_uri()


def _path_of(url: SplitResult) -> Path:
    text = unquote(url.path, errors="surrogateescape")
    if sys.platform == "win32":
        text = f"//{url.netloc}{text}" if url.netloc else text.removeprefix("/")
    return Path(text)


def url_of(path: Path) -> str:
    return Path(os.path.realpath(path.parent), path.name).as_uri()


def places(stack: str) -> list[str]:
    """Each frame of a stack that lies in a file, as in `folder/a.js: line 3`."""
    frames = ((_path_of(urlsplit(url)), line) for url, line in _FRAME.findall(stack))
    here = Path.cwd()
    return [
        f"{path.relative_to(here) if path.is_relative_to(here) else path}: line {line}"
        for path, line in frames
    ]
