"""Imports point down the layers only, and heavy libraries load on first use."""

import ast
import subprocess
import sys
from pathlib import Path

import webnn_py

PACKAGE = Path(webnn_py.__file__).parent
LAYERS = [
    ["errors"],
    ["extras", "files"],
    ["graph"],
    ["operators"],
    ["backends", "saving"],
    ["kernels"],
    ["compiler"],
    ["devices"],
    ["api"],
    ["importers", "javascript"],
    ["conformance", "comparison", "onnx_backend", "export"],
    ["reports", "generation"],
    ["cli", "pytest_plugin"],
    ["__init__", "__main__"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported_parts(path):
    for statement in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(statement, ast.ImportFrom):
            assert statement.level == 0, f"{path} has a relative import"
            modules = [f"{statement.module}.{alias.name}" for alias in statement.names]
        else:
            modules = [a.name for a in statement.names] if isinstance(statement, ast.Import) else []
        for module in modules:
            if module.startswith("webnn_py."):
                yield module.split(".")[1]


def test_imports_point_down():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {part}"
        for path in PACKAGE.rglob("*.py")
        for own in [path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for part in imported_parts(path)
        if part != own and LEVEL.get(part, len(LAYERS)) >= LEVEL[own]
    ]
    assert upward == []


def test_importing_the_package_loads_no_heavy_library():
    heavy = {
        "torch",
        "ml_dtypes",
        "scipy",
        "quickjs",
        "jsonschema",
        "rich",
        "typer",
        "onnx",
        "numba",
    }
    code = f"import sys, webnn_py; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
