"""Optional libraries, imported on first use."""

from importlib import import_module
from types import ModuleType

from webnn_py.errors import NotSupportedError


def require(module: str, extra: str) -> ModuleType:
    """Import a library that the named extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise NotSupportedError(
            f"this needs {module}, from the extra '{extra}': "
            f'run pip install ".[{extra}]" in a checkout of webnn_py ({error})'
        ) from error
