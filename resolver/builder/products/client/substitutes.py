"""Letting a BUILD file that was written for TensorFlow's workspace build in a generated one.

The user's packages are linked in. Whatever else they load, select on or depend on gets a
substitute.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from resolver.bazel import labels, syntax
from resolver.bazel.labels import BUILD_NAMES, Label
from resolver.builder.compile.scaffold import REPOSITORIES, Files, platforms_repository
from resolver.builder.products.client import macros
from resolver.builder.products.client.project import WORKSPACE_NAMES, Project, string_value
from resolver.builder.toolchain.platforms import Platform
from resolver.host.files import decode
from resolver.host.templates import render
from resolver.index import Index

_SPECIAL_PACKAGES = ("//conditions", "//visibility", "//external", "//command_line_option")
_LABEL = re.compile(r"(?:@@?[\w.-]*)?//[\w./+-]*(?::[\w./+=,@~-]+)?|@[A-Za-z][\w.-]*")
_LOCATION = re.compile(r"\$\(\w*(?:location|path)s? +([^)\s]+)\)")
_NOT_MIRRORED = (
    *(*WORKSPACE_NAMES, "WORKSPACE.bzlmod", "MODULE.bazel.lock", "REPO.bazel"),
    *(".bazelrc", ".bazelversion", ".bazelignore", "tensorflow", "third_party"),
)


class Substitutes:
    """Finds the labels that a project's files use, and writes a package or a link for each."""

    def __init__(self, project: Project, index: Index, tree: Path, platform: Platform) -> None:
        self._project, self._tree = project, tree
        self._platform = platform
        # Users keep packages of their own beside TensorFlow's in `third_party`.
        self._tensorflows = {
            labels.package_of(dep)
            for target in index.closure(["//tensorflow/core:framework"])
            for dep in target.deps
        }
        self._mirrored: Files = {}
        self._loads: dict[Label, set[str]] = defaultdict(set)
        self._settings: set[Label] = set()
        self._seen: set[str] = set()
        self._uses: dict[str, list[str]] = defaultdict(list)
        self.labels: set[Label] = set()
        """The labels outside the user's packages that are depended on."""
        self._mirror(project.package)

    def add(self, label: str) -> bool:
        """Add a label or package that only Bazel could compute. Returns whether it is new."""
        # Bazel names a repository by its canonical name, of which the last part is the user's.
        label = (
            re.sub(r"^@@?(?:[^/]*[~+])?(?=[\w.-])", "@", label) if "//" in label else "//" + label
        )
        known = (len(self.labels), len(self._mirrored))
        if _LABEL.fullmatch(label):
            self._note(Label.parse(label), self.labels)
        return known != (len(self.labels), len(self._mirrored))

    def unevaluated(self) -> dict[str, list[str]]:
        """Each loaded name that has no substitute, with the lines that use it."""
        loaded = {name for names in self._loads.values() for name in names}
        unknown = sorted(name for name in loaded if not macros.is_known(name))
        return {name: self._uses[name] for name in unknown if self._uses[name]}

    def calls_of(self, name: str) -> list[str]:
        """`file:line` of each use of a macro or a rule."""
        return self._uses[name]

    def files(self, deps_of: Callable[[str], Iterable[str]]) -> Files:
        """The workspace without resolver's own packages. `deps_of` maps a label to our targets."""
        files: Files = {}
        everything = sorted({*self.labels, *self._settings, *self._loads})
        constraints = [label for label in everything if label.repository == "platforms"]
        for package in {label.package for label in everything if label not in constraints}:
            own = [label for label in everything if label.package == package]
            for name, file in self._package(own, deps_of).items():
                if not files.get(path := _path(Label(f"{package}:{name}"))):
                    files[path] = file
        return files | platforms_repository(constraints) | macros.files() | self._mirrored

    def _package(self, own: list[Label], deps_of: Callable[[str], Iterable[str]]) -> Files:
        files: Files = {}
        settings, libraries = {}, {}
        for label in own:
            if label in self._loads:
                files[label.name] = macros.bzl_file(sorted(self._loads[label]), self._platform)
            elif label in self._settings:
                settings[label.name] = macros.holds(label.name, self._platform)
            elif not label.repository and (self._tree / _path(label)).is_file():
                files[label.name] = self._tree / _path(label)
            elif label.repository == "bazel_tools":
                files[label.name] = ""  # It cannot see the main repository, nor its rules.
            else:
                libraries[label.name] = [f"@org_tensorflow{dep}" for dep in deps_of(label)]
        build = render(
            "client/substitutes.BUILD.j2", files=files, settings=settings, libraries=libraries
        )
        return {**files, "BUILD": build}

    def _is_users(self, label: Label) -> bool:
        if label.repository:
            return False
        path, own = label.folder, self._project.package
        if path == own or (own and path.startswith(own + "/")):
            return True
        if path.partition("/")[0] == "tensorflow" or label.package in self._tensorflows:
            return False
        return any((self._project.root / path / name).is_file() for name in BUILD_NAMES)

    def _note(self, label: Label, kind: set[Label]) -> None:
        if label.package in _SPECIAL_PACKAGES:
            return
        if ".." in label.replace(":", "/").split("/") or label.endswith(("__pkg__", "packages__")):
            return
        if self._is_users(label):
            self._mirror(label.folder)
        elif label.name:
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
            self._mirrored[_path(Label(f"//{package}:BUILD.bazel"))] = text = self._project.text
            self._scan(self._project.build, text, package)
        elif build := next(filter(Path.is_file, (folder / name for name in BUILD_NAMES)), None):
            self._scan(build, decode(build.read_bytes()), package)

    def _scan(self, path: Path, text: str, package: str) -> None:
        original: dict[str, str] = {}
        for function, arguments in syntax.calls(text):
            if function == "load" and arguments:
                file, *symbols = map(string_value, arguments.values())
                self._load(Label.parse(file, "//" + package), symbols)
                original |= {k: string_value(v) for k, v in arguments.items() if isinstance(k, str)}
            for key in ("match_any", "match_all"):
                for item in arguments[key].named_children if key in arguments else ():
                    self._note(Label.parse(string_value(item), "//" + package), self._settings)
        for node in syntax.walk(text):
            if node.type == "identifier" and node.parent and node.parent.type != "keyword_argument":
                name = syntax.text_of(node)
                self._uses[original.get(name, name)].append(f"{path}:{node.start_point[0] + 1}")
            value = string_value(node)
            holder = node.parent if node.parent and node.parent.type == "tuple" else node
            is_key = (
                holder.parent is not None and holder.parent.child_by_field_name("key") == holder
            )
            for label in (value, *_LOCATION.findall(value)):
                if _LABEL.fullmatch(label) and not label.endswith(".bzl"):
                    self._note(Label.parse(label), self._settings if is_key else self.labels)

    def _load(self, label: Label, symbols: list[str]) -> None:
        foreign: set[Label] = set()
        self._note(label, foreign)
        if foreign:
            self._loads[label].update(filter(str.isidentifier, symbols))
        elif label not in self._seen and (path := self._project.root / _path(label)).is_file():
            self._seen.add(label)
            text = decode(path.read_bytes())
            self._mirrored[_path(label)] = macros.without_native_rules(text)
            self._scan(path, text, label.folder)


def _path(label: Label) -> str:
    """Where the file with this label is in the generated workspace."""
    repository = [REPOSITORIES, label.repository] if label.repository else []
    return "/".join(filter(None, [*repository, label.folder, label.name]))
