"""The JavaScript engine, and the scripts that prepare it for WPT's files."""
