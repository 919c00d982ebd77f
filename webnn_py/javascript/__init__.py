"""WebNN in quickjs-ng: its process, as much of a browser as scripts need, and the binding."""
