"""The one folder that holds all that resolver keeps, and entries that several runs may want."""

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
    # Imported late, like the lock: `ops-to-targets` seldom needs the cache.
    import platformdirs

    return platformdirs.user_cache_path("resolver")


def lock_of(entry: Path) -> Path:
    return entry.with_name(entry.name + ".lock")


def was_locked(entry: Path) -> bool:
    """Whether `locked` has left its empty file beside an entry, as it does before any is made."""
    return lock_of(entry).is_file() and not lock_of(entry).stat().st_size


@contextmanager
def locked(folder: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Keep other runs away from `folder`. The system frees the lock when a process dies."""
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
    """Whether `created` has filled this folder to the end."""
    return (folder / ".complete").exists()


def created(folder: Path, fill: Callable[[Path], None]) -> Path:
    """`folder`, which `fill` is given to fill unless an earlier run did so to the end."""
    if not is_created(folder):
        if any(folder.glob("*")) and not was_locked(folder):
            raise InputError(
                f"{folder}: resolver needs this name, and did not make what is there",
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


def source_digest(*folders: Path) -> str:
    """A cache key that changes whenever the source files in these folders do."""
    paths = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
    sources = (path.read_bytes() for path in paths if "__pycache__" not in path.parts)
    return digest([hashlib.sha256(source).hexdigest() for source in sources])
