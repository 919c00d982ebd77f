"""Imports by name: optional libraries, on first use, and the families of a package."""

from collections.abc import Iterable
from importlib import import_module
from pkgutil import iter_modules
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


def import_families(package: str, folders: Iterable[str]) -> None:
    """Import each module of a package, so that it registers what it defines."""
    for module in iter_modules(folders):
        import_module(f"{package}.{module.name}")
