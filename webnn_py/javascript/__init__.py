"""WebNN in quickjs-ng: its process, as much of a browser as scripts need, and the binding."""

from webnn_py.javascript.modules import built_graph, runs_modules

__all__ = ["built_graph", "runs_modules"]
