"""A TensorFlow checkout on disk: its files, its version, and whether it has changed."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from resolver.bazel.labels import BUILD_NAMES
from resolver.errors import InputError
from resolver.host.cache import digest
from resolver.host.files import decode

SOURCE_SUFFIXES = (".cc", ".cpp", ".cxx")
HEADER_SUFFIXES = (".h", ".hpp", ".inc")

# Repositories that newer trees carry inside themselves.
VENDORED = {
    "@local_xla": "third_party/xla",
    "@xla": "third_party/xla",
    "@local_tsl": "third_party/xla/third_party/tsl",
    "@tsl": "third_party/xla/third_party/tsl",
}
INCLUDE_ROOTS = ("", *dict.fromkeys(folder + "/" for folder in VENDORED.values()))

_READ = (*SOURCE_SUFFIXES, *HEADER_SUFFIXES, *BUILD_NAMES, ".bzl", ".tpl")
_OWN_FOLDERS = ("tensorflow", "third_party")
_GENERATED = "ops_to_register.h"
_REGISTRATION = re.compile(r"REGISTER_KERNEL_BUILDER|REGISTER_OP\b|TF_NewKernelBuilder")


def is_checkout(path: Path) -> bool:
    core = path / "tensorflow" / "core"
    return os.path.isdir(core / "kernels") or os.path.isdir(core / "framework")


def is_empty(path: Path) -> bool:
    """Whether this is what git leaves for a submodule that has not been fetched."""
    return os.path.isdir(path) and os.access(path, os.R_OK) and set(os.listdir(path)) <= {".git"}


def require_checkout(path: Path) -> Path:
    """The root of the checkout at `path`, or an error that says what is there instead."""
    real = path.resolve()
    for candidate in (real, real / "tensorflow", *[real.parent] * (real.name == "tensorflow")):
        if is_checkout(candidate):
            if not any((candidate / "tensorflow/core").glob("**/BUILD*")):
                raise InputError(
                    f"{path}: has TensorFlow's folders but no BUILD files, like an installed wheel",
                    "Give a source checkout, or a bundled version.",
                )
            return candidate.resolve()
    if not path.is_dir():
        raise InputError(f"{path}: no such folder", "Give the root of a TensorFlow checkout.")
    for folder in (path, path / "tensorflow"):
        if is_empty(folder):
            raise InputError(
                f"{folder}: the folder is empty, like a submodule that was never fetched",
                "Run `git submodule update --init`, or give a bundled version with --tf.",
            )
    raise InputError(
        f"{path}: not a TensorFlow checkout: it has no tensorflow/core/kernels",
        "Give the folder that holds TensorFlow's WORKSPACE file.",
    )


class Checkout:
    """The files of one tree. Paths are relative to its root, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[str]:
        """Every file that the indexer may read, sorted.

        A folder beside `tensorflow` counts only if it registers something, so that editing a
        client such as `native_client` does not invalidate the index.
        """
        found: list[str] = []
        for name in sorted(os.listdir(self.root)):
            if name.startswith((".", "bazel-")) or not os.path.isdir(self.root / name):
                continue
            paths = list(self._walk(name, {self.root}))
            if name in _OWN_FOLDERS or any(map(self._registers, paths)):
                found += paths
        return sorted(found)

    def _walk(self, folder: str, followed: set[Path]) -> Iterator[str]:
        try:
            entries = list(os.scandir(f"{self.root}/{folder}"))
        except OSError:
            # The indexer then fails to read this file, and so reports the unreadable folder.
            yield f"{folder}/BUILD"
            return
        for entry in entries:
            path = f"{folder}/{entry.name}"
            if entry.is_dir():
                if entry.is_symlink():
                    real = Path(entry.path).resolve()
                    if any(real.is_relative_to(seen) for seen in followed):
                        continue
                    followed.add(real)
                if not entry.name.startswith("."):
                    yield from self._walk(path, followed)
            elif entry.name.endswith(_READ) and entry.name != _GENERATED and entry.is_file():
                yield path

    def _registers(self, path: str) -> bool:
        is_source = path.endswith(SOURCE_SUFFIXES)
        return is_source and bool(_REGISTRATION.search(self.optional_text(path)))

    def text(self, path: str) -> str:
        return decode((self.root / path).read_bytes()).replace("\r\n", "\n")

    def optional_text(self, path: str) -> str:
        """Empty for a file that is missing or unreadable."""
        try:
            return self.text(path)
        except OSError:
            return ""

    def fingerprint(self) -> str:
        """A digest that changes whenever one of `files` is added, removed or written."""
        stamps = []
        for path in self.files:
            with suppress(OSError):
                status = os.stat(f"{self.root}/{path}")
                stamps.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return digest(self.files, stamps)

    def version(self) -> tuple[str, int]:
        """The release number, and the GraphDef version."""
        # Later wheels, whose headers are laid out like a checkout, keep the two numbers apart.
        names = ("version.h", "release_version.h")
        header = "".join(self.optional_text(f"tensorflow/core/public/{name}") for name in names)
        graph = re.search(r"#define TF_GRAPH_DEF_VERSION (\d+)", header)
        version = ".".join(re.findall(r"#define TF_(?:MAJOR|MINOR|PATCH)_VERSION (\d+)", header))
        for path in ("tensorflow/tf_version.bzl", "tensorflow/tensorflow.bzl"):
            stated = re.search(r'^(?:TF_)?VERSION = "(\d[^"]*)"', self.optional_text(path), re.M)
            version = version or (stated[1] if stated else "")
        return version or "unknown", int(graph[1]) if graph else 0
