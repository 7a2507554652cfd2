"""Loading packages: the rules that a BUILD file declares, once its macros have run."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from resolver.bazel import labels
from resolver.index import Problem
from resolver.index.indexer.bazel.interpreter import Interpreter, path_of
from resolver.index.tree.checkout import Checkout

# The conditions that hold in the build that an index describes.
_TRUE_CONDITIONS = frozenset(("linux_x86_64", "linux", "x86_64", "oss"))


@dataclass
class Rule:
    kind: str
    attrs: dict[str, Any]

    def items(self, *names: str, other: bool = False) -> list[str]:
        """The strings in some attributes: the default platform's, or only the other platforms'."""
        found: list[str] = []
        for name in names:
            value = self.attrs.get(name)
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict) and other:
                    found += [each for each in item.get("other", ()) if isinstance(each, str)]
                elif isinstance(item, str) and not other:
                    found.append(item)
        return found


@dataclass
class Package:
    name: str
    rules: dict[str, Rule] = field(default_factory=dict)
    default_visibility: list[str] = field(default_factory=list)
    default_testonly: bool = False


class Packages:
    """The packages of a checkout, each loaded on first use."""

    def __init__(self, checkout: Checkout, on_load: Callable[[str], object]) -> None:
        self._on_load = on_load
        self._build_files = {
            path.rpartition("/")[0]: path
            for path in checkout.files
            if path.rpartition("/")[2] in labels.BUILD_NAMES
        }
        self._contents: dict[str, list[str]] = {}
        for path in checkout.files:
            if folders := self.folders_above(path):
                self._contents.setdefault(folders[0], []).append(path[len(folders[0]) + 1 :])
        self._loaded: dict[str, Package] = {}
        self._current = Package("")
        self._interpreter = Interpreter(
            checkout,
            {
                "absolute": labels.absolute,
                "choose": _choose,
                "declare": self._declare,
                "defaults": self._defaults,
                "glob": self._glob,
                "package_name": lambda: self._current.name.partition("//")[2],
            },
        )

    @property
    def problems(self) -> list[Problem]:
        return self._interpreter.problems

    @property
    def folders(self) -> list[str]:
        """The folder of every package."""
        return list(self._build_files)

    def folders_above(self, path: str) -> list[str]:
        """The folders above a file that are packages, nearest first."""
        found = []
        while path := path.rpartition("/")[0]:
            if path in self._build_files:
                found.append(path)
        return found

    def load(self, name: str) -> Package:
        """The package `//a/b`. One that is not in the tree has no rules."""
        if name not in self._loaded:
            self._current = self._loaded[name] = Package(name)
            if build_file := self._build_files.get(path_of(name)):
                self._on_load(build_file)
                self._interpreter.run(build_file, name, self._current.rules.clear)
        return self._loaded[name]

    def rule(self, label: str) -> Rule | None:
        return self.load(labels.package_of(label)).rules.get(labels.name_of(label))

    def _declare(self, kind: str, attrs: dict[str, Any]) -> None:
        self._current.rules[attrs["name"]] = Rule(kind, attrs)

    def _defaults(self, visibility: list[Any] | None, testonly: bool) -> None:
        self._current.default_visibility = [v for v in visibility or () if isinstance(v, str)]
        self._current.default_testonly = testonly

    def _glob(self, include: list[str], exclude: list[str]) -> list[str]:
        wanted, unwanted = _pattern(tuple(include)), _pattern(tuple(exclude))
        names = self._contents.get(path_of(self._current.name), ())
        return [name for name in filter(wanted.fullmatch, names) if not unwanted.fullmatch(name)]


def _choose(conditions: list[str]) -> int:
    """The position of the `select` arm that applies, or -1."""
    names = [re.split("[:/]", condition)[-1] for condition in conditions]
    for wanted in (_TRUE_CONDITIONS, {"default"}):
        for position, name in enumerate(names):
            if name in wanted:
                return position
    return -1


@cache
def _pattern(globs: tuple[str, ...]) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    return re.compile(
        "|".join(
            "".join(wildcards.get(part) or re.escape(part) for part in re.split(r"(\*\*/?|\*)", g))
            for g in globs
        )
    )
