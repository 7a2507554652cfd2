"""The source of TensorFlow, and the programs that build and check a library."""

import shutil
from functools import partial
from pathlib import Path

from resolver.errors import BuildError
from resolver.host.downloads import Artifact, conda, pins, wheels
from resolver.host.downloads.download import Transferred, download
from resolver.host.processes import run_captured

TENSORFLOW_VERSION = "2.14.1"
BAZEL_VERSION = "6.5.0"
ZIG_VERSION = "0.17.1"


def unpack_source(name: str, folder: Path, transferred: Transferred) -> None:
    archive = download(pins.archive(name), transferred)
    command = ("tar", "-xf", archive, "-C", folder, "--strip-components=1", "--no-same-owner")
    unpacked = run_captured(command)
    if unpacked.returncode:
        raise BuildError(
            f"{archive}: cannot unpack it: {unpacked.stderr.strip()[-300:]}",
            "Check the free space, and that tar and xz are installed.",
        )
    archive.unlink()


def _install_bazel(folder: Path, transferred: Transferred) -> None:
    try:
        conda.install("bazel", folder / "env", transferred)
    except BuildError as from_conda:
        try:
            release = download(pins.archive("bazel"), transferred)
        except BuildError as from_upstream:
            raise BuildError(
                f"{from_conda}\n{from_upstream}", from_upstream.hint
            ) from from_upstream
        (folder / "env/bin").mkdir(parents=True, exist_ok=True)
        Path(shutil.move(release, folder / "env/bin/bazel")).chmod(0o755)


def _install_python(folder: Path, transferred: Transferred) -> None:
    # TensorFlow 2.14 has no wheel for a Python later than 3.11, and resolver's own may be one.
    conda.install("python", folder / "env", transferred)
    wheels.install("tensorflow", folder, transferred, folder / "env/bin/python")
    # `-I` hides the user's own packages, such as a NumPy that TensorFlow cannot use.
    (folder / "python").write_text('#!/bin/sh\nexec "${0%/*}/env/bin/python" -I "$@"\n')
    (folder / "python").chmod(0o755)


TENSORFLOW_SOURCE = Artifact(
    f"the source of TensorFlow {TENSORFLOW_VERSION}",
    f"provisioned/tensorflow-{TENSORFLOW_VERSION}",
    partial(unpack_source, "tensorflow"),
    pins.archive("tensorflow"),
)
BAZEL = Artifact(
    f"Bazel {BAZEL_VERSION}", f"provisioned/bazel-{BAZEL_VERSION}", _install_bazel, is_program=True
)
PYTHON = Artifact(
    f"a Python with the wheel of TensorFlow {TENSORFLOW_VERSION}",
    f"provisioned/python-{TENSORFLOW_VERSION}",
    _install_python,
    is_program=True,
)
ZIG = Artifact(
    f"Clang and lld, from Zig {ZIG_VERSION}",
    f"provisioned/zig-{ZIG_VERSION}",
    partial(wheels.install, "zig"),
    is_program=True,
)


def bazel_program() -> Path:
    return BAZEL.folder / "env/bin/bazel"


def python_program() -> Path:
    return PYTHON.folder / "python"


def zig_program() -> Path:
    return ZIG.folder / "ziglang/zig"
