"""Measuring and cleaning the cache, for `resolver cache`."""

import os
import re
import signal
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from resolver.errors import InputError
from resolver.host.cache import cache_dir, is_created, locked, was_locked, without_spaces
from resolver.host.folders import remove


class Entries(NamedTuple):
    """The entries that resolver makes in one cache folder, which may hold a user's files too."""

    folder: str
    names: str
    """A regular expression."""
    need_mark: bool = False
    """Whether an entry must also have a lock or `.complete` file, as the name proves too little."""

    def paths(self) -> Iterator[Path]:
        for path in sorted((cache_dir() / self.folder).glob("*")):
            entry = path.with_name(re.sub(r"(?<=.)\.(lock|part)$", "", path.name))
            if re.fullmatch(self.names, entry.name) and (
                not self.need_mark or was_locked(entry) or is_created(entry)
            ):
                yield path


class Part(NamedTuple):
    name: str
    holds: str
    entries: tuple[Entries, ...]

    def size(self) -> int:
        return sum(map(_size, self.places()))

    def places(self) -> list[Path]:
        own = [path for entries in self.entries for path in entries.paths()]
        # Where the cache's path has a space, Bazel's folders are elsewhere.
        away = [without_spaces(home) for home in _workspaces() if _WORKSPACES in self.entries]
        return [*(place for place in away if not place.is_relative_to(cache_dir())), *own]


_DIGEST = "[0-9a-f]{16}"
_RUNTIME = "(static|wheel|workspace|own)"
_WORKSPACES = Entries("workspaces", f"{_RUNTIME}-{_DIGEST}")

# Only these are ever removed: RESOLVER_CACHE may name a folder that has other things too.
PARTS = (
    Part(
        "downloads",
        "TensorFlow's source and wheel, Bazel, compilers and other libraries",
        (
            Entries("provisioned", ".+-.+", need_mark=True),
            Entries(
                "third-party", r".*\d.*\.(conda|deb|zip|t?gz|xz|bz2)|bazel-\d.*", need_mark=True
            ),
            Entries("static", f".+-{_DIGEST}", need_mark=True),
            Entries("bazel-installs", _DIGEST, need_mark=True),
        ),
    ),
    Part(
        "objects",
        "Compiled files, which make the next build quick",
        (Entries("bazel-cache/ac", "[0-9a-f]{2}"), Entries("bazel-cache/cas", "[0-9a-f]{2}")),
    ),
    Part(
        "builds",
        "Workspaces, logs, reference outputs, and libraries that were built without --out",
        (
            _WORKSPACES,
            Entries("bazel-root/install", "[0-9a-f]{32}"),
            Entries("bazel-root/cache/repos", "v1"),
            Entries("references", _DIGEST, need_mark=True),
            Entries("ops", _DIGEST, need_mark=True),
            Entries("runners", _DIGEST, need_mark=True),
            Entries("compile-times", rf"{_RUNTIME}\.json", need_mark=True),
            Entries("libraries", f"{_RUNTIME}-{_DIGEST}"),
        ),
    ),
    Part(
        "indexes",
        "The indexes of your TensorFlow checkouts",
        (Entries("indexes", r"[0-9a-f]{16,20}-[0-9a-f]{16,20}\.index\.gz"),),
    ),
)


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
            remove(place)
    for place in places:
        with suppress(OSError):
            for folder in takewhile(lambda each: cache_dir() in each.parents, place.parents):
                folder.rmdir()
    return freed


def _workspaces() -> list[Path]:
    return list(filter(Path.is_dir, _WORKSPACES.paths()))


def _stop_server(output_base: Path) -> None:
    """Kill an idle Bazel server, after checking that its process ID has not been reused."""
    with suppress(OSError, ValueError):
        pid = int((output_base / "server/server.pid.txt").read_text())
        if os.fsencode(output_base) in Path(f"/proc/{pid}/cmdline").read_bytes():
            os.kill(pid, signal.SIGKILL)


def _size(place: Path) -> int:
    """Links are not followed, since they lead to the user's own files. Hard links count once."""
    paths = [str(place)]
    for folder, subfolders, files in () if place.is_symlink() else os.walk(place):
        paths += [os.path.join(folder, name) for name in (*subfolders, *files)]
    sizes = {}
    for path in paths:
        with suppress(OSError):
            status = os.lstat(path)
            sizes[status.st_ino] = status.st_size * (not stat.S_ISDIR(status.st_mode))
    return sum(sizes.values())
