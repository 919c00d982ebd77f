"""The programs that hold an engine. They run as scripts, and import nothing of webnn_py."""
