"""A global scope with WebNN, timers, `console` and `fetch`, in which scripts run."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from webnn_py.api import MLContext
from webnn_py.errors import (
    DataError,
    ValidationError,
)
from webnn_py.files import note_reading, read_text
from webnn_py.javascript.binding import Binding, answer_of
from webnn_py.javascript.site import Site, places, url_of
from webnn_py.javascript.worker import (
    OUT_OF_MEMORY,
    ScriptLimits,
    Stopped,
    Worker,
    memory_error,
    start_worker,
)

Calls = Mapping[str, Callable[..., Any]]

SCRIPTS = Path(__file__).with_name("scripts")


class Host:
    """`calls` adds to what scripts can call. It must have "print" and "uncaught"."""

    def __init__(
        self, worker: Worker, path: Path, site: Site, binding: Binding, calls: Calls
    ) -> None:
        self._worker, self._path, self._limits = worker, path, worker.limits
        self.site, self.binding = site, binding
        self.url = url_of(path)
        self._calls: Calls = {
            "parseUrl": _parse_url,
            "decode": lambda data: data.decode("utf-8-sig", "replace"),
            "fetch": self._fetch,
            "resolveModule": self._resolve_module,
            "readModule": self._read_module,
            **binding.calls,
            **calls,
        }

    def run(self, source: str, name: str) -> None:
        """Run a classic script. What it throws goes to the listeners, then to "uncaught"."""
        self._worker.ask([source, name], self._path, self._serve)

    def run_own(self, script: Path, *arguments: object) -> None:
        """Run one of our own scripts, which is a function of the port and the arguments."""
        self.run(as_call(script, "port", *map(json.dumps, arguments)), "")

    def syntax_error(self, source: str) -> str:
        """Why the text is not a classic script, if it is not."""
        return self._worker.ask([source, self.url, True], self._path, self._serve)[1]

    def run_tasks(self) -> None:
        """Until no job or timer is left, or a script of ours says to stop."""
        self._worker.ask([None, ""], self._path, self._serve)

    def locate(self, report: str, helper: str = "") -> str:
        """An exception's text, behind the file and line that it came from, outside the helper."""
        cause, _, stack = report.partition("\n    at ")
        if OUT_OF_MEMORY in cause:
            raise memory_error(self._path, self._limits)
        found = [
            place
            for place in places(stack)
            if not helper or helper not in place.replace(os.sep, "/")
        ]
        return f"{found[0] if found else self._path}: {cause.strip()}"

    def _serve(self, name: str, arguments: list[Any], data: bytes) -> tuple[Any, Any]:
        try:
            answer = answer_of(self._calls[name], arguments, data)
        except (LookupError, TypeError, ValueError) as error:  # It changed a built-in that we use.
            raise Stopped(f"{self._path}: a garbled call of {name}: {error!r}") from None
        if self.binding.bytes_held > self._limits.mebibytes << 20:
            raise memory_error(self._path, self._limits)
        return answer

    def _fetch(self, reference: str, data: bytes) -> tuple[list[Any], bytes]:
        path = self.site.path(reference, self.url)
        note_reading(path)
        try:
            if not path.is_file():
                return [404, path.as_uri()], b""
            if path.stat().st_size > self._limits.mebibytes << 20:
                raise ValidationError(str(memory_error(path, self._limits)))
            return [200, path.as_uri()], path.read_bytes()
        except OSError as error:
            raise DataError(f"{path}: cannot be read: {error.strerror}") from None

    def _resolve_module(self, name: str, base: str, data: bytes) -> str:
        if name == self.url:
            return name
        if not re.match(r"\.{0,2}/|\w+://", name):
            raise ValidationError(f"cannot import {name!r}: only files, as in './lib.mjs', can be")
        return self.site.path(name, base or self.url).as_uri()

    def _read_module(self, url: str, data: bytes) -> str:
        source = read_text(self._path) if url == self.url else self.site.source(url, self.url)[0]
        is_json = url.endswith(".json")
        return f"export default JSON.parse({json.dumps(source)})" if is_json else source


def as_call(script: Path, *arguments: str) -> str:
    """The source that calls the one function in a file."""
    return f"({read_text(script).rstrip().rstrip(';')})({', '.join(arguments)})"


def _parse_url(reference: str, base: str, data: bytes) -> list[str]:
    try:
        url = urlsplit(urljoin(base, reference))
    except ValueError:
        url = urlsplit("")
    if not url.scheme:
        raise ValidationError(f"{reference!r} is not a valid URL")
    return list(url)


@contextmanager
def start_host(
    path: Path,
    site: Site,
    context: MLContext | None,
    limits: ScriptLimits,
    calls: Calls,
    query: str = "",
) -> Iterator[Host]:
    """A fresh host for the script at `path`. Its global `port` must be deleted before that runs."""
    with start_worker("hosted", limits) as worker:
        host = Host(worker, path, site, Binding(context), calls)
        for name in ("port", "calls", "data", "web", "console", "webidl", "webnn", "navigator"):
            host.run_own(SCRIPTS / f"{name}.js", host.url + query)
        yield host
