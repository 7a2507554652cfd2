"""The cache folder, and entries in it that concurrent runs can share safely."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from resolver.errors import InputError


def cache_dir() -> Path:
    """Where indexes, downloads and build caches are kept. The folder may not exist yet."""
    if chosen := os.environ.get("RESOLVER_CACHE"):
        return Path(chosen).absolute()
    # Imported late, like filelock below, because `ops-to-targets` seldom needs the cache.
    import platformdirs

    return platformdirs.user_cache_path("resolver")


def lock_of(entry: Path) -> Path:
    return entry.with_name(entry.name + ".lock")


def was_locked(entry: Path) -> bool:
    """Whether the entry has an empty lock file beside it, which shows that resolver made it."""
    return lock_of(entry).is_file() and not lock_of(entry).stat().st_size


@contextmanager
def locked(folder: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold an exclusive lock on `folder`. The system frees the lock if the process dies."""
    import filelock

    lock = filelock.FileLock(lock_of(folder))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        on_wait()
        lock.acquire()
    except OSError as error:
        raise InputError(
            f"{folder.parent}: cannot write there: {error.strerror}",
            "Set RESOLVER_CACHE to a folder that you may write to.",
        ) from error
    try:
        yield
    finally:
        lock.release()
        # Some releases of filelock delete the file, which also marks the entry as ours.
        with suppress(OSError):
            lock_of(folder).touch()


def is_created(folder: Path) -> bool:
    """Whether `created` finished filling this folder."""
    return (folder / ".complete").exists()


def created(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Return `folder`, after calling `fill` on it unless an earlier run finished doing so."""
    if not is_created(folder):
        if any(folder.glob("*")) and not was_locked(folder):
            raise InputError(
                f"{folder}: resolver needs this folder, but did not make the files in it",
                "Move it away, or set RESOLVER_CACHE to a folder for resolver alone.",
            )
        with locked(folder):
            if not is_created(folder):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                (folder / ".complete").touch()
    return folder


def without_spaces(folder: Path) -> Path:
    """`folder`, or a private temporary folder if its path has a space, which Bazel refuses."""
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
    """A short hash of some values, usable as a file name."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def source_digest(*places: Path) -> str:
    """A cache key that changes whenever these source files, or those in these folders, change."""
    paths = sorted(
        path for place in places for path in (place, *place.rglob("*")) if path.is_file()
    )
    sources = (path.read_bytes() for path in paths if "__pycache__" not in path.parts)
    return digest([hashlib.sha256(source).hexdigest() for source in sources])
