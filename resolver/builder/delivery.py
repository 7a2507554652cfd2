"""Changing the user's files so that a failure leaves them as they were."""

import filecmp
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from resolver.buildfile import FileChange
from resolver.errors import InputError
from resolver.host.files import write_atomically


def require_writable(path: Path) -> None:
    """Say now, not after the build, that a file cannot be replaced or created."""
    real = Path(os.path.realpath(path))
    folder = next(filter(Path.exists, real.parents))
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder", "Choose another place.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"{path}: cannot write it: {folder} is read-only", "Nothing was built.")


@contextmanager
def applied(changes: Iterable[FileChange], keep: bool = True) -> Iterator[None]:
    """Make the changes, and undo them if the block fails. An empty `before` is a new file."""
    done: list[FileChange] = []
    try:
        for change in changes:
            if (current := _content(change.path)) == change.after:
                continue
            if current != change.before:
                raise InputError(
                    f"{change.path}: it changed during the build",
                    "It was left as it is. Run the command again: the objects are cached.",
                )
            done.append(change)
            write_atomically(change.path, change.after)
        yield
        if keep:
            done.clear()
    finally:
        for change in reversed(done):
            # An edit that someone else has made meanwhile must stay.
            if _content(change.path) != change.after:
                continue
            if change.before:
                write_atomically(change.path, change.before)
            else:
                change.path.unlink()


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


@dataclass(frozen=True)
class Link:
    """A symbolic link to a file beside it."""

    target: str


Content = Path | Link | str | bytes
"""A file to copy, a link to make, or what to write."""


def deliver(folder: Path, files: Mapping[str, Content]) -> None:
    """Write files and links into a folder.

    All are written under temporary names and then renamed, so that a failure replaces none, and a
    running program keeps the library that it has loaded.
    """
    staged = {}
    try:
        for name, source in files.items():
            path = folder / name
            if isinstance(source, Path) and _is_copy(path, source):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
            if isinstance(source, Link):
                scratch.symlink_to(source.target)
            elif not isinstance(source, Path):
                scratch.write_bytes(source.encode() if isinstance(source, str) else source)
            else:
                shutil.copy2(source, scratch)
                scratch.chmod(0o755 if os.access(source, os.X_OK) else 0o644)
        for path, scratch in staged.items():
            os.replace(scratch, path)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot put the library there: {error.strerror}",
            "Check the folder's permissions and the free space.",
        ) from error
    finally:
        for scratch in staged.values():
            with suppress(OSError):
                scratch.unlink()


def withdraw(folder: Path, names: Iterable[str]) -> None:
    """Remove files that an earlier delivery put in a folder, and the folders that this empties."""
    for path in (folder / name for name in names):
        if path.parent.resolve().is_relative_to(folder.resolve()):
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()


def _is_copy(copy: Path, source: Path) -> bool:
    return copy.is_file() and not copy.is_symlink() and filecmp.cmp(copy, source)
