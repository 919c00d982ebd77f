"""The graph that an exported module builds."""

import json
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from webnn_py.api import ml
from webnn_py.errors import DataError
from webnn_py.graph.nodes import Graph
from webnn_py.javascript.host import Calls, start_host
from webnn_py.javascript.site import Site
from webnn_py.javascript.worker import ScriptLimits, has_c_interface

_BUILD = """{{
  const own = port;
  import(location.href)
    .then(async ({{build}}) => build(await navigator.ml.createContext(), undefined, {sizes}))
    .catch(own.onThrown);
}}"""
# The module is our own, so these need only be enough for any model.
_LIMITS = ScriptLimits(seconds=3600, mebibytes=1 << 20)


def runs_modules() -> bool:
    return has_c_interface() and find_spec("quickjs") is not None


def built_graph(module: Path, sizes: Mapping[str, int]) -> Graph:
    """What its `build` makes for those sizes, with the weights that it fetches."""
    reports = list[str]()
    calls: Calls = {
        "print": lambda text, is_error, data: None,
        "uncaught": lambda report, data: reports.append(report),
    }
    with start_host(module, Site(module.parent), ml.create_context(), _LIMITS, calls) as host:
        host.run(_BUILD.format(sizes=f"JSON.parse({json.dumps(json.dumps(dict(sizes)))})"), "")
        host.run_tasks()
        if reports or not host.binding.last_graph:
            raise DataError(host.locate(reports[0]) if reports else f"{module}: builds no graph")
        return host.binding.last_graph
