"""Keeps the names of every release importable after their code has moved."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from resolver.compatibility.moved import MOVED, RENAMED


class _MovedModules:
    """Makes a module of an old name, which holds the names of those that took its place."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.startswith("resolver.") and name.removeprefix("resolver.") in MOVED:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for place in MOVED[module.__name__.removeprefix("resolver.")]:
            for name, value in vars(importlib.import_module("resolver." + place)).items():
                if name == "__all__" or not name.startswith("__"):
                    vars(module).setdefault(RENAMED.get(name, name), value)


def install() -> None:
    sys.meta_path.append(_MovedModules())
