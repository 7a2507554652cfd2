"""Installing pinned packages of conda-forge, with no conda and no solving."""

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path

from resolver.host.downloads import pins
from resolver.host.downloads.download import Transferred, download


def install(environment: str, prefix: Path, transferred: Transferred) -> None:
    packages = pins.conda_packages(environment)
    total, files = sum(pin.size for pin in packages), []
    for position, pin in enumerate(packages):
        earlier = sum(pin.size for pin in packages[:position])
        files.append(download([pin], lambda done, _, at=earlier: transferred(at + done, total)))  # type: ignore[misc]
    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
        asyncio.run(_link(files, prefix, Path(scratch)))
    for file in files:
        file.unlink(missing_ok=True)


async def _link(files: Sequence[Path], prefix: Path, scratch: Path) -> None:
    # Imported late: it is large, and most runs fetch nothing.
    import rattler

    records = [await rattler.RepoDataRecord.from_package_archive(file) for file in files]
    await rattler.install(
        records, prefix, cache_dir=scratch, execute_link_scripts=False, show_progress=False
    )
