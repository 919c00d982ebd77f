"""WebNN in quickjs-ng: the engine, as much of a browser as scripts need, and the binding."""
