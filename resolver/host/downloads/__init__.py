"""Downloads the tools and sources that a build needs into the cache, without root.

`pins.json` has each file's SHA-256, and `artifacts` says how each tool is installed.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from resolver.errors import BuildError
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
    is_local: bool = False
    """Whether it is built from other artifacts, with no download of its own."""

    @property
    def folder(self) -> Path:
        return cache_dir() / self.place

    @property
    def needs_network(self) -> bool:
        return not (self.is_local or is_created(self.folder) or stored(self.archive))


@dataclass(frozen=True)
class Fetcher:
    offline: bool = False
    on_download: Callable[[str, int, int], None] = lambda title, done, total: None

    def require(self, artifacts: Iterable[Artifact]) -> None:
        """Install the missing artifacts. When offline, raise one error that lists them all."""
        artifacts = list(artifacts)
        if self.offline and (missing := [each.title for each in artifacts if each.needs_network]):
            raise BuildError(
                "--offline forbids fetching what the cache lacks:"
                + "".join(f"\n  {title}" for title in dict.fromkeys(missing)),
                "With a network, run `resolver setup`, or this command without --offline. "
                f"The cache is {cache_dir()}.",
            )
        for artifact in artifacts:
            created(artifact.folder, partial(self._fill, artifact))

    def get(self, artifact: Artifact) -> Path:
        self.require([artifact])
        return artifact.folder

    def _fill(self, artifact: Artifact, folder: Path) -> None:
        transferred = partial(self.on_download, f"Getting {artifact.title}")
        transferred(0, 0)
        artifact.fill(folder, transferred)
