"""Pin the conda-forge packages and the wheels anew, in resolver/host/downloads/pins.json.

usage: python -m tools.pin

The source archives are pinned by hand, since a new one always needs a look at the build. So are
the Debian packages and the wheels with which Flex delegates are verified on ARM.
"""

import asyncio
import json
import re
import subprocess
import sys
from typing import Any, NamedTuple

import rattler

from resolver.host.downloads.artifacts import BAZEL_VERSION, TENSORFLOW_VERSION, ZIG_VERSION
from resolver.host.downloads.pins import PINS_FILE


class _Environment(NamedTuple):
    specs: tuple[str, ...]
    glibc: str = "2.17"
    """The oldest release on the machine that runs it."""
    platform: rattler.platform.PlatformLiteral = "linux-64"
    has_dependencies: bool = True


_ENVIRONMENTS = {
    "bazel": _Environment((f"bazel={BAZEL_VERSION}",)),
    "python": _Environment(("python=3.11",)),
    "python-aarch64": _Environment(
        ("python=3.11", "libffi", "libzlib"), "2.39", "linux-aarch64", False
    ),
    "qemu-aarch64": _Environment(("qemu-execve-aarch64=10.2.2",), "2.28"),
    "system-linux-aarch64": _Environment(
        ("sysroot_linux-aarch64=2.39", "libgcc=15", "libstdcxx=15"), "2.39", "linux-aarch64", False
    ),
}
# Bazel's JDK shows no window and plays no sound, and pip is run from outside the environment.
# qemu is told where the C library is.
_UNUSED = re.compile(
    r"xorg-.*|alsa-lib|font.*|.*freetype.*|.*harfbuzz|giflib|lcms2|libcups|libjpeg.*|libpng|pip"
    r"|sysroot_.*"
)
# All that `import tensorflow` loads. TensorBoard and what it needs are left out.
_WHEELS = {
    "tensorflow": (
        f"tensorflow-cpu=={TENSORFLOW_VERSION} numpy<2 protobuf<5 ml-dtypes==0.2.0 wrapt<1.15 "
        "keras<2.15 tensorflow-estimator<2.15 absl-py astunparse flatbuffers gast google-pasta "
        "opt-einsum packaging six termcolor typing-extensions requests certifi "
        "charset-normalizer idna urllib3"
    ),
    # These two are installed on top of the first, to export Keras files.
    "keras-2": "h5py",
    "keras-3": (
        "tensorflow-cpu keras numpy ml-dtypes protobuf<8 h5py<3.15 flatbuffers namex optree rich "
        "markdown-it-py mdurl pygments"
    ),
    "zig": f"ziglang=={ZIG_VERSION}",
}
_PLATFORMS = ("manylinux2014_x86_64", "manylinux_2_17_x86_64", "manylinux_2_12_x86_64")
# The releases of TensorFlow that have Keras 3 need a later glibc.
_FURTHER_PLATFORMS = {"keras-3": ("manylinux_2_27_x86_64",)}


async def _conda_pins(environment: _Environment) -> list[dict[str, Any]]:
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in (("__glibc", environment.glibc), ("__unix", "0"), ("__linux", "6.12"))
    ]
    solved = await rattler.solve(
        ["conda-forge"],
        environment.specs,
        platforms=[environment.platform, "noarch"],
        virtual_packages=system,
    )
    records = {record.name.normalized: record for record in solved}
    pending = [spec.partition("=")[0] for spec in environment.specs]
    needed = set(pending)
    while pending and environment.has_dependencies:
        for name in (dependency.split()[0] for dependency in records[pending.pop()].depends):
            if name in records and name not in needed and not _UNUSED.fullmatch(name):
                needed.add(name)
                pending.append(name)
    return [
        {"name": r.file_name, "sha256": (r.sha256 or b"").hex(), "conda": r.subdir, "size": r.size}
        for r in (records[name] for name in sorted(needed))
    ]


def _wheel_pins(group: str) -> list[str]:
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--quiet", "--report=-"]
    command += ["--no-deps", "--only-binary=:all:", "--python-version=3.11", "--target=unused"]
    command += [f"--platform={name}" for name in (*_PLATFORMS, *_FURTHER_PLATFORMS.get(group, ()))]
    report = json.loads(subprocess.check_output([*command, *_WHEELS[group].split()]))
    return [
        "{name}=={version}".format(**item["metadata"])
        + f" --hash=sha256:{item['download_info']['archive_info']['hashes']['sha256']}"
        for item in report["install"]
    ]


def main() -> None:
    pins = json.loads(PINS_FILE.read_bytes())
    pins["conda"] = {name: asyncio.run(_conda_pins(each)) for name, each in _ENVIRONMENTS.items()}
    pins["wheels"] |= {group: _wheel_pins(group) for group in _WHEELS}
    PINS_FILE.write_text(json.dumps(pins, indent=1) + "\n")


if __name__ == "__main__":
    main()
