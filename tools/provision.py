"""Fetch what the tests and the benchmarks need, once, into resolver's cache.

`python tools/provision.py [tree] [bazel] [buildifier] [third-party] [snappy] [actionlint]
[shellcheck]` prints the path of each.
"""

import asyncio
import hashlib
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

from resolver.bazel.executable import Bazel, find_bazel
from resolver.builder.tf_2_14.third_party import PACKAGES
from resolver.errors import BuildError, ResolverError
from resolver.host.cache import cache_dir, created
from resolver.host.downloads import Fetcher, artifacts, pins
from resolver.host.downloads.download import archive_folder, download
from resolver.host.downloads.logins import with_quoted_login, without_secrets
from resolver.host.downloads.mirrors import conda_channels
from resolver.host.files import write_atomically

TENSORFLOW = artifacts.TENSORFLOW_VERSION


def tensorflow_tree() -> Path:
    return Fetcher().get(artifacts.TENSORFLOW_SOURCE)


def bazel(version: str = artifacts.BAZEL_VERSION) -> Path:
    """One executable that runs this release of Bazel."""
    if version == artifacts.BAZEL_VERSION:
        Fetcher().get(artifacts.BAZEL)
        program = artifacts.bazel_program()
    else:
        program = from_conda_forge("bazel", version)
    found = find_bazel(program)
    return _launcher(found) if found.startup else Path(found.executable)


def old_bazel(version: str) -> Path:
    """A release from before conda-forge's, in the package that its makers gave to npm."""

    def fill(folder: Path) -> None:
        _run("npm", "pack", "--cache", "npm", f"@bazel/bazel-linux_x64@{version}", folder=folder)
        _run("tar", "-xf", next(folder.glob("*.tgz")), folder=folder)

    folder = created(cache_dir() / "provisioned" / f"bazel-{version}", fill)
    program = next(folder.glob("package/bazel-*-linux-x86_64"))
    program.chmod(0o755)
    return program


def third_party() -> Path:
    """The folder of the source archives from which the static runtime is built."""
    for package in PACKAGES:
        download(pins.archive(package.name), lambda done, total: None)
    return archive_folder()


def buildifier() -> Path:
    found = shutil.which("buildifier")
    return Path(found) if found else from_conda_forge("buildifier")


def actionlint() -> Path:
    return from_conda_forge("actionlint", "1.7.12")


def shellcheck() -> Path:
    return from_conda_forge("shellcheck", "0.11.0")


def deepspeech_library(version: str) -> Path:
    """The libdeepspeech.so in one of Mozilla's wheels."""
    old = ("--python-version=3.7", "--only-binary=:all:", "--platform=manylinux1_x86_64")
    return _unpacked_wheel("deepspeech", version, *old) / "deepspeech" / "lib" / "libdeepspeech.so"


def onnx_runtime() -> Path:
    """The folder from which ONNX Runtime's package for this Python is imported."""
    return _unpacked_wheel("onnxruntime", "1.32.0")


def onnx_converter() -> list[Path]:
    """The folders from which tf2onnx is imported, beside TensorFlow 2.14."""
    # Later releases of onnx need a newer ml_dtypes than TensorFlow 2.14 allows.
    return [_unpacked_wheel("tf2onnx", "1.17.0"), _unpacked_wheel("onnx", "1.17.0")]


def _unpacked_wheel(name: str, version: str, *options: str) -> Path:
    def fill(folder: Path) -> None:
        pip = (sys.executable, "-m", "pip", "download", "--no-deps", *options)
        _run(*pip, "--dest", folder, f"{name}=={version}")
        shutil.unpack_archive(next(folder.glob("*.whl")), folder, "zip")

    return created(cache_dir() / "provisioned" / f"{name}-{version}", fill)


def from_conda_forge(name: str, version: str = "") -> Path:
    """The program of this name, in an environment of its own. No conda needs to be installed."""

    async def install(prefix: Path, scratch: Path) -> None:
        records = await rattler.solve(
            [with_quoted_login(conda_channels()[0])],
            [f"{name}={version}" if version else name],
            gateway=rattler.Gateway(cache_dir=scratch),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=scratch, show_progress=False)

    def fill(folder: Path) -> None:
        print(f"Fetching {name} from conda-forge", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            try:
                asyncio.run(install(folder / "env", Path(scratch)))
            # rattler's exceptions have no common base class.
            except Exception as error:
                raise BuildError(
                    f"cannot fetch {name} from conda-forge: {without_secrets(str(error))}",
                    "Check the network, or set CONDA_CHANNEL_ALIAS to a mirror.",
                ) from None

    folder = created(cache_dir() / "provisioned" / f"{name}-{version or 'latest'}", fill)
    return folder / "env" / "bin" / name


def _launcher(found: Bazel) -> Path:
    """One executable that stands for Bazel with its start-up options."""
    script = (
        "#!/bin/sh\n"
        f'[ "$1" = --version ] && exec {shlex.quote(found.executable)} --version\n'
        f'exec {shlex.join([found.executable, *found.startup])} "$@"\n'
    ).encode()
    path = cache_dir() / "provisioned" / f"bin-{hashlib.sha256(script).hexdigest()[:8]}" / "bazel"
    if not path.exists():
        write_atomically(path, script)
    path.chmod(0o755)
    return path


def _run(*command: str | Path, folder: Path | None = None) -> str:
    try:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    except OSError as error:
        raise BuildError(f"{command[0]}: {error.strerror}") from error
    if result.returncode:
        raise BuildError(f"{command[0]} failed:\n{(result.stderr or result.stdout).strip()}")
    return result.stdout


def snappy() -> Path:
    """For tools/check-native. The wheel's copy of this library's header is configured otherwise."""
    return Fetcher().get(next(each.artifact for each in PACKAGES if each.name == "snappy"))


def main(names: list[str]) -> int:
    providers = {
        "tree": tensorflow_tree,
        "bazel": bazel,
        "buildifier": buildifier,
        "third-party": third_party,
        "snappy": snappy,
        "actionlint": actionlint,
        "shellcheck": shellcheck,
    }
    if not set(names) <= set(providers):
        print(__doc__, file=sys.stderr)
        return 2
    try:
        for name in names or providers:
            print(providers[name]())
    except ResolverError as error:
        print(f"error: {error}", error.hint, sep="\n", file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
