"""Running another platform's programs on this machine: with qemu-user, or with musl's loader."""

import io
import os
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

import arpy

from resolver.builder.toolchain import zig
from resolver.builder.toolchain.platforms import Platform, host_platform
from resolver.errors import BuildError, InputError
from resolver.host.downloads import Artifact, Fetcher, conda, pins, with_sources
from resolver.host.downloads.download import Transferred, download
from resolver.host.files import StrPath

# The system libraries that a build may depend on: glibc, and GCC's for --shared-libstdc++.
_ARMV7_PACKAGES = ("libc6-armhf-cross", "libgcc-s1-armhf-cross", "libstdc++6-armhf-cross")
_SYSTEM_LIBRARY = r"/lib(64)?/[^/]+\.so\.\d$"
_ARMV7_STEP = (
    "On Debian or Ubuntu, run `apt-get install qemu-user libstdc++6-armhf-cross`, and then this "
    'command again. Elsewhere, install qemu-user and give --runner "qemu-arm -L ROOT", where ROOT '
    "is the absolute path of a folder with a copy of the board's /lib and /usr/lib."
)


def _install_qemu_aarch64(folder: Path, transferred: Transferred) -> None:
    conda.install("qemu-aarch64", folder / "env", transferred)
    (folder / "qemu").symlink_to("env/bin/qemu-execve-aarch64")


def _install_aarch64_system(folder: Path, transferred: Transferred) -> None:
    (folder / "lib").mkdir()
    # This glibc looks for its libraries in /lib64.
    (folder / "lib64").symlink_to("lib")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        conda.unpack("system-linux-aarch64", Path(scratch), transferred)
        for path in Path(scratch).rglob("*.so.?"):
            if re.search(_SYSTEM_LIBRARY, str(path)) and path.is_file():
                shutil.copy(path, folder / "lib")


def _install_qemu_arm(folder: Path, transferred: Transferred) -> None:
    _unpack_debian("qemu-user-static", r"/bin/qemu-arm-static$", folder, transferred)
    (folder / "qemu-arm-static").rename(folder / "qemu")


def _install_armv7_system(folder: Path, transferred: Transferred) -> None:
    (folder / "lib").mkdir()
    for package in _ARMV7_PACKAGES:
        _unpack_debian(package, _SYSTEM_LIBRARY, folder / "lib", transferred)


def _unpack_debian(package: str, wanted: str, folder: Path, transferred: Transferred) -> None:
    """Take files out of a Debian package, without their folders. Links become copies."""
    try:
        path = download(pins.archive(package), transferred)
    except BuildError as error:
        raise BuildError(str(error), _ARMV7_STEP) from error
    with arpy.Archive(str(path)) as outer:
        data = io.BytesIO(outer.open(b"data.tar.xz").read())
    with tarfile.open(fileobj=data) as members:
        for member in members:
            if re.search(wanted, member.name) and (content := members.extractfile(member)):
                file = folder / Path(member.name).name
                file.write_bytes(content.read())
                file.chmod(0o755)
    path.unlink()


_QEMUS = {
    processor: Artifact(
        f"qemu for {processor}", f"provisioned/qemu-{processor}-{version}", fill, is_program=True
    )
    for processor, version, fill in (
        ("aarch64", "10.2", _install_qemu_aarch64),
        ("arm", "7.2", _install_qemu_arm),
    )
}
_GLIBC_SYSTEMS = {
    "aarch64": Artifact(
        "the system libraries with which qemu runs linux-aarch64",
        "provisioned/glibc-2.39-linux-aarch64",
        _install_aarch64_system,
    ),
    "arm": Artifact(
        "the system libraries with which qemu runs linux-armv7",
        "provisioned/system-linux-armv7",
        _install_armv7_system,
    ),
}


def artifacts_for(platform: Platform, sysroot: StrPath | None = None) -> list[Artifact]:
    """What `emulator` needs, and this machine does not have of its own."""
    if platform == host_platform():
        return []
    if _is_emulated(platform) and platform.processor not in _QEMUS:
        raise InputError(
            f"resolver has no emulator that runs {platform.name} on this machine",
            "Run this on Linux on x86-64, or give --runner a command that can run its programs.",
        )
    parts = [_root(platform, sysroot), *([_qemu(platform)] if _is_emulated(platform) else [])]
    return with_sources(part for part in parts if isinstance(part, Artifact))


def emulator(platform: Platform, fetcher: Fetcher, sysroot: StrPath | None = None) -> list[str]:
    """The command prefix that runs a program of `platform`. Empty for this machine's own."""
    if platform == host_platform():
        return []
    fetcher.require(artifacts_for(platform, sysroot))
    root = _root(platform, sysroot)
    folder = root.folder if isinstance(root, Artifact) else root
    if not _is_emulated(platform):
        search = f"{folder / 'lib'}:{folder / 'usr/lib'}"
        return [f"{folder}{platform.loader}", "--library-path", search]
    qemu = _qemu(platform)
    return [str(qemu.folder / "qemu" if isinstance(qemu, Artifact) else qemu), "-L", str(folder)]


def _is_emulated(platform: Platform) -> bool:
    return platform.processor != host_platform().processor


def _qemu(platform: Platform) -> Artifact | Path:
    name = f"qemu-{platform.processor}"
    own = shutil.which(name) or shutil.which(f"{name}-static")
    return Path(own).absolute() if own else _QEMUS[platform.processor]


def _root(platform: Platform, sysroot: StrPath | None) -> Artifact | Path:
    """The folder that has the platform's loader and C library."""
    if sysroot:
        return Path(os.path.abspath(sysroot))
    if platform.is_musl:
        return zig.system_libraries(platform)
    # Debian and Ubuntu install their packages for cross-compiling here.
    installed = Path("/usr", platform.triple)
    if (installed / "lib/libstdc++.so.6").exists():
        return installed
    return _GLIBC_SYSTEMS[platform.processor]
