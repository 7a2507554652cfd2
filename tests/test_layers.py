"""Imports point one way: each part of the package uses only the parts before it."""

import ast

from tests.support import ROOT

ORDER = [
    {"errors", "version", "dtypes"},
    {"cache", "system"},
    {"text", "provision"},
    {"toolchain"},
    {"bazel", "model", "index"},
    {"tensorflow_tree"},
    {"indexer", "history"},
    {"plan", "reference"},
    {"selection", "check"},
    {"buildfile", "header", "library", "explain", "fold"},
    {"rebuild"},
    {"compatibility"},
    {"cli", "__init__"},
    {"__main__"},
]
LEVEL = {name: level for level, names in enumerate(ORDER) for name in names}


def test_imports_point_one_way():
    wrong = []
    for path in (ROOT / "resolver").rglob("*.py"):
        part = path.relative_to(ROOT / "resolver").parts[0].removesuffix(".py")
        for statement in ast.walk(ast.parse(path.read_text())):
            if isinstance(statement, ast.ImportFrom) and statement.module.startswith("resolver"):
                used = statement.module.split(".")[1:2] or [name.name for name in statement.names]
                wrong += [(path.name, u) for u in used if u != part and LEVEL[u] >= LEVEL[part]]
    assert wrong == []
