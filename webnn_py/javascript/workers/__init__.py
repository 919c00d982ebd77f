"""The programs that hold an interpreter. They run as scripts, and import nothing of webnn_py."""
