"""Letting a BUILD file that was written for TensorFlow's workspace build in a generated one.

The user's packages are linked in. Whatever else they load, select on or depend on gets a stand-in.
"""

import platform
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from resolver.bazel import labels, offline
from resolver.bazel.labels import BUILD_NAMES
from resolver.index import Index
from resolver.rebuild.products.client.project import (
    WORKSPACE_NAMES,
    Project,
    calls,
    string_value,
    walk,
)
from resolver.system.files import decode
from resolver.text.rendering import render

PACKAGE = "resolver_kernels"

_REPOSITORIES = "resolver_repositories"
_BUILT_IN = ("@bazel_tools", "@platforms", "@local_config_platform", "@local_config_cc")
_SPECIAL_PACKAGES = ("//conditions", "//visibility", "//external", "//command_line_option")
_LABEL = re.compile(r"(?:@@?[\w.-]*)?//[\w./+-]*(?::[\w./+=,@~-]+)?|@[A-Za-z][\w.-]*")
_LOCATION = re.compile(r"\$\(\w*(?:location|path)s? +([^)\s]+)\)")
_NATIVE_RULES = re.compile(r"(?:cc|py|java|sh)_(?:binary|library|test|import|toolchain\w*)")
_TRUE = ("linux", f"linux_{platform.machine()}", "oss", "optimized", "static", "x86_any")
_NOT_MIRRORED = (*WORKSPACE_NAMES, ".bazelrc", ".bazelversion", "tensorflow", "third_party")


