"""The user's side of a build: their package, their workspace, and the library that they build."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tree_sitter

from resolver.bazel import syntax
from resolver.bazel.labels import Label
from resolver.errors import InputError

WORKSPACE_NAMES = ("WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel")

_SHARED = re.compile(r".+\.(?:so(?:\.\d+)*|dylib|dll)")
_CODE_SUFFIXES = (".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp")
_NOT_COMPILED = ("genrule", "alias", "filegroup", "cc_import")


@dataclass(frozen=True)
class Project:
    """A BUILD file, in the workspace that its labels are relative to."""

    build: Path
    root: Path
    package: str
    text: str
    """The content of the BUILD file, after patching."""

    @property
    def has_workspace(self) -> bool:
        return _is_workspace(self.root)

    def code(self) -> Iterator[bytes]:
        """The content of each C++ file in the package's folder."""
        for folder, _, names in os.walk(self.root / self.package):
            paths = (Path(folder, name) for name in names if name.endswith(_CODE_SUFFIXES))
            yield from (path.read_bytes() for path in paths if path.is_file())

    def library_label(self, chosen: str = "") -> Label:
        """The shared library to build: the chosen rule, or else the obvious one."""
        if chosen:
            return Label.parse(chosen, "//" + self.package)
        names = [
            name
            for function, arguments in syntax.calls(self.text)
            if (name := string_value(arguments.get("name"))) and function not in _NOT_COMPILED
            if _SHARED.fullmatch(name) or "shared" in function or "linkshared" in arguments
        ]
        if "libdeepspeech.so" in names:
            names = ["libdeepspeech.so"]
        if len(names) != 1:
            found = (
                f"several shared libraries: {', '.join(names)}" if names else "no shared library"
            )
            raise InputError(f"{self.build}: builds {found}", "Name the rule with --target.")
        return Label(f"//{self.package}:{names[0]}")


def locate(build: Path, text: str, tree: Path | None) -> Project:
    """Find the workspace of a BUILD file.

    Links are not followed, because DeepSpeech links its package into TensorFlow's workspace.
    """
    build = Path(os.path.abspath(build))
    folder = build.parent
    if tree and (tree / folder.name).resolve() == folder.resolve():
        root, package = Path(os.path.abspath(tree)), folder.name
    else:
        root = next(filter(_is_workspace, build.parents), folder.parent)
        # A folder that is meant to be linked into a workspace has labels that start with its name.
        if re.search(rf"[\"']//{re.escape(folder.name)}[:/]", text) and (
            not (root / folder.name).is_dir()
        ):
            root = folder.parent
        package = "/".join(folder.relative_to(root).parts)
    return Project(build, root, package, text)


def _is_workspace(folder: Path) -> bool:
    return any((folder / name).is_file() for name in WORKSPACE_NAMES)


def string_value(node: tree_sitter.Node | None) -> str:
    """The content of a string literal. Empty for anything else."""
    return syntax.string_value(node) or ""
