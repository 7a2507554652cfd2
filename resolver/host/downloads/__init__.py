"""Downloads the tools and sources that a build needs into the cache, without root.

`pins.json` has each file's SHA-256, and `artifacts` says how each tool is installed.
"""

import platform
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from resolver.errors import BuildError, InputError
from resolver.host.cache import cache_dir, created, is_created
from resolver.host.downloads.download import Transferred, stored
from resolver.host.downloads.pins import Pin


@dataclass(frozen=True)
class Artifact:
    """A tool or a source tree that is installed once, into a folder of the cache."""

    title: str
    place: str
    """Its folder, relative to the cache. The name must change whenever the content does."""
    fill: Callable[[Path, Transferred], None]
    archive: tuple[Pin, ...] = ()
    """Alternative archives. If one of them is in the cache, `fill` needs no network."""
    is_program: bool = False
    """Whether it is compiled for Linux on x86-64 with glibc, and so is of no use elsewhere."""
    made_from: tuple["Artifact", ...] = ()
    """If there are any, it is built from these, with no download of its own."""

    @property
    def is_local(self) -> bool:
        return bool(self.made_from)

    @property
    def folder(self) -> Path:
        return cache_dir() / self.place

    @property
    def needs_network(self) -> bool:
        return not (self.is_local or is_created(self.folder) or stored(self.archive))


def with_sources(artifacts: Iterable[Artifact]) -> list[Artifact]:
    """The artifacts, each after those that it is made from."""
    return [each for artifact in artifacts for each in (*artifact.made_from, artifact)]


def _require_runnable(programs: list[Artifact]) -> None:
    if not programs:
        return
    host = (platform.system(), platform.machine(), platform.libc_ver()[0])
    if host != ("Linux", "x86_64", "glibc"):
        system = f"{host[0]} on {host[1]}" + (" without glibc" * (host[::2] == ("Linux", "")))
        raise InputError(
            f"this machine is {system}, and resolver has these only for Linux on x86-64 with glibc:"
            + "".join(f"\n  {title}" for title in dict.fromkeys(each.title for each in programs)),
            "Run the command on such a machine, or in such a container. There, --platform builds "
            "for ARM and for Alpine.",
        )


@dataclass(frozen=True)
class Fetcher:
    offline: bool = False
    on_download: Callable[[str, int, int], None] = lambda title, done, total: None

    def require(self, artifacts: Iterable[Artifact]) -> None:
        """Install the missing artifacts. When offline, raise one error that lists them all."""
        artifacts = with_sources(artifacts)
        _require_runnable([each for each in artifacts if each.is_program and each.needs_network])
        if self.offline and (missing := [each.title for each in artifacts if each.needs_network]):
            raise BuildError(
                "--offline forbids fetching what the cache lacks:"
                + "".join(f"\n  {title}" for title in dict.fromkeys(missing)),
                "With a network, run `resolver setup`, or this command without --offline. "
                f"The cache is {cache_dir()}.",
            )
        # Downloads come first, so that nobody waits for a compiler to learn that one of them fails.
        for artifact in sorted(artifacts, key=lambda each: each.is_local):
            created(artifact.folder, partial(self._fill, artifact))

    def get(self, artifact: Artifact) -> Path:
        self.require([artifact])
        return artifact.folder

    def _fill(self, artifact: Artifact, folder: Path) -> None:
        transferred = partial(self.on_download, f"Getting {artifact.title}")
        transferred(0, 0)
        artifact.fill(folder, transferred)