class StandIns:
    """What a project's files name."""

    def __init__(self, project: Project, index: Index, tree: Path) -> None:
        self._project = project
        # Users keep packages of their own beside TensorFlow's in `third_party`.
        self._tensorflows = {
            labels.package_of(dep)
            for target in index.closure(["//tensorflow/core:framework"])
            for dep in target.deps
        }
        self._tree = tree
        self._mirrored: dict[str, str | Path] = {}
        self._loads: dict[str, set[str]] = defaultdict(set)
        self._settings: set[str] = set()
        self._seen: set[str] = set()
        self.labels: set[str] = set()
        """The labels outside the user's packages that are depended on."""
        self._mirror(project.package)

    def add(self, label: str) -> bool:
        """Take note of a label or package that the files compute. Returns whether it is news."""
        label = label if "//" in label else "//" + label
        known = (len(self.labels), len(self._mirrored))
        if _LABEL.fullmatch(label):
            self._note(labels.absolute(label), self.labels)
        return known != (len(self.labels), len(self._mirrored))

    def files(self, deps_of: Callable[[str], Iterable[str]]) -> dict[str, str | Path]:
        """The workspace, but for resolver's own packages. `deps_of` says what a label brings."""
        files: dict[str, str | Path] = {
            "tools/build_rules/BUILD": "",
            "tools/build_rules/prelude_bazel": _loaded(["cc_library"]),
        }
        repositories = offline.repositories()
        repositories["rules_cc"]["cc/defs.bzl"] = _loaded(offline.FORWARDED["rules_cc"].split())
        for name, content in repositories.items():
            files |= {f"{_REPOSITORIES}/{name}/{path}": text for path, text in content.items()}
        everything = sorted({*self.labels, *self._settings, *self._loads})
        for package in {labels.package_of(label) for label in everything}:
            own = [label for label in everything if labels.package_of(label) == package]
            if repository := package.partition("//")[0][1:]:
                repositories.setdefault(repository, {})
                files[f"{_REPOSITORIES}/{repository}/WORKSPACE"] = ""
            for name, file in self._package(own, deps_of).items():
                if not files.get(path := _path(f"{package}:{name}")):
                    files[path] = file
        files["WORKSPACE"] = render(
            "rebuild/WORKSPACE.j2", repositories=sorted(repositories), folder=_REPOSITORIES
        )
        files[f"{PACKAGE}/standins.bzl"] = render("rebuild/standins.bzl.j2")
        return files | self._mirrored

    def _package(
        self, own: list[str], deps_of: Callable[[str], Iterable[str]]
    ) -> dict[str, str | Path]:
        files: dict[str, str | Path] = {}
        settings, libraries = {}, {}
        for label in own:
            name = labels.name_of(label)
            if label in self._loads:
                files[name] = _loaded(sorted(self._loads[label]))
            elif label in self._settings:
                settings[name] = name in _TRUE
            elif label.startswith("//") and (self._tree / _path(label)).is_file():
                files[name] = self._tree / _path(label)
            else:
                libraries[name] = [f"@org_tensorflow{dep}" for dep in deps_of(label)]
        build = render(
            "rebuild/standins.BUILD.j2", files=files, settings=settings, libraries=libraries
        )
        return {**files, "BUILD": build}

    def _is_users(self, package: str) -> bool:
        if package.startswith("@"):
            return False
        path, own = package[2:], self._project.package
        if path == own or (own and path.startswith(own + "/")):
            return True
        if path.partition("/")[0] == "tensorflow" or package in self._tensorflows:
            return False
        return any((self._project.root / path / name).is_file() for name in BUILD_NAMES)

    def _note(self, label: str, kind: set[str]) -> None:
        package = labels.package_of(label)
        if package in _SPECIAL_PACKAGES or package.partition("//")[0] in _BUILT_IN:
            return
        if ".." in label.replace(":", "/").split("/") or label.endswith(("__pkg__", "packages__")):
            return
        if self._is_users(package):
            self._mirror(package[2:])
        elif labels.name_of(label):
            kind.add(label)

    def _mirror(self, package: str) -> None:
        if package in self._seen:
            return
        self._seen.add(package)
        folder = self._project.root / package
        if package:
            self._mirrored[package] = folder
        else:
            for entry in folder.iterdir():
                if entry.name not in _NOT_MIRRORED and not entry.name.startswith("bazel-"):
                    self._mirrored[entry.name] = entry
        if package == self._project.package:
            # BUILD.bazel wins over whatever else the folder holds.
            self._mirrored[_path(f"//{package}:BUILD.bazel")] = text = self._project.text
            self._scan(text, package)
        elif build := next(filter(Path.is_file, (folder / name for name in BUILD_NAMES)), None):
            self._scan(decode(build.read_bytes()), package)

    def _scan(self, text: str, package: str) -> None:
        for function, arguments in calls(text):
            if function == "load" and arguments:
                file, *symbols = map(string_value, arguments.values())
                self._load(labels.absolute(file, "//" + package), symbols)
            for key in ("match_any", "match_all"):
                for item in arguments[key].named_children if key in arguments else ():
                    self._note(labels.absolute(string_value(item), "//" + package), self._settings)
        for node in walk(text):
            value = string_value(node)
            holder = node.parent if node.parent and node.parent.type == "tuple" else node
            is_key = (
                holder.parent is not None and holder.parent.child_by_field_name("key") == holder
            )
            for label in (value, *_LOCATION.findall(value)):
                if _LABEL.fullmatch(label) and not label.endswith(".bzl"):
                    self._note(labels.absolute(label), self._settings if is_key else self.labels)

    def _load(self, label: str, symbols: list[str]) -> None:
        foreign: set[str] = set()
        self._note(label, foreign)
        if foreign:
            self._loads[label].update(filter(str.isidentifier, symbols))
        elif label not in self._seen and (path := self._project.root / _path(label)).is_file():
            self._seen.add(label)
            self._scan(decode(path.read_bytes()), labels.package_of(label)[2:])


def _path(label: str) -> str:
    """Where the file with this label is in the generated workspace."""
    repository, _, rest = label.partition("//")
    parts = [_REPOSITORIES, repository[1:]] if repository else []
    return "/".join(filter(None, [*parts, *rest.split(":")]))


def _loaded(symbols: list[str]) -> str:
    """A .bzl file that offers `symbols`. A rule that nothing here can build defines no target."""
    known = re.findall(r"^(?:def )?([a-z]\w+)(?:\(| =)", render("rebuild/standins.bzl.j2"), re.M)
    natives = [name for name in symbols if _NATIVE_RULES.fullmatch(name) and name not in known]
    constants = list(filter(str.isupper, symbols))
    standins = {}
    for symbol in symbols:
        if symbol in known:
            standins[symbol] = symbol
        elif symbol.startswith("if_"):
            condition = symbol.removeprefix("if_").removeprefix("not_")
            holds = (condition in _TRUE) != symbol.startswith("if_not_")
            standins[symbol] = "holds" if holds else "does_not_hold"
        elif symbol not in natives + constants:
            standins[symbol] = "nothing"
    return render(
        "rebuild/loaded.bzl.j2",
        package=PACKAGE,
        standins=standins,
        natives=natives,
        constants=constants,
    )
