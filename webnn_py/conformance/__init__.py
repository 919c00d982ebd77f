"""The conformance harness: it reads case tables and runs them through the public builder."""
