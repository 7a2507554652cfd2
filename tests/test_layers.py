"""Imports point one way: between the top-level packages, and between all modules."""

import ast
import graphlib

from tests.support import ROOT

ORDER = [
    {"errors", "version", "dtypes", "kernel_hints", "traversal"},
    {"host"},
    {"bazel", "model"},
    {"index"},
    {"plan", "reference"},
    {"check", "fold"},
    {"buildfile", "explain"},
    {"builder"},
    {"cli", "header", "library", "rebuild", "__init__"},
    {"__main__"},
]
LEVEL = {name: level for level, names in enumerate(ORDER) for name in names}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "resolver").rglob("*.py")
}


def imported_by(module):
    """Imports inside functions count too."""
    for statement in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(statement, ast.ImportFrom) and statement.module in FILES:
            for name in statement.names:
                submodule = f"{statement.module}.{name.name}"
                yield submodule if submodule in FILES else statement.module


def top_level(module):
    return [*module.split("."), "__init__"][1]


def test_each_package_imports_only_those_before_it():
    wrong = [
        (module, used)
        for module in FILES
        for used in imported_by(module)
        if top_level(used) != top_level(module)
        and LEVEL[top_level(used)] >= LEVEL[top_level(module)]
    ]
    assert wrong == []


def test_no_modules_import_each_other():
    graph = {module: set(imported_by(module)) for module in FILES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(FILES)
