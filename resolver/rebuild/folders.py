"""Folders in the cache that several runs may want at once."""

import fcntl
import shutil
from collections.abc import Callable, Iterator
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
