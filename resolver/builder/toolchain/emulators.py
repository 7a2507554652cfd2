"""Running another platform's programs on this machine, with qemu-user."""

import io
import os
import re
import shutil
import tarfile
from functools import partial
from pathlib import Path

import arpy

from resolver.builder.toolchain.platforms import PLATFORMS, Platform, host_platform
from resolver.host.downloads import Artifact, Fetcher, pins
from resolver.host.downloads.download import Transferred, download
from resolver.host.files import StrPath

# The system libraries that a build may depend on: glibc, and GCC's for --shared-libstdc++.
_SYSTEM_PACKAGES = ("libc6", "libgcc-s1", "libstdc++6")


def _unpack(package: str, wanted: str, folder: Path, transferred: Transferred) -> None:
    """Take files out of a Debian package, without their folders. Links become copies."""
    path = download(pins.archive(package), transferred)
    with arpy.Archive(str(path)) as outer:
        data = io.BytesIO(outer.open(b"data.tar.xz").read())
    with tarfile.open(fileobj=data) as members:
        for member in members:
            if re.search(wanted, member.name) and (content := members.extractfile(member)):
                file = folder / Path(member.name).name
                file.write_bytes(content.read())
                file.chmod(0o755)
    path.unlink()


_EMULATORS = "|".join(known.emulator for known in PLATFORMS)
QEMU = Artifact(
    "qemu-user",
    "provisioned/qemu-7.2",
    partial(_unpack, "qemu-user-static", rf"/bin/({_EMULATORS})-static$"),
    pins.archive("qemu-user-static"),
)


def _system(platform: Platform) -> Artifact:
    def fill(folder: Path, transferred: Transferred) -> None:
        (folder / "lib").mkdir()
        for name in _SYSTEM_PACKAGES:
            package = f"{name}-{platform.debian_architecture}-cross"
            _unpack(package, r"/lib/[^/]+\.so\.\d$", folder / "lib", transferred)

    title = f"the system libraries with which qemu runs {platform.name}"
    return Artifact(title, f"provisioned/system-{platform.name}", fill)


def _own_emulator(platform: Platform) -> str | None:
    return shutil.which(platform.emulator) or shutil.which(f"{platform.emulator}-static")


def artifacts_for(platform: Platform, sysroot: StrPath | None = None) -> list[Artifact]:
    if platform == host_platform():
        return []
    return [*([] if _own_emulator(platform) else [QEMU]), *([] if sysroot else [_system(platform)])]


def emulator(platform: Platform, fetcher: Fetcher, sysroot: StrPath | None = None) -> list[str]:
    """The command prefix that runs a program of `platform`. Empty for this machine's own."""
    if platform == host_platform():
        return []
    fetcher.require(artifacts_for(platform, sysroot))
    program = _own_emulator(platform) or str(QEMU.folder / f"{platform.emulator}-static")
    return [program, "-L", os.path.abspath(sysroot or _system(platform).folder)]
