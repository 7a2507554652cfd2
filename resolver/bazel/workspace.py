"""A user's Bazel workspace: its root, its own name, and the TensorFlow that it depends on."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from resolver.bazel import labels
from resolver.bazel.rcfile import build_options
from resolver.host.files import decode, read_bytes

ROOT_FILES = ("MODULE.bazel", "WORKSPACE.bzlmod", "WORKSPACE.bazel", "WORKSPACE", "REPO.bazel")

_MAX_BYTES = 2 << 20
_MAX_FILES = 200
_LOAD = re.compile(r"""^(?:load|include)\(\s*["']@?((?://|:)[^"']+)""", re.M)
_NAMES = (labels.TENSORFLOW_REPOSITORY, "tensorflow")
_SOURCE = re.compile(r"/tensorflow/archive/|(?:^|/)tensorflow(?:\.git|/|-v?[\d.]+|-[\da-f]{40})?$")
_PLACES = ("strip_prefix", "url", "urls", "remote", "path")
_REVISIONS = ("tag", "branch", "commit", "git_commit", "version", *_PLACES)
_VERSION = re.compile(r"(?:^|[-/])[vr]?([0-2]\.\d{1,2}(?:\.\d+)?)(?:$|[-.][a-z])")
_COMMIT = re.compile(r"\b[\da-f]{40}\b")


@dataclass(frozen=True)
class Pin:
    """A workspace's declaration of TensorFlow as an external repository."""

    file: Path
    repository: str
    """Its name in labels, without the `@`."""
    version: str = ""
    commit: str = ""
    folder: Path | None = None


def root_of(folder: Path) -> Path | None:
    """The workspace that holds a folder. A git repository with no workspace file counts as one."""
    folder = Path(os.path.abspath(folder))
    marks = (*ROOT_FILES, ".git")
    places = (folder, *folder.parents)
    return next((p for p in places if any(os.path.exists(p / mark) for mark in marks)), None)


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def names(self) -> set[str]:
        """The repository names by which its labels may refer to itself."""
        own = r"^(?:workspace|module)\(([^)]*)"
        calls = [call for text in self._texts.values() for call in re.findall(own, text, re.M)]
        return {name for call in calls for name in re.findall(r"""name\s*=\s*["'](\w+)""", call)}

    @cached_property
    def pin(self) -> Pin | None:
        """None if TensorFlow is no external repository, or its declaration cannot be read."""
        if not any("tensorflow" in text for text in self._texts.values()):
            return None
        # Imported late: the parser is slow to load, and most runs are outside such a workspace.
        from resolver.bazel.declarations import declarations

        calls = [call for call in declarations(self._texts) if call.function != "workspace"]
        named = [call for call in calls if call.name in _NAMES and call.function != "module"]
        fetched = [c for c in calls if c.name and any(map(_SOURCE.search, c.values(_PLACES)))]
        if not (found := named or fetched):
            return None
        name = found[0].name
        # A module's override comes after its bazel_dep, and decides what is fetched.
        source = next((c for c in calls if name in c.values(["module_name"])), found[0])
        revisions = source.values(_REVISIONS)
        folders = [*self._overrides(name), *source.values(["path"])]
        return Pin(
            source.file,
            next(iter(found[0].values(["repo_name"])), name),
            next((match[1] for text in revisions if (match := _VERSION.search(text))), ""),
            next((match[0] for text in revisions if (match := _COMMIT.search(text))), ""),
            self.root / os.path.expanduser(folders[0]) if folders else None,
        )

    def tensorflow_named_in(self, text: str) -> str:
        """The repository that a BUILD file, or the workspace, loads TensorFlow's files from."""
        texts = "\n".join((text, *self._texts.values()))
        names = re.findall(r"""^[^#\n]*["']@([\w.-]+)//tensorflow[/:]""", texts, re.M)
        return next((name for name in names if name not in self.names), "")

    def _overrides(self, name: str) -> list[str]:
        """The folders with which `.bazelrc` overrides a repository, the effective one first."""
        words = "\n".join(build_options(self.root)[""])
        option = rf"^--override_(?:repository|module)[=\n]{re.escape(name)}=(.+)"
        return re.findall(option, words, re.M)[::-1]

    @cached_property
    def _texts(self) -> dict[Path, str]:
        """The files at the root, and the workspace's own files that they load."""
        texts: dict[Path, str] = {}
        pending = [self.root / name for name in ROOT_FILES]
        if os.path.isfile(self.root / "WORKSPACE.bazel"):
            pending.remove(self.root / "WORKSPACE")
        while pending and len(texts) < _MAX_FILES:
            path = pending.pop(0)
            if path not in texts and os.path.isfile(path):
                texts[path] = decode(read_bytes(path, _MAX_BYTES))
                pending += self._loaded_by(path, texts[path])
        return texts

    def _loaded_by(self, path: Path, text: str) -> Iterator[Path]:
        for label in _LOAD.findall(text):
            start = self.root if label.startswith("//") else path.parent
            yield start / label.replace(":", "/").lstrip("/")
