"""Installing pinned conda-forge packages, without conda and without solving dependencies."""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from resolver.host.downloads import pins
from resolver.host.downloads.download import Transferred, download


def install(environment: str, prefix: Path, transferred: Transferred) -> None:
    with (
        _downloaded(environment, transferred) as files,
        tempfile.TemporaryDirectory(dir=prefix.parent) as scratch,
    ):
        asyncio.run(_link(files, prefix, Path(scratch)))


def unpack(environment: str, folder: Path, transferred: Transferred) -> None:
    """Only extract each package, into a subfolder. They may be for another processor."""
    from rattler.package_streaming import extract

    with _downloaded(environment, transferred) as files:
        for file in files:
            extract(file, folder / file.stem)


@contextmanager
def _downloaded(environment: str, transferred: Transferred) -> Iterator[list[Path]]:
    """The packages' files, which are removed once they have been used."""
    packages = pins.conda_packages(environment)
    total = sum(pin.size for pin in packages)
    files: list[Path] = []

    def report(done: int, _: int) -> None:
        transferred(sum(pin.size for pin in packages[: len(files)]) + done, total)

    for pin in packages:
        files.append(download([pin], report))
    yield files
    for file in files:
        file.unlink(missing_ok=True)


async def _link(files: Sequence[Path], prefix: Path, scratch: Path) -> None:
    # Imported late: rattler is large, and most runs fetch nothing.
    import rattler

    records = [await rattler.RepoDataRecord.from_package_archive(file) for file in files]
    await rattler.install(
        records, prefix, cache_dir=scratch, execute_link_scripts=False, show_progress=False
    )
