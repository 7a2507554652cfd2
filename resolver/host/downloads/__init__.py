"""Things that a build needs, and the one that fetches those which are missing."""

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
    """Something that is fetched once, into a folder of the cache."""

    title: str
    place: str
    """Its folder, relative to the cache. Other content takes another name."""
    fill: Callable[[Path, Transferred], None]
    archive: tuple[Pin, ...] = ()
    """Files of which any one is all that `fill` downloads."""
    is_local: bool = False
    """It is made from other artifacts, and downloads nothing itself."""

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
        """Get all of them. Offline, all that are missing are named at once."""
        artifacts = list(artifacts)
        if self.offline and (missing := [each.title for each in artifacts if each.needs_network]):
            raise BuildError(
                "--offline forbids fetching what the cache lacks:"
                + "".join(f"\n  {title}" for title in dict.fromkeys(missing)),
                f"With a network, run `resolver setup`, or this command without --offline. "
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
