"""Updating a folder to hold a given set of files and links, and removing folders."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path


def synchronize(folder: Path, files: Mapping[str, str | Path]) -> None:
    """Make `folder` hold exactly `files`, leaving untouched the entries that are already right.

    A string value is a file's text, and a `Path` value is a link's target. If a path lies below a
    linked folder, that link becomes a folder of links, so nothing is ever written or removed
    through a link. A text that starts with `#!` is made executable.
    """
    nested: dict[str, dict[str, str | Path]] = {}
    for path, content in files.items():
        name, _, rest = path.partition("/")
        nested.setdefault(name, {})[rest] = content
    if isinstance(below := nested.pop("", {}).get(""), Path):
        for entry in below.iterdir():
            nested.setdefault(entry.name, {}).setdefault("", entry)
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    for entry in folder.iterdir():
        if entry.name not in nested:
            remove(entry)
    for name, inside in nested.items():
        if set(inside) != {""}:
            synchronize(folder / name, inside)
        elif not _holds(folder / name, inside[""]):
            remove(folder / name)
            if isinstance(inside[""], Path):
                (folder / name).symlink_to(inside[""])
            else:
                (folder / name).write_bytes(_encoded(inside[""]))
                if inside[""].startswith("#!"):
                    (folder / name).chmod(0o755)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _holds(path: Path, content: str | Path) -> bool:
    if isinstance(content, Path):
        return path.is_symlink() and path.readlink() == content
    return not path.is_symlink() and path.is_file() and path.read_bytes() == _encoded(content)


def remove(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it exists. Links are not followed."""
    if path.is_dir() and not path.is_symlink():
        # Bazel makes its output folders read-only, and some of its sandbox's unreadable.
        for folder, subfolders, _ in os.walk(path):
            for name in (".", *subfolders):
                if not Path(folder, name).is_symlink():
                    Path(folder, name).chmod(0o700)
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
