"""What the cache holds: filling it ahead of time, measuring it, and freeing it."""

import os
import shutil
import signal
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from resolver.cache import cache_dir, locked, without_spaces
from resolver.errors import InputError
from resolver.provision import Supply
from resolver.rebuild.options import Listener, Options
from resolver.rebuild.runtimes.static import third_party
from resolver.rebuild.tools import ToolSearch, own_python


class Part(NamedTuple):
    name: str
    holds: str
    folders: tuple[str, ...]

    def size(self) -> int:
        return sum(map(_size, self.places()))

    def places(self) -> list[Path]:
        own = [cache_dir() / name for name in self.folders]
        # Where the cache's path has a space, Bazel's folders are elsewhere.
        away = [without_spaces(home) for home in _workspaces() if "workspaces" in self.folders]
        return [*(place for place in away if not place.is_relative_to(cache_dir())), *own]


# Only these are ever removed: RESOLVER_CACHE may name a folder that has other things too.
PARTS = (
    Part(
        "downloads",
        "TensorFlow's source and wheel, Bazel, compilers and other libraries",
        ("provisioned", "third-party", "static", "bazel-installs"),
    ),
    Part("objects", "Compiled files, which make the next build quick", ("bazel-cache",)),
    Part(
        "builds",
        "Workspaces, logs, reference outputs, and libraries that were built without --out",
        (
            "workspaces",
            "bazel-root",
            "references",
            "runners",
            "compile-times",
            "libraries",
            "example",
        ),
    ),
    Part("indexes", "The indexes of your TensorFlow checkouts", ("indexes",)),
)


def set_up(options: Options, platforms: Iterable[str], listener: Listener) -> list[Supply]:
    """Fetch all that builds for these platforms can need, and this machine does not have."""
    python = own_python(options, listener)
    wanted = {
        supply.place: supply
        for platform in platforms
        for supply in (
            *ToolSearch("static", None, python, Options(platform=platform)).supplies(),
            *(package.supply for package in third_party.PACKAGES),
        )
        if not supply.is_local
    }
    listener.supplier(options).require(wanted.values())
    return list(wanted.values())


def clean(parts: Iterable[Part]) -> int:
    """Remove some parts of the cache. Returns how many bytes that freed."""

    def refuse() -> None:
        raise InputError(
            f"{cache_dir()}: a build is using it", "Run this again when that has ended."
        )

    with ExitStack() as locks:
        for home in _workspaces():
            locks.enter_context(locked(home / "logs", refuse))
        for home in _workspaces():
            _stop_server(without_spaces(home) / "output")
        places = [place for part in parts for place in part.places()]
        freed = sum(map(_size, places))
        for place in places:
            _remove(place)
    return freed


def _workspaces() -> list[Path]:
    return sorted(filter(Path.is_dir, (cache_dir() / "workspaces").glob("*")))


def _stop_server(output_base: Path) -> None:
    """End an idle Bazel server, if the process of that number still is this folder's."""
    with suppress(OSError, ValueError):
        pid = int((output_base / "server/server.pid.txt").read_text())
        if os.fsencode(output_base) in Path(f"/proc/{pid}/cmdline").read_bytes():
            os.kill(pid, signal.SIGKILL)


def _entries(place: Path) -> Iterator[str]:
    """All that is below a folder. Links are not followed: they lead to the user's own files."""
    for folder, inside, names in () if place.is_symlink() else os.walk(place):
        yield from (os.path.join(folder, name) for name in (*inside, *names))


def _size(place: Path) -> int:
    sizes = {}
    for path in _entries(place):
        with suppress(OSError):
            status = os.lstat(path)
            sizes[status.st_ino] = status.st_size * (not stat.S_ISDIR(status.st_mode))
    return sum(sizes.values())


def _remove(place: Path) -> None:
    if place.is_symlink():
        place.unlink()
    elif place.exists():
        # Bazel makes its output folders read-only.
        for path in _entries(place):
            if os.path.isdir(path) and not os.path.islink(path):
                os.chmod(path, 0o700)
        shutil.rmtree(place)
