"""Read the other BUILD and .bzl files of a BUILD file's workspace."""

import os
import re
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path

from resolver.bazel import labels
from resolver.bazel.workspace import Workspace, root_of
from resolver.buildfile.source import MAX_BYTES, BuildFile, Rule
from resolver.errors import InputError
from resolver.host.files import read_bytes

# These packages are looked up in the index, and never read from the workspace.
_TENSORFLOW_PACKAGE = re.compile(
    r"//tensorflow(?::|/(?:cc?|compiler|contrib|core|lite|python|stream_executor|tsl)[/:])"
)
# Cached, because patching reads the workspace again after each intermediate edit.
_parsed = lru_cache(maxsize=512)(BuildFile)


class Packages:
    """Resolves labels to rules and files. An unreadable file is treated as missing."""

    def __init__(self, build: BuildFile) -> None:
        self.build = build
        self.workspace = Workspace(build.workspace)
        self._read = cache(self._read_file)

    def label(self, written: str, package: str) -> str:
        """A label in absolute form, with no repository if it is the workspace's or TensorFlow's."""
        label = labels.absolute(written, package)
        repository, slashes, rest = label.partition("//")
        # TensorFlow's repository may have any name, so recognise it by the package path.
        if repository and (re.match("tensorflow[/:]", rest) or self._is_own(written)):
            return slashes + rest
        return label

    def rule(self, written: str, package: str) -> tuple[BuildFile, Rule] | None:
        """The workspace's rule that a label names."""
        label = self.label(written, package)
        file: BuildFile | None = None
        if self._is_own(written) and labels.package_of(label) == self.build.package:
            file = self.build
        elif self._is_own(written) and not _TENSORFLOW_PACKAGE.match(label):
            file = self.build_file(self.workspace.root / labels.package_of(label)[2:])
        rule = file.rules.get(labels.name_of(label)) if file else None
        return (file, rule) if file and rule else None

    def module(self, written: str, package: str) -> BuildFile | None:
        """The workspace's .bzl file that a `load` names."""
        label = self.label(written, package)
        is_near = labels.package_of(label) == self.build.package
        if not self._is_own(written) or (_TENSORFLOW_PACKAGE.match(label) and not is_near):
            return None
        return self._read(self.workspace.root / label[2:].replace(":", "/").lstrip("/"))

    def build_file(self, folder: Path) -> BuildFile | None:
        paths = (folder / name for name in labels.BUILD_NAMES)
        return next((self._read(path) for path in paths if os.path.isfile(path)), None)

    def files_naming(self, label: str) -> list[Path]:
        """The workspace's other BUILD and .bzl files that hold a label."""
        package, name = labels.package_of(label), labels.name_of(label)
        forms = [label, package] if package.rpartition("/")[2] == name else [label]
        written = re.compile(os.fsencode(f"(?:{'|'.join(map(re.escape, forms))})[\"']"))
        return [path for path, data in self._others.items() if written.search(data)]

    @cached_property
    def _others(self) -> dict[Path, bytes]:
        found = {}
        # Without a WORKSPACE file the root is just the parent folder, which is not safe to search.
        for folder, inner, names in os.walk(root_of(self.workspace.root) or os.devnull):
            inner[:] = sorted(name for name in inner if not name.startswith("."))
            for name in names:
                if name in labels.BUILD_NAMES or name.endswith(".bzl"):
                    path = Path(folder, name)
                    with suppress(InputError):
                        if path.is_file() and not path.samefile(self.build.path):
                            found[path] = read_bytes(path, MAX_BYTES)
        return found

    def _is_own(self, written: str) -> bool:
        repository = written.partition("//")[0].lstrip("@") if written.startswith("@") else ""
        return not repository or repository in self.workspace.names

    def _read_file(self, path: Path) -> BuildFile | None:
        with suppress(InputError):
            if os.path.isfile(path):
                return _parsed(path, read_bytes(path, MAX_BYTES))
        return None
