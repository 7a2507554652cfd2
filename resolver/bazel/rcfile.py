"""What a workspace's `.bazelrc` tells `bazel build`."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from resolver.host.files import decode, read_bytes

_MAX_BYTES = 1 << 20
_NAMES = ("tools/bazel.rc", ".bazelrc")
_FOR_BUILDS = ("always", "common", "build")


def build_options(root: Path) -> dict[str, list[str]]:
    """The options of each `--config`, imports included. The key "" has the unconditional ones."""
    options: dict[str, list[str]] = {"": []}
    seen: set[str] = set()
    for name in _NAMES:
        for head, *words in _lines(root / name, root, seen):
            command, _, config = head.partition(":")
            if command in _FOR_BUILDS:
                options.setdefault(config, []).extend(words)
    return options


def _lines(path: Path, root: Path, seen: set[str]) -> Iterator[list[str]]:
    if not os.path.isfile(path) or os.path.realpath(path) in seen:
        return
    seen.add(os.path.realpath(path))
    text = decode(read_bytes(path, _MAX_BYTES)).replace("\r\n", "\n").replace("\\\n", "")
    for line in text.split("\n"):
        words = []
        # Bazel forgives a quote that is never closed; such a line holds nothing that we look for.
        with suppress(ValueError):
            words = shlex.split(line, comments=True)
        words = [word.replace("%workspace%", str(root)) for word in words]
        if words[:1] in (["import"], ["try-import"]):
            yield from _lines(root.joinpath(*words[1:2]), root, seen)
        elif words:
            yield words
