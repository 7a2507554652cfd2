"""Find a workspace's TensorFlow checkout."""

import os
from collections.abc import Iterator
from pathlib import Path

from resolver.bazel.workspace import ROOT_FILES, Pin, Workspace, root_of
from resolver.index.tree.checkout import is_checkout


def find_checkout(start: Path) -> Path | None:
    """The checkout that the folder's workspace declares, or else one around or inside it."""
    if (pin := find_pin(start)) and pin.folder and is_checkout(pin.folder):
        return pin.folder.resolve()
    return next(filter(is_checkout, likely_places(start)), None)


def find_pin(start: Path) -> Pin | None:
    """How the workspace that a folder is in gets TensorFlow."""
    root = root_of(start)
    return Workspace(root).pin if root else None


def likely_places(start: Path) -> Iterator[Path]:
    """The folders that could be the checkout, the nearest first."""
    for origin in dict.fromkeys((Path(os.path.abspath(start)), start.resolve())):
        for folder in (origin, *origin.parents):
            yield folder
            is_root = any(os.path.exists(folder / n) for n in (".git", *ROOT_FILES))
            is_above_package = folder == origin.parent and os.path.exists(origin / "BUILD")
            if is_root or is_above_package or folder == origin:
                yield from (folder / "tensorflow", folder / "third_party" / "tensorflow")
            # Before it had a submodule, DeepSpeech was linked into a checkout beside it.
            link = folder.parent / "tensorflow" / origin.name
            if os.path.islink(link) and os.path.realpath(link) == os.path.realpath(origin):
                yield link.parent
            if os.path.exists(folder / ".git"):
                break
