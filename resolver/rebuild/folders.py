"""Folders in the cache that several runs may want at once."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from resolver.errors import InputError


@contextmanager
def locked(folder: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Keep other runs away from `folder`. The system frees the lock when a process dies."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = folder.with_name(folder.name + ".lock").open("w")
    except OSError as error:
        raise InputError(
            f"{folder.parent}: cannot write there: {error.strerror}",
            "Set RESOLVER_CACHE to a folder that you may write to.",
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def created(folder: Path, fill: Callable[[Path], None]) -> Path:
    """`folder`, which `fill` is given to fill unless an earlier run did so to the end."""
    complete = folder / ".complete"
    if not complete.exists():
        with locked(folder):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                complete.touch()
    return folder


def synchronize(folder: Path, files: Mapping[str, str | Path]) -> None:
    """Make `folder` hold exactly these texts and links, and touch nothing that is already right.

    A path below a linked folder overlays it: the link becomes a folder of links. Nothing is ever
    written or removed through a link.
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
            _remove(entry)
    for name, inside in nested.items():
        if set(inside) != {""}:
            synchronize(folder / name, inside)
        elif not _holds(folder / name, inside[""]):
            _remove(folder / name)
            if isinstance(inside[""], Path):
                (folder / name).symlink_to(inside[""])
            else:
                (folder / name).write_bytes(_encoded(inside[""]))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _holds(path: Path, content: str | Path) -> bool:
    if isinstance(content, Path):
        return path.is_symlink() and path.readlink() == content
    return not path.is_symlink() and path.is_file() and path.read_bytes() == _encoded(content)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def without_spaces(folder: Path) -> Path:
    """`folder`, or a private one in its place, since Bazel cannot work under a space."""
    if " " not in str(folder.resolve()):
        return folder
    places = (Path(tempfile.gettempdir()).resolve(), Path("/tmp"))
    private = next(p for p in places if " " not in str(p)) / f"resolver-{os.getuid()}"
    private.mkdir(mode=0o700, exist_ok=True)
    status = private.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise InputError(
            f"{private}: others can write there, and Bazel refuses the space in {folder}",
            "Set RESOLVER_CACHE to a folder with no space in its path.",
        )
    return private / digest(str(folder))


def digest(*parts: object) -> str:
    """A short name for some values, fit for a folder."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
