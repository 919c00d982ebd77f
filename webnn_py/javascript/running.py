"""Running a user's own script or module."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from webnn_py.api import MLContext
from webnn_py.errors import NotSupportedError
from webnn_py.files import read_text
from webnn_py.graph.nodes import Graph
from webnn_py.javascript.host import Calls, start_host
from webnn_py.javascript.site import Site
from webnn_py.javascript.worker import ScriptLimits, has_c_interface

_MODULE_SYNTAX = re.compile(r"^\s*(import|export)\b|\bawait\b|\bimport\.meta\b", re.MULTILINE)
_IMPORT = """{
  const own = port;
  delete globalThis.port;
  own.onIdle = () => own.onThrown(own.outOfMemory() || "its top-level await never finished");
  import(location.href).then(() => { own.onIdle = null; }, own.onThrown);
}"""


@dataclass(frozen=True)
class Ending:
    """`failure` has the file and line of the first exception that nothing caught."""

    failure: str | None
    last_graph: Graph | None
    graphs_built: int


def run_script(
    path: Path, context: MLContext | None, limits: ScriptLimits, write: Callable[[str, bool], None]
) -> Ending:
    """`write` gets each text of the console, and whether it is a warning or an error."""
    if not has_c_interface():  # A script that failed in an async function would seem to succeed.
        raise NotSupportedError(
            "`js` needs 64-bit Linux or macOS; here, run the script with `webnn-py node -- SCRIPT`"
        )
    source, reports = read_text(path), list[str]()
    calls: Calls = {
        "print": lambda text, is_error, data: write(text, is_error),
        "uncaught": lambda report, data: reports.append(report),
    }
    with start_host(path, Site(path.parent), context, limits, calls) as host:
        # As in Node.js, a .js file is a module if only that makes it valid.
        is_module = path.suffix.lower() == ".mjs" or (
            _MODULE_SYNTAX.search(source) and host.syntax_error(source)
        )
        host.run(_IMPORT if is_module else "delete globalThis.port", "")
        if not is_module:
            host.run(source, host.url)
        if not reports:
            host.run_tasks()
        failure = host.locate(reports[0]) if reports else None
        if failure and failure.endswith("await is not defined"):
            failure += "; for top-level await, name the file .mjs"
        return Ending(failure, host.binding.last_graph, host.binding.graphs_built)
