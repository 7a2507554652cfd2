"""Fetch what the tests and the example need, once, into resolver's cache.

`python tools/provision.py [tree] [bazel] [buildifier] [third-party]` prints the path of each.
"""

import hashlib
import shlex
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from resolver.bazel.executable import Bazel, find_bazel
from resolver.cache import cache_dir, created
from resolver.errors import BuildError, ResolverError
from resolver.rebuild.runtimes import static
from resolver.system.files import write_atomically

TENSORFLOW = "2.14.1"
BAZEL = "6.5.0"
_SUITABLE_BAZELS = (6, 7)

_DEBIAN_ARCHIVE = f"tensorflow_{TENSORFLOW}+dfsg.orig.tar.xz"
_DEBIAN_SHA256 = "9dfff0627def4e999f66a80d0fb57fd0651d12d525dcd67d6c24f1e9bca72b93"
_UPSTREAM_SHA256 = "6b31ed347ed7a03c45b906aa41628ac91c3db7c84cb816971400d470e58ba494"
_UPSTREAM = f"https://github.com/tensorflow/tensorflow/archive/refs/tags/v{TENSORFLOW}.tar.gz"


def tensorflow_tree() -> Path:
    """TensorFlow's source: Debian's source package where apt is at hand, else upstream's."""

    def fill(folder: Path) -> None:
        print(f"Fetching the source of TensorFlow {TENSORFLOW}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                _from_debian("sid", ["tensorflow"], Path(scratch))
                archive = _verified(Path(scratch, _DEBIAN_ARCHIVE), _DEBIAN_SHA256)
            except ResolverError as error:
                print(f"{error}\nTrying upstream's tarball", file=sys.stderr)
                archive = _from_upstream(Path(scratch))
            _run("tar", "-xf", archive, "-C", folder, "--strip-components=1", "--no-same-owner")

    return created(cache_dir() / "provisioned" / f"tensorflow-{TENSORFLOW}", fill)


def bazel() -> Path:
    """A script that runs the Bazel on PATH if that is suitable, else conda-forge's."""
    try:
        found = find_bazel()
    except BuildError:
        found = None
    if found is None or found.version[0] not in _SUITABLE_BAZELS:
        found = find_bazel(_from_conda_forge("bazel", BAZEL))
    return _launcher(found) if found.startup else Path(found.executable)


def third_party() -> Path:
    """The folder of the source packages from which the static runtime is built."""
    folder = static.archive_folder()
    if missing := [p for p in static.PACKAGES if not (folder / p.archive).is_file()]:
        names = [package.name for package in missing]
        print(f"Fetching the source of {', '.join(names)}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            _from_debian(static.SUITE, names, Path(scratch))
            for package in missing:
                archive = _verified(Path(scratch, package.archive), package.sha256)
                write_atomically(folder / package.archive, archive.read_bytes())
    return folder


def buildifier() -> Path:
    found = shutil.which("buildifier")
    return Path(found) if found else _from_conda_forge("buildifier")


def deepspeech_library(version: str) -> Path:
    """The libdeepspeech.so in one of Mozilla's wheels, which is unpacked and not installed."""

    def fill(folder: Path) -> None:
        wheel = ("--python-version=3.7", "--only-binary=:all:", "--platform=manylinux1_x86_64")
        pip = (sys.executable, "-m", "pip", "download", "--no-deps", *wheel)
        _run(*pip, "--dest", folder, f"deepspeech=={version}")
        shutil.unpack_archive(next(folder.glob("*.whl")), folder, "zip")

    folder = created(cache_dir() / "provisioned" / f"deepspeech-{version}", fill)
    return folder / "deepspeech" / "lib" / "libdeepspeech.so"


def _from_conda_forge(name: str, version: str = "") -> Path:
    """The program of this name, in an environment of its own."""

    def fill(folder: Path) -> None:
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            raise BuildError(
                f"neither a suitable {name} nor micromamba is on PATH",
                f"Install one of them. With micromamba, mamba or conda, {name} is fetched for you.",
            )
        print(f"Fetching {name} from conda-forge", file=sys.stderr)
        wanted = ("--channel", "conda-forge", f"{name}={version or '*'}")
        _run(conda, "create", "--yes", "--override-channels", "--prefix", folder / "env", *wanted)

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


def _from_debian(suite: str, packages: list[str], scratch: Path) -> None:
    """Ask the mirror that apt uses for source packages, and leave the system's apt state alone."""
    listing = _run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    mirrors = [uri for uri in listing.split() if uri.rstrip("/").endswith("/debian")]
    if not mirrors:
        raise BuildError("apt knows no Debian mirror")
    # The suite's key may be newer than this system's keyring; pinned digests vouch for the files.
    (scratch / "sources.list").write_text(f"deb-src [trusted=yes] {mirrors[0]} {suite} main\n")
    for name in ("parts", "lists/partial", "cache/archives/partial"):
        (scratch / name).mkdir(parents=True)
    apt = (
        "apt-get",
        f"-oDir::Etc::sourcelist={scratch}/sources.list",
        f"-oDir::Etc::sourceparts={scratch}/parts",
        f"-oDir::State::lists={scratch}/lists",
        f"-oDir::Cache={scratch}/cache",
    )
    _run(*apt, "update")
    _run(*apt, "source", "--download-only", "--tar-only", *packages, folder=scratch)


def _from_upstream(scratch: Path) -> Path:
    archive = scratch / "upstream.tar.gz"
    try:
        with urllib.request.urlopen(_UPSTREAM, timeout=60) as response:
            archive.write_bytes(response.read())
    except OSError as error:
        raise BuildError(f"{_UPSTREAM}: {error}", "Check the network.") from error
    return _verified(archive, _UPSTREAM_SHA256)


def _verified(archive: Path, sha256: str) -> Path:
    if not archive.is_file():
        raise BuildError(f"{archive.name} is no longer served")
    if hashlib.sha256(archive.read_bytes()).hexdigest() != sha256:
        raise BuildError(f"{archive.name}: its SHA-256 is not {sha256}", "Try again.")
    return archive


def _run(*command: str | Path, folder: Path | None = None) -> str:
    try:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    except OSError as error:
        raise BuildError(f"{command[0]}: {error.strerror}") from error
    if result.returncode:
        raise BuildError(f"{command[0]} failed:\n{(result.stderr or result.stdout).strip()}")
    return result.stdout


def main(names: list[str]) -> int:
    providers = {
        "tree": tensorflow_tree,
        "bazel": bazel,
        "buildifier": buildifier,
        "third-party": third_party,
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
