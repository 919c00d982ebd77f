"""Imports point down the layers only, and heavy libraries load on first use."""

import ast
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import webnn_py

PACKAGE = Path(webnn_py.__file__).parent
LAYERS = [
    ["errors"],
    ["extras", "files"],
    ["graph"],
    ["operators"],
    ["builder"],
    ["decompositions"],
    ["legalization"],
    ["formats"],
    ["kernels"],
    ["runtime"],
    ["backends"],
    ["devices"],
    ["api"],
    ["evaluation", "javascript"],
    ["probing"],
    ["conformance", "comparison", "onnx_backend"],
    ["adaptation", "generation"],
    ["reports"],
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


def trees():
    for path in sorted(PACKAGE.rglob("*.py")):
        yield path.relative_to(PACKAGE), ast.parse(path.read_text(encoding="utf-8"))


def private_uses(tree):
    """Each private name that a module takes from an object or a module other than its own."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()"):
            names = [node.attr]
        elif isinstance(node, ast.ImportFrom):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("etattr"):
            names = [a.value for a in node.args[1:2] if isinstance(a, ast.Constant)]
        else:
            continue
        yield from (name for name in names if re.match("_[^_]", name))


def definitions(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            if isinstance(node, ast.Name):
                yield node.id
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
                yield node.attr


def test_no_package_uses_a_private_name_of_another():
    owners = defaultdict(set)
    for path, tree in trees():
        for name in definitions(tree):
            owners[name].add(path.parts[0])
    # These also belong to named tuples, os and torch.
    libraries = {"_replace", "_exit", "_convolution"}
    trespasses = [
        f"{path} uses {name}"
        for path, tree in trees()
        for name in private_uses(tree)
        if name in owners and name not in libraries and path.parts[0] not in owners[name]
    ]
    assert trespasses == []


def test_fused_nodes_are_known_only_to_the_runtime_and_the_backends():
    imports = r"runtime\.fused import|runtime import .*\bfused\b"
    knowing = {path.parts[0] for path, tree in trees() if re.search(imports, ast.unparse(tree))}
    assert knowing == {"runtime", "backends"}


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name for _, tree in trees() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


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
        "llvmlite",
    }
    code = f"import sys, webnn_py; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_only_legalization_imports_its_rules():
    imports = {
        (path.as_posix(), alias.name)
        for path, tree in trees()
        for node in ast.walk(tree)
        if path.parts[0] != "legalization" and isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if "legalization.rules" in f"{getattr(node, 'module', '')}.{alias.name}"
    }
    others = {(path, name) for path, name in imports if name != "RULES"}
    assert others <= {("adaptation/lightening.py", "LAYOUT_RULES")}
